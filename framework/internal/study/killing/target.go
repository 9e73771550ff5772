package killing

import (
	"context"
	"math"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Target is the study that finds the law which a killed sampler aims at, and the true spectrum.
type Target struct{}

func (Target) Applies(in *study.Input) bool { return in.Sampled() && in.Killed() && !in.OnFit() }

func (Target) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	found.Killing = Estimate(in)
	if in.Resampled() && len(found.Killing.Variance) <= in.X.Dim {
		found.Killing.MeanSE = meanErrors(in, found.Killing)
	}
	target, err := findTarget(in, &found)
	found.Aim(in, target, err)
	return found, nil
}

func findTarget(in *study.Input, found *study.Findings) (*study.Target, error) {
	if in.Traits.Subsampled {
		found.Killing.ReferenceLambda0 = 0
		return in.Gibbs()
	}
	d, err := in.Scenario.Problem.Diffusion()
	if err != nil {
		return nil, err
	}
	found.Diffusion = d
	k := found.Killing
	var spectrum *reference.Spectrum
	if in.X.Dim <= 2 {
		if spectrum, err = reference.Killed(d, in.Trace[len(in.Trace)-1]); err == nil {
			k.ReferenceLambda0 = result.Number(spectrum.Lambda0)
			k.Gap, k.QGap = result.Number(spectrum.Gap), result.Number(spectrum.QGap)
		}
	}
	derived := d.LogPhi != nil && d.Walls == nil // the rate comes from J, so theory gives the answers
	if derived && spectrum == nil {
		k.ReferenceLambda0 = result.Number(d.K)
	} else if derived && math.Abs(spectrum.Lambda0-d.K) > 0.02*math.Abs(d.K) {
		found.Warn("rough-cost", "problem.J",
			"The derived rate gives λ₀ = %.4g, where the theory says %.4g, so its quasistationary law is not the Gibbs law. "+
				"J and A must have continuous gradients; smooth any abs, min or max.", spectrum.Lambda0, d.K)
	}
	switch forever := in.Traits.Conditioned; {
	case derived && !forever:
		return in.Gibbs()
	case derived:
		law, err := reference.Gibbs(reference.Target{Cost: negated{d}, Beta: 2, Centre: in.X.Point(0), Work: d.LogPhi.Work()})
		return in.NewTarget("the Q-process's law", law, err)
	case spectrum == nil: // above two dimensions, that is no fault
		return nil, err
	case forever:
		return in.NewTarget("the Q-process's law", spectrum.Q, nil)
	}
	return in.NewTarget("the quasistationary law", spectrum.QSD, nil)
}

// negated is −ln φ.
type negated struct{ *problem.Diffusion }

func (n negated) Value(dst vec.Row, x vec.Block) {
	n.LogPhi.Eval(vec.BlockOf(1, x.Len, dst), x)
	dst.Affine(-1, dst, 0)
}

func (n negated) Gradient(dst, x vec.Block) {
	n.LogPhi.Gradient().Eval(dst, x)
	for i := range dst.Dim {
		dst.Row(i).Affine(-1, dst.Row(i), 0)
	}
}
