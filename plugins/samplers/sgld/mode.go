package sgld

import (
	"cmp"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/laplace"
	"github.com/qsim-project/qsim/internal/markov"
	"github.com/qsim-project/qsim/plugins/internal/chains"
)

// startAtMode prepares for a control variate, or for a table that is too long to tune on.
// With the full metric, the Gaussian at the mode gives the metric and the start. It reports whether it did.
func (s *sampler) startAtMode(o *options, env plugin.Env, p *problem.Problem) bool {
	full := o.Metric == "full" || o.Metric == "" && s.plan.StepSize == nil && s.sigma == nil
	tall := s.rows >= laplace.TallRows && o.Minibatch == 0 && p.Spec.Dim <= laplace.MostDims
	if !o.ControlVariate && !(tall && full) {
		return false
	}
	const task = "finding the mode"
	rounds := 0.0
	gaussian := laplace.Find(p.J, s.plan.Beta, s.X.Point(0), func() {
		rounds++
		env.Show(task, rounds/(rounds+4))
	})
	if env.Show(task, 1); o.ControlVariate {
		s.oracle.Centre(gaussian.Mode)
	}
	if !full || gaussian.Root == nil {
		return false
	}
	o.Metric, s.metric = "full", chains.NewMetric(gaussian.Root)
	before := markov.Repeated(gaussian.Mode, s.X.Len)
	if gaussian.Draw(s.X, 1, env.Seed.For("start").Stream(0, 0)); s.fence != nil {
		s.fence(s.X, before)
	}
	// The step and the gradient's noise each widen the variance by at most a fortieth.
	if s.plan.StepSize == nil {
		s.plan.StepSize = slices.Repeat([]float64{chains.Round(0.1 / max(1, s.noise(env)))}, s.X.Dim)
	}
	// The chains forget their start in a time of 2.
	s.plan.Steps = cmp.Or(s.plan.Steps, int(chains.Round(min(1e5, 16/slices.Min(s.plan.StepSize)))))
	return true
}

// noise returns the variance of the gradient of βJ in the metric's units, as a mean over the coordinates.
func (s *sampler) noise(env plugin.Env) (variance float64) {
	if s.oracle.Minibatch == 0 && s.oracle.Noise == 0 {
		return 0
	}
	const trials = 16
	x, rng := s.X.Slice(0, min(s.X.Len, vec.Width)), env.Seed.For("noise").Stream(0, 0)
	first, second := vec.NewBlock(x.Dim, x.Len), vec.NewBlock(x.Dim, x.Len)
	for range trials {
		s.oracle.Gradient(first, x, rng)
		s.oracle.Gradient(second, x, rng)
		for i := range x.Dim {
			first.Row(i).Sub(first.Row(i), second.Row(i))
		}
		s.metric.Pull(second, first)
		variance += vec.Row(second.Flat()).Dot(second.Flat())
	}
	return variance * s.plan.Beta * s.plan.Beta / float64(2*trials*x.Dim*x.Len)
}
