package langevin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/bound"
	"github.com/qsim-project/qsim/framework/internal/numeric/fokkerplanck"
	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// One observation moves a nearby chain by a kick. The forecast holds while that is small beside the
// target's width, and while a run of alike observations adds little to the chains' noise.
const (
	largestKick        = 0.3
	largestCorrelation = 0.25
)

// Forecast is the study that compares a run with the Fokker-Planck equation of its update rule.
type Forecast struct{}

func (Forecast) Applies(in *study.Input) bool {
	return in.PassiveLangevin() && in.Traits.Kernel != nil && in.Sampled() && in.X.Dim <= 2 && in.Scenario.Problem.Cost != nil &&
		in.Scenario.Problem.Moving == nil && !in.Scheduled()
}

func (Forecast) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	gibbs, _ := in.Gibbs()
	if gibbs == nil {
		return found, nil
	}
	f := &result.Forecast{Verdict: "out of range", W2: study.Unknown, SD: study.Unknown, Measured: study.Unknown, Kick: study.Unknown}
	found.Forecast = f
	if !in.Learner.WhiteNoise {
		f.Sentence = "There is no forecast, since this learner's g need not be ∇J plus independent noise."
		return found, nil
	}
	run, err := describe(in)
	if err != nil {
		f.Sentence = fmt.Sprintf("There is no forecast, since the sampler's kernel cannot be used (%v).", err)
		return found, nil
	}
	model := fokkerplanck.New(run)
	if f.Kick, f.Sentence = checkRange(in, model, gibbs); f.Sentence != "" {
		return found, nil
	}
	figure, agrees, correlation := compare(in, model, gibbs, f)
	found.Draw("forecast", figure)
	switch {
	case correlation > largestCorrelation:
		f.Sentence = fmt.Sprintf(
			"The forecast of %.2g gets no verdict, since it takes observations to be independent, and runs of %d may add %.0f%% to the chains' noise.",
			f.W2, in.Learner.RunLength, 100*correlation)
	case agrees:
		f.Verdict = "agrees"
		f.Sentence = fmt.Sprintf("The run does what its equation predicts: the marginal distance is %.2g, and the forecast is %.2g ± %.1g.", f.Measured, f.W2, f.SD)
	default:
		f.Verdict = "disagrees"
		f.Sentence = fmt.Sprintf("The run departs from the corrected equation: the marginal distance is %.2g, but the forecast is %.2g ± %.1g.", f.Measured, f.W2, f.SD)
		found.Suspect("forecast", "step_size",
			"The run disagrees with its forecast, so the learner's gradients may be biased or step_size too large.")
	}
	return found, nil
}

// checkRange returns the largest kick in the target's widths, and why there can be no forecast, if that is so.
func checkRange(in *study.Input, model *fokkerplanck.Model, gibbs *study.Target) (kick result.Number, refusal string) {
	for i, size := range model.Kick {
		width := min(in.Pi.SD[i], gibbs.SD[i])
		kick = max(kick, result.Number(size/width))
		if model.Cell[i] > width/2 {
			refusal = "There is no forecast, since its grid cannot hold the start, π and the target together."
		}
	}
	if !(kick <= largestKick) {
		refusal = fmt.Sprintf(
			"There is no forecast, since one observation can move a chain by %.2g of the target's width, and the forecast holds only below %g.",
			kick, largestKick)
	}
	return kick, refusal
}

