// Package replay is the learner that plays a recorded training log. Unless the log holds
// gradients, they are read off consecutive iterates of one run:
//
//	v_k = (θ_k − θ_{k+1}) / η_k,  g_k = v_k − μ v_{k−1},
//
// where μ is the heavy-ball momentum. g_k belongs to θ_k, and none is formed across two runs.
package replay

import (
	"context"
	"sort"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

type options struct {
	File       string   `qsim:"file" type:"file" required:"true" help:"A CSV, TSV or .npy log, with a row for each iterate."`
	Columns    []string `qsim:"columns" help:"The columns that hold θ. Needed unless they are one numbered family, such as w0, w1."`
	Gradients  []string `qsim:"gradients" help:"The columns that hold logged gradients, used in place of differences. By default grad_NAME for each coordinate NAME, if there."`
	RunColumn  string   `qsim:"run_column" help:"The column that tells runs apart. By default run, if there."`
	StepColumn string   `qsim:"step_column" help:"The column that counts updates. By default step, if there."`
	StepSize   any      `qsim:"step_size" range:"(0, inf)" help:"The learning rate, or the column that holds it. By default the column lr or learning_rate."`
	Momentum   float64  `qsim:"momentum" default:"0" range:"[0, 1)" help:"The heavy-ball momentum to undo, as PyTorch's SGD defines it."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewLearner("replay", newLearner)
	p.Help, p.Needs = "Plays a recorded training log, and checks it for the ways in which logs mislead.", ""
	return p
}

type learner struct {
	saved.Parts // empty: the stream is a pure function of the step
	env         plugin.Env
	log         *log
	agents      []agent
	ends        []int // for each run: how many observations it and the runs before it give
}

// An agent plays its runs back to back, in a new random order on each pass. Its first pass starts
// part of the way in, so that each step of the stream holds a mix of ages.
type agent struct {
	runs           []run
	length, offset int
	pass           int
	order, ends    []int // this pass's runs, and where each ends
}

func newLearner(o *options, env plugin.Env, _ *problem.Problem) (plugin.Learner, error) {
	log, err := read(o, env)
	if err != nil {
		return nil, err
	}
	log.check(env)
	l := &learner{env: env, log: log, agents: make([]agent, min(env.Agents, len(log.runs)))}
	total := 0
	for i, r := range log.runs {
		total += log.observations(r)
		l.ends = append(l.ends, total)
		a := &l.agents[i%len(l.agents)]
		a.runs, a.length = append(a.runs, r), a.length+log.observations(r)
	}
	rng := env.Seed.For("offsets").Rand(0, 0)
	for j := range l.agents {
		l.agents[j].offset, l.agents[j].pass = rng.IntN(l.agents[j].length), -1
	}
	return l, nil
}

func (l *learner) Info() plugin.Info {
	return plugin.Info{Dim: len(l.log.theta), Agents: len(l.agents), Coordinates: l.log.names, Ages: true, Distinct: l.ends[len(l.ends)-1]}
}

func (l *learner) Traits() plugin.Traits {
	return plugin.Traits{StepSize: l.log.fixedRate, Narrow: l.log.narrow, Notes: l.log.notes}
}

// locate returns the run that agent j plays at a step of the stream, and the place in it.
func (l *learner) locate(j, step int) (run, int) {
	a := &l.agents[j]
	pass, at := (step+a.offset)/a.length, (step+a.offset)%a.length
	if pass != a.pass {
		a.pass, a.order, a.ends = pass, l.env.Seed.Rand(pass, j).Perm(len(a.runs)), a.ends[:0]
		end := 0
		for _, r := range a.order {
			end += l.log.observations(a.runs[r])
			a.ends = append(a.ends, end)
		}
	}
	i := sort.SearchInts(a.ends, at+1)
	r := a.runs[a.order[i]]
	return r, at - a.ends[i] + l.log.observations(r)
}

func (l *learner) Fill(ctx context.Context, b plugin.Batch) error {
	return l.env.Blocks(ctx, b.Agents, 32, func(_, lo, hi int) error {
		for k := range b.Steps {
			theta, g := b.Theta(k), b.Grad(k)
			for j := lo; j < hi; j++ {
				r, at := l.locate(j, b.Step+k)
				b.Ages[k*b.Agents+j] = (float64(at) + 0.5) / float64(l.log.observations(r))
				for i := range b.Dim {
					theta.Row(i)[j], g.Row(i)[j] = l.log.observation(r, at, i)
				}
			}
		}
		return nil
	})
}
