// Package oracle gives noisy gradients of a cost.
package oracle

import (
	"cmp"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// Options is for embedding in a plugin's own.
type Options struct {
	Noise     float64 `qsim:"noise" default:"0" range:"[0, inf)" help:"Standard deviation of the Gaussian noise added to each coordinate of a gradient."`
	Minibatch int     `qsim:"minibatch" default:"0" range:"[0, 1e7]" help:"Rows of each [data] table that one gradient draws, with replacement; 0 uses all rows."`
}

// An Oracle gives unbiased estimates of ∇J.
type Oracle struct {
	Options
	problem *problem.Problem
	sampled *dsl.Func
	centred *Centred // nil without a control variate
}

// New checks the options against the problem.
func New(o Options, p *problem.Problem) (*Oracle, error) {
	oracle := &Oracle{Options: o, problem: p}
	if o.Minibatch > 0 {
		if p.J == nil || !p.J.Unbiased() {
			return nil, plugin.Invalid(
				"minibatch",
				"needs a J that sums over a [data] table and is linear in that sum; otherwise a minibatch's gradient is biased",
			)
		}
		oracle.sampled = cmp.Or(p.Moving, p.J).Gradient()
	}
	return oracle, nil
}

// Centre takes each minibatch's gradient relative to that of the same rows at a point.
func (o *Oracle) Centre(point []float64) { o.centred = NewCentred(o.sampled, point) }

// Gradient is GradientAt for the first step.
func (o *Oracle) Gradient(dst, x vec.Block, rng *vec.Stream) { o.GradientAt(0, dst, x, rng) }

// GradientAt writes an estimate for each of at most vec.Width points.
func (o *Oracle) GradientAt(step int, dst, x vec.Block, rng *vec.Stream) {
	switch {
	case o.centred != nil:
		o.centred.Estimate(dst, x, o.Minibatch, rng)
	case o.sampled == nil:
		o.problem.At(step).Cost.Gradient(dst, x)
	case o.problem.Moving != nil:
		timed := vec.NewBlock(x.Dim+1, x.Len)
		timed.Rows(0, x.Dim).Copy(x)
		timed.Row(x.Dim).Fill(float64(step))
		o.sampled.Estimate(dst, timed, o.Minibatch, rng)
	default:
		o.sampled.Estimate(dst, x, o.Minibatch, rng)
	}
	if o.Noise > 0 {
		for i := range dst.Dim {
			rng.AddNormal(dst.Row(i), o.Noise)
		}
	}
}

// Traits describes the oracle's noise. That of a minibatch has no known size.
func (o *Oracle) Traits() plugin.Traits {
	traits := plugin.Traits{WhiteNoise: true}
	if o.Minibatch == 0 {
		traits.NoiseSD = &o.Noise
	}
	return traits
}

// Work estimates the operations that one gradient takes.
func (o *Oracle) Work(p *problem.Problem) int {
	if o.sampled != nil || p.J == nil {
		return 20 * p.Spec.Dim * max(10, o.Minibatch)
	}
	return 3 * p.J.Work()
}