// describe gathers what the equation needs to know of the run.
func describe(in *study.Input) (fokkerplanck.Run, error) {
	p, dim := in.Scenario.Problem, in.X.Dim
	r := fokkerplanck.Run{Cost: p.Cost, Beta: p.Spec.Beta, Pi: in.Pi, Noise: bound.Noise(p, in.Seen.Theta, in.Seen.Grad)}
	if !in.Learner.Fresh {
		r.Theta, r.Grad = in.Seen.Theta, in.Seen.Grad
	}
	var errKernel, errDelta, errEps error
	r.Kernel, errKernel = problem.NewKernel(*in.Traits.Kernel, dim)
	r.Delta, errDelta = problem.PerCoordinate(in.Traits.Bandwidth, dim)
	r.Eps, errEps = problem.PerCoordinate(in.Role.StepSize, dim)
	start := startLaw(in)
	if start != nil && start.Joint() {
		r.Joint = start
	}
	for i := range dim {
		if start == nil {
			r.Start = append(r.Start, slices.Sorted(slices.Values(in.Trace[0].Row(i))))
		} else {
			r.Start = append(r.Start, study.Quantiles(start, i, 1<<15))
		}
	}
	return r, cmp.Or(errKernel, errDelta, errEps)
}

// compare applies the run's own estimator to samples from the forecast, for each marginal.
// The run agrees if it ends within 4 sd + 2% of their mean. Dependent chains get twice the sd, and
// as much more room as the noise that the learner's runs may add could widen the law.
func compare(in *study.Input, model *fokkerplanck.Model, gibbs *study.Target, f *result.Forecast) (figure result.Figure, agrees bool, correlation float64) {
	runLength := in.Learner.RunLength
	dependent := runLength > 0 || in.Scenario.Learner.Count < in.Role.Count
	n, picks := in.Trace[0].Len, in.CurvePoints()
	measured, predicted := result.Series{Label: "measured", Style: "line", Colour: 1}, result.Series{Label: "forecast", Style: "dashed", Colour: 2}
	var lines []wasserstein.Line
	for i := range in.X.Dim {
		lines = append(lines, wasserstein.NewLine(gibbs.Dense.Row(i), n))
	}
	for at, k := range picks {
		if at > 0 {
			model.Advance(in.Part.Steps[k]-in.Part.Steps[picks[at-1]], 24)
		}
		var w, mean, sd float64
		agrees, correlation = true, model.Correlation()*float64(runLength)
		for i, line := range lines {
			repeats := 40
			if at == len(picks)-1 {
				repeats = 400
			}
			mu, sg := sample(in, model.Quantiles(i, 1<<15), line, n, repeats)
			if dependent {
				sg *= 2
			}
			one := line.Distance(slices.Clone(in.Trace[k].Row(i)))
			agrees = agrees && math.Abs(one-mu) <= 4*sg+0.02*mu+correlation*gibbs.SD[i]
			w, mean, sd = math.Hypot(w, one), math.Hypot(mean, mu), max(sd, sg)
		}
		measured.X, measured.Y = append(measured.X, float64(in.Part.Steps[k])), append(measured.Y, w)
		predicted.X, predicted.Y = measured.X, append(predicted.Y, mean)
		predicted.Low, predicted.High = append(predicted.Low, max(0, mean-2*sd)), append(predicted.High, mean+2*sd)
		f.Measured, f.W2, f.SD = result.Number(w), result.Number(mean), result.Number(sd)
	}
	return result.Figure{
		Name:    "forecast",
		Title:   "The run against its forecast",
		X:       result.Axis{Label: "steps"},
		Series:  []result.Series{predicted, measured},
		Y:       result.Axis{Label: "marginal distance"},
		Caption: "The band is two standard deviations of a correct run.",
	}, agrees, correlation
}

// sample returns the mean and the sd of the distance of n draws from a forecast marginal.
func sample(in *study.Input, quantiles vec.Row, line wasserstein.Line, n, repeats int) (mean, sd float64) {
	distances, sample := make([]float64, repeats), make(vec.Row, n+1)
	for k := range distances {
		// Sums of exponential gaps are uniform draws that come sorted.
		in.Seed.For("forecast").Stream(k, 0).Uniform(sample)
		sample.Log(sample)
		total, sum := sample.Sum(), 0.0
		for j, gap := range sample {
			sum += gap
			sample[j] = quantiles[min(len(quantiles)-1, int(sum/total*float64(len(quantiles))))]
		}
		distances[k] = line.Distance(sample[:n])
	}
	return stat.MeanStdDev(distances, nil)
}
