// Package descent is stochastic gradient descent with restarts (Snow and Krishnamurthy,
// Algorithm 2.1), for any source of gradients:
//
//	θ ← θ − ηg,  and θ ~ π after each run.
package descent

import (
	"fmt"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// Options is for embedding in a learner's own.
type Options struct {
	StepSize   float64 `qsim:"step_size" default:"0.01" range:"(0, inf)" help:"The learning rate η."`
	RunLength  int     `qsim:"run_length" default:"10" range:"[1, 1e12]" help:"Steps between restarts; with random_runs, their mean."`
	RandomRuns bool    `qsim:"random_runs" help:"End each run at random, so that run lengths are geometric."`
}

// Agents are the learners' points.
type Agents struct {
	Options
	Theta vec.Block
	law   *problem.Law
}

// New draws the agents' first points.
func New(o Options, env plugin.Env, restart *problem.Law) *Agents {
	a := &Agents{Options: o, Theta: vec.NewBlock(len(restart.Mean), env.Agents), law: restart}
	restart.Draw(a.Theta, env.Seed.For("start").Stream(0, 0))
	return a
}

// Update moves the agents from lo on by their gradients.
func (a *Agents) Update(step, lo int, g vec.Block) error {
	theta := a.Theta.Slice(lo, lo+g.Len)
	for i := range theta.Dim {
		theta.Row(i).AddScaled(theta.Row(i), -a.StepSize, g.Row(i))
	}
	if j := theta.NonFinite(); j >= 0 {
		return fmt.Errorf(
			"agent %d stopped being finite at step %d; lower learner.step_size (now %g), or narrow [restart] to where J is defined",
			lo+j,
			step,
			a.StepSize,
		)
	}
	return nil
}

// Restart draws new points for those of the agents lo, …, hi−1 whose run ends with this step, and
// returns their indices. First runs are cut short by different amounts, so that ages mix.
func (a *Agents) Restart(step, lo, hi int, rng *vec.Stream) []int {
	var ended []int
	if a.RandomRuns {
		u := make(vec.Row, hi-lo)
		rng.Uniform(u)
		for j, v := range u {
			if v*float64(a.RunLength) < 1 {
				ended = append(ended, lo+j)
			}
		}
	} else {
		// Agent j ends when step + 1 + j·gap is a multiple of the run length.
		gap := max(1, a.RunLength/a.Theta.Len)
		wait := (a.RunLength - (step+1+lo*gap)%a.RunLength) % a.RunLength
		for ; wait < (hi-lo)*gap; wait += a.RunLength {
			if wait%gap == 0 {
				ended = append(ended, lo+wait/gap)
			}
		}
	}
	fresh := vec.NewBlock(a.Theta.Dim, len(ended))
	a.law.Draw(fresh, rng)
	for i := range fresh.Dim {
		for k, v := range fresh.Row(i) {
			a.Theta.Row(i)[ended[k]] = v
		}
	}
	return ended
}
