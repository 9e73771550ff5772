package killing

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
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
			k.Spectrum, k.QSpectrum = result.Numbers(spectrum.Values), result.Numbers(spectrum.QValues)
			k.ReferenceLambda0, k.Gap = k.Spectrum[0], k.Spectrum[1]-k.Spectrum[0]
			if spectrum.QValues != nil {
				k.QGap, k.ExactSpectrum = k.QSpectrum[1], gaussianSpectrum(d, in.X.Dim, len(k.Spectrum))
			}
		}
	}
	derived := d.LogPhi != nil && d.Walls == nil // the rate comes from J, so theory gives the answers
	if derived && spectrum == nil {
		k.ReferenceLambda0 = result.Number(d.K)
	} else if derived && math.Abs(spectrum.Values[0]-d.K) > 0.02*math.Abs(d.K) {
		found.Warn("rough-cost", "problem.J",
			"The derived rate gives λ₀ = %.4g, where the theory says %.4g, so its quasistationary law is not the Gibbs law. "+
				"J and A must have continuous gradients; smooth any abs, min or max.", spectrum.Values[0], d.K)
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

// gaussianSpectrum returns the least eigenvalues of a Q-process that is an Ornstein-Uhlenbeck process, or nil for any other.
// They are the sums of whole multiples of its rates. On the line, the slides have n(2τ² − σ²)/(2σ²τ²).
func gaussianSpectrum(d *problem.Diffusion, dim, count int) []result.Number {
	hessian := d.LogPhi.Gradient().Gradient().Fixed()
	if hessian == nil {
		return nil
	}
	slopes, _ := linalg.Eigen(mat.NewDense(dim, dim, hessian))
	values := []float64{0}
	for _, slope := range slopes {
		for _, v := range slices.Clone(values) {
			for n := 1; n < count; n++ {
				values = append(values, v-float64(n)*slope)
			}
		}
	}
	slices.Sort(values)
	return result.Numbers(values[:count])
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
