// Package reinforce is the learner that improves a softmax policy from simulated episodes
// (Snow and Krishnamurthy, eq. 3.8, with the cost c for r, and weight decay λ):
//
//	g = Σₜ ∇ ln π(aₜ|sₜ) (Σₖ₌ₜ γᵏ cₖ − γᵗ b(sₜ)) + λθ,  θ ← θ − ηg
//
// The baseline b is 0, or a running mean of the agent's earlier returns from each state.
package reinforce

//go:generate go run -C ../../../framework/internal/tools ./asmgen -pkg reinforce -out ../../../plugins/learners/reinforce/kernels_amd64.s -stubs ../../../plugins/learners/reinforce/kernels_amd64.go

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/descent"
	"github.com/qsim-project/qsim/plugins/internal/episodic"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

type options struct {
	descent.Options
	Horizon  int    `qsim:"horizon" range:"[1, 1e5]" help:"Steps in an episode. By default, until the discount has fallen to 0.001."`
	Episodes int    `qsim:"episodes" default:"1" range:"[1, 1e6]" help:"Episodes for each update."`
	Baseline bool   `qsim:"baseline" help:"Subtract a running mean of earlier returns from each state, which lowers the noise."`
	Observe  string `qsim:"observe" default:"gradients" choices:"gradients paths episodes" help:"What the observer sees: θ and g; estimates of them from counts of actions; or only the states and actions."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewLearner("reinforce", newLearner)
	p.Help, p.Needs, p.Unbiased = "REINFORCE on an MDP, with simulated episodes and restarts.", "mdp", true
	p.Default = true
	p.Gives = []plugin.Case{{Option: "observe", Value: plugin.Episodes, Schema: plugin.Episodes}}
	return p
}

// group is how many agents share a random stream.
const group = 128

type learner struct {
	saved.Parts
	options
	env      plugin.Env
	world    *world
	agents   *descent.Agents
	baseline vec.Block // by state; it has no rows if there is no baseline
	idle     sync.Pool // of *simulator
	ahead    *outcome  // when watching paths: the episodes at each agent's present θ
}

func newLearner(o *options, env plugin.Env, p *problem.Problem) (plugin.Learner, error) {
	m := p.Spec.MDP
	const longest = 1e5
	enough := episodic.Horizon(m.Discount)
	o.Horizon = cmp.Or(o.Horizon, enough)
	if left := math.Pow(m.Discount, float64(o.Horizon)); left > 0.01 {
		advice := fmt.Sprintf("Raise learner.horizon to %d.", enough)
		if math.Pow(m.Discount, longest) > 0.01 {
			advice = "No horizon within the limit of 100,000 is long enough; lower problem.mdp.discount to 0.9999, and leave learner.horizon out."
		}
		env.WarnOf("short-horizon", "horizon",
			"Episodes end while the discount is still %.2g, so REINFORCE's gradient is biased by about that share. %s", left, advice)
	}
	l := &learner{options: *o, env: env, world: newWorld(m, o.Horizon, o.Episodes), agents: descent.New(o.Options, env, p.Restart)}
	l.idle.New = func() any { return l.world.newSimulator() }
	l.baseline = vec.NewBlock(0, env.Agents)
	if o.Baseline {
		l.baseline = vec.NewBlock(len(m.States), env.Agents)
	}
	l.Keep(l.agents.Theta, l.baseline)
	if o.Observe == "paths" {
		return l, l.startWatching()
	} else if o.Observe == "episodes" {
		return l.showEpisodes(), nil
	}
	return l, nil
}

func (l *learner) Fill(ctx context.Context, b plugin.Batch) error {
	return l.env.Fill(ctx, b, group, func(step, lo int, point, g vec.Block, rng *vec.Stream) error {
		sim, hi := l.idle.Get().(*simulator), lo+g.Len
		defer l.idle.Put(sim)
		if l.ahead != nil {
			return l.watch(sim, step, lo, point, g, rng)
		}
		theta := l.agents.Theta.Slice(lo, hi)
		point.Copy(theta)
		sim.play(outcome{gradient: g}, theta, l.baseline.Slice(lo, hi), rng)
		if err := l.agents.Update(step, lo, g); err != nil {
			return err
		}
		l.agents.Restart(step, lo, hi, rng)
		return nil
	})
}

func (l *learner) Land(ctx context.Context, t plugin.Trial) (vec.Block, error) {
	sim, g := l.world.newSimulator(), vec.NewBlock(l.agents.Theta.Dim, 1)
	forget := func() { l.baseline = vec.NewBlock(l.baseline.Dim, 1) }
	return l.env.Walk(ctx, t, l.agents.Theta, forget, func(step int, rng *vec.Stream) error {
		sim.play(outcome{gradient: g}, l.agents.Theta, l.baseline, rng)
		return l.agents.Update(step, 0, g)
	})
}

func (l *learner) Traits() plugin.Traits {
	traits := plugin.Traits{WhiteNoise: true, StepSize: l.StepSize, RunLength: l.RunLength}
	if !l.Baseline {
		traits.Advice = map[string]string{"uncertain-policy": "With learner.baseline = true, each observation has less noise, so fewer will do."}
	}
	if l.Observe == "paths" {
		traits.WhiteNoise = false
		traits.Caveat = "θ was estimated from action counts, which adds a bias that the standard errors leave out."
	}
	return traits
}
