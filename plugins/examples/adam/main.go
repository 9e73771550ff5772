// The learner adam is Adam (Kingma and Ba, 2015) with restarts. At a run's t-th step,
//
//	m ← β₁m + (1−β₁) g,  v ← β₂v + (1−β₂) g²,  θ ← θ − η m̂ / (√v̂ + 1e-8),
//
// where m̂ = m/(1−β₁ᵗ) and v̂ = v/(1−β₂ᵗ). It is an example of a plugin in a module of its own.
package main

import (
	"context"
	"encoding/json"
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

type options struct {
	StepSize  float64 `qsim:"step_size" default:"0.05" range:"(0, inf)" help:"The learning rate η."`
	Beta1     float64 `qsim:"beta1" default:"0.9" range:"[0, 1)" help:"The decay of the first moment."`
	Beta2     float64 `qsim:"beta2" default:"0.999" range:"[0, 1)" help:"The decay of the second moment."`
	RunLength int     `qsim:"run_length" default:"20" range:"[1, inf)" help:"Steps between restarts."`
	Noise     float64 `qsim:"noise" default:"0.5" range:"[0, inf)" help:"The standard deviation of the gradient noise."`
	Observe   string  `qsim:"observe" default:"gradients" choices:"gradients updates" help:"What the observer takes for g: the gradient, or the update divided by η."`
}

func main() { plugin.Serve(newPlugin()) }

func newPlugin() plugin.Plugin {
	p := plugin.NewLearner("adam", newLearner)
	p.Help, p.Version, p.Repeatable, p.Unbiased = "Adam, restarted from the restart law after each run.", "1.0.0", true, true
	return p
}

type learner struct {
	*options
	env         plugin.Env
	problem     *problem.Problem
	state       []float64
	theta, m, v vec.Block // views of state
}

func newLearner(o *options, env plugin.Env, p *problem.Problem) (plugin.Learner, error) {
	dim := p.Spec.Dim
	l := &learner{options: o, env: env, problem: p, state: make([]float64, 3*dim*env.Agents)}
	all := vec.BlockOf(3*dim, env.Agents, l.state)
	l.theta, l.m, l.v = all.Rows(0, dim), all.Rows(dim, 2*dim), all.Rows(2*dim, 3*dim)
	p.Restart.Draw(l.theta, env.Seed.For("start").Stream(0, 0))
	return l, nil
}

func (l *learner) Fill(ctx context.Context, b plugin.Batch) error {
	return l.env.Blocks(ctx, b.Agents, vec.Width, func(block, lo, hi int) error {
		noise := make(vec.Row, b.Dim)
		for k := range b.Steps {
			step, g := b.Step+k, b.Grad(k)
			rng := l.env.Seed.Stream(step, block)
			b.Theta(k).Slice(lo, hi).Copy(l.theta.Slice(lo, hi))
			l.problem.Cost.Gradient(g.Slice(lo, hi), l.theta.Slice(lo, hi))
			for j := lo; j < hi; j++ {
				age := (step + j) % l.RunLength // first runs are cut short, so that ages mix
				rng.Normal(noise)
				l.update(g, j, float64(min(age, step)+1), noise)
				if age == l.RunLength-1 {
					l.problem.Restart.Draw(l.theta.Slice(j, j+1), rng)
					l.m.SetPoint(j, make([]float64, b.Dim))
					l.v.SetPoint(j, make([]float64, b.Dim))
				}
			}
		}
		return nil
	})
}

// update moves agent j, and leaves in seen what the observer takes for its gradient.
func (l *learner) update(seen vec.Block, j int, t float64, noise vec.Row) {
	first, second := 1-math.Pow(l.Beta1, t), 1-math.Pow(l.Beta2, t)
	for i, z := range noise {
		g := seen.Row(i)[j] + l.Noise*z
		m := l.Beta1*l.m.Row(i)[j] + (1-l.Beta1)*g
		v := l.Beta2*l.v.Row(i)[j] + (1-l.Beta2)*g*g
		direction := m / first / (math.Sqrt(v/second) + 1e-8)
		l.theta.Row(i)[j] -= l.StepSize * direction
		l.m.Row(i)[j], l.v.Row(i)[j], seen.Row(i)[j] = m, v, g
		if l.Observe == "updates" {
			seen.Row(i)[j] = direction
		}
	}
}

func (l *learner) MarshalBinary() ([]byte, error)    { return json.Marshal(l.state) }
func (l *learner) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, &l.state) }
