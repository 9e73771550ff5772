package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/reference"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// killedTarget returns the law that a killed sampler aims at, and notes the spectrum.
func (s *sampler) killedTarget() (*target, error) {
	k := s.Killing
	d, err := s.Problem.Diffusion()
	if err != nil {
		return nil, err
	}
	s.diffusion = d
	var spectrum *reference.Spectrum
	if s.x.Dim <= 2 {
		if spectrum, err = reference.Killed(d, s.trace[len(s.trace)-1]); err == nil {
			k.ReferenceLambda0, k.Gap, k.QGap = result.Number(spectrum.Lambda0), result.Number(spectrum.Gap), result.Number(spectrum.QGap)
		}
	}
	forever, derived := s.role.Options["q_process"] == true, d.LogPhi != nil && d.Walls == nil
	if derived && spectrum == nil {
		k.ReferenceLambda0 = result.Number(d.K)
	} else if derived && math.Abs(spectrum.Lambda0-d.K) > 0.02*math.Abs(d.K) {
		s.warn(
			"rough-cost",
			"The derived rate gives λ₀ = %.4g, where the theory says %.4g, so its quasistationary law is not the Gibbs law. J and A must have continuous gradients; smooth any abs, min or max.",
			spectrum.Lambda0,
			d.K,
		)
	}
	switch {
	case derived && !forever:
		return s.gibbs()
	case derived:
		law, err := reference.Gibbs(reference.Target{Cost: negated{d}, Beta: 2, Centre: s.x.Point(0), Work: d.LogPhi.Work()})
		return s.newTarget("the Q-process's law", law, err)
	case spectrum == nil: // above two dimensions, that is no fault
		return nil, err
	case forever:
		return s.newTarget("the Q-process's law", spectrum.Q, nil)
	}
	return s.newTarget("the quasistationary law", spectrum.QSD, nil)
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

// times returns the time at each recorded step.
func (s *sampler) times() []float64 {
	times := make([]float64, len(s.part.Steps))
	for j, step := range s.part.Steps {
		times[j] = float64(step) * s.role.StepSize[0]
	}
	return times
}

// estimateKilling takes averages over the run's second half. That is cut into up to ten stretches,
// whose slopes give λ₀'s standard error.
func (s *sampler) estimateKilling() {
	k := &result.Killing{Lambda0: unknown, Lambda0SE: unknown, Effective: unknown, ReferenceLambda0: unknown, Gap: unknown, QGap: unknown}
	s.Killing = k
	if means, variances := s.part.Series["mean"], s.part.Series["variance"]; len(means) > 0 && len(variances) > 0 {
		k.Mean, k.Variance = means[len(means)-1], variances[len(variances)-1]
	}
	times, survival := s.times(), s.series("log_survival")
	half, end := (len(times)-1)/2, len(times)-1
	slope := func(lo, hi int) float64 { return (survival[lo] - survival[hi]) / (times[hi] - times[lo]) }
	slopes := make([]float64, min(10, end-half))
	for b := range slopes {
		slopes[b] = slope(half+b*(end-half)/len(slopes), half+(b+1)*(end-half)/len(slopes))
	}
	k.Lambda0 = result.Number(slope(half, end))
	k.Lambda0SE = result.Number(stat.StdErr(stat.StdDev(slopes, nil), float64(len(slopes))))
	k.Effective = result.Number(slices.Min(s.series("effective")[half:]))
}

// killing compares those estimates with the reference, and draws them.
func (s *sampler) killing() {
	if s.W2 != nil {
		s.drawDecay()
	}
	k := s.Killing
	if !k.Lambda0.Known() {
		return
	}
	burnIn := slices.Max(s.times()) / 2
	switch {
	case k.Effective < result.Number(s.role.Count)/10:
		s.warn(
			"few-particles",
			"One step leaves as few as %.1f of %d particles that count, so the estimates are unreliable. Lower step_size until the killing rate changes little within a step.",
			k.Effective,
			s.role.Count,
		)
	case float64(k.Gap)*burnIn < 3:
		s.warn("unsettled", "The run's first half lasts only %.2g times 1/gap, so the start still shows in λ₀. Raise steps.", float64(k.Gap)*burnIn)
	case math.Abs(float64(k.Lambda0-k.ReferenceLambda0)) > 4*float64(k.Lambda0SE)+0.03*float64(k.ReferenceLambda0):
		bridge := ""
		if s.role.Options["bridge"] == false {
			bridge = ", and turn bridge on"
		}
		s.warn(
			"lambda0",
			"λ₀ is %.4g ± %.2g, but should be %.4g. Lower step_size or add chains%s.",
			k.Lambda0,
			k.Lambda0SE,
			k.ReferenceLambda0,
			bridge,
		)
	}
	s.drawSurvival()
}
