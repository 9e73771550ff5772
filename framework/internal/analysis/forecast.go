package analysis

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/forecast"
	"github.com/qsim-project/qsim/framework/internal/theorem"
	"github.com/qsim-project/qsim/framework/internal/wasserstein"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// The forecast holds while one kernel kick, and the noise that a run of alike observations adds, are small.
const (
	largestKick        = 0.3
	largestCorrelation = 0.25
)

// forecast fills in s.Forecast, and returns its figure if it has one. It runs beside measure, so it
// reads no other finding, and calls neither warn nor add.
func (s *sampler) forecast() *result.Figure {
	gibbs, _ := s.gibbs()
	if s.x.Dim > 2 || s.Problem.Cost == nil || gibbs == nil || s.halted() != nil {
		return nil
	}
	f := &result.Forecast{Verdict: "out of range", W2: unknown, SD: unknown, Measured: unknown, Kick: unknown}
	s.Forecast = f
	learner := s.run.Learner
	runLength, _ := learner.Options["run_length"].(int)
	if !slices.Contains([]string{"iid", "sgd", "reinforce"}, learner.Plugin.Name) || learner.Options["observe"] == "paths" {
		f.Sentence = "There is no forecast, since this learner's g need not be ∇J plus independent noise."
		return nil
	}
	model := forecast.New(s.forecastRun())
	f.Kick = 0
	for i, kick := range model.Kick {
		f.Kick = max(f.Kick, result.Number(kick/min(s.pi.SD[i], gibbs.SD[i])))
		if model.Cell[i] > min(s.pi.SD[i], gibbs.SD[i])/2 {
			f.Sentence = "There is no forecast, since its grid cannot hold the start, π and the target together."
		}
	}
	if !(f.Kick <= largestKick) {
		f.Sentence = fmt.Sprintf(
			"There is no forecast, since one kernel kick is %.2g of the target's width, and a diffusion describes the chain only below %g.",
			f.Kick,
			largestKick,
		)
	}
	if f.Sentence != "" {
		return nil
	}
	figure, agrees, correlation := s.compareForecast(model, gibbs, runLength)
	switch {
	case correlation > largestCorrelation:
		f.Sentence = fmt.Sprintf(
			"The forecast of %.3g gets no verdict, since it takes observations to be independent, and runs of %d may add %.0f%% to the chains' noise.",
			f.W2,
			runLength,
			100*correlation,
		)
	case agrees:
		f.Verdict, f.Sentence = "agrees", fmt.Sprintf(
			"The run does what its update rule predicts: W2 is %.3g, and the forecast is %.3g ± %.2g.",
			f.Measured,
			f.W2,
			f.SD,
		)
	default:
		f.Verdict, f.Sentence = "disagrees", fmt.Sprintf(
			"The run departs from the corrected update rule: W2 is %.3g, but the forecast is %.3g ± %.2g.",
			f.Measured,
			f.W2,
			f.SD,
		)
	}
	return figure
}

// showForecast adds the forecast's figure, and warns of a disagreement that no other warning accounts for.
func (s *sampler) showForecast(figure *result.Figure) {
	if figure == nil {
		return
	}
	s.add(*figure)
	if s.Forecast.Verdict == "disagrees" && len(s.Warnings) == 0 {
		s.warn("forecast", "The run disagrees with the Fokker-Planck forecast, so the learner's gradients may be biased or step_size too large.")
	}
}

func (s *sampler) forecastRun() forecast.Run {
	dim := s.x.Dim
	r := forecast.Run{Cost: s.Problem.Cost, Beta: s.Problem.Spec.Beta, Pi: s.pi, Noise: theorem.Noise(s.Problem, s.seen)}
	// The run has started with these settings, so they are sound.
	r.Kernel, _ = problem.NewKernel(s.role.Options["kernel"].(problem.Formula), dim)
	r.Delta, _ = problem.PerCoordinate(s.role.Options["bandwidth"].([]float64), dim)
	r.Eps, _ = problem.PerCoordinate(s.role.StepSize, dim)
	start, _ := problem.NewLaw(s.role.Start, dim)
	if s.role.From != "" { // these learners' first observations are draws from π
		start = s.pi
	}
	for i := range dim {
		r.Start = append(r.Start, quantiles(start, i, 1<<15))
		if s.role.From == "observations" && s.run.Learner.Plugin.Name != "iid" {
			r.Start[i] = slices.Sorted(slices.Values(s.trace[0].Row(i)))
		}
	}
	if s.run.Learner.Plugin.Name != "iid" {
		r.Seen = s.seen
	}
	return r
}

// compareForecast applies the run's own estimator to samples from the forecast, for each marginal.
// The run agrees if it ends within 4 sd + 2% of their mean. Dependent chains get twice the sd, and
// as much more room as the noise that the learner's runs may add could widen the law.
func (s *sampler) compareForecast(model *forecast.Model, gibbs *target, runLength int) (figure *result.Figure, agrees bool, correlation float64) {
	dependent := runLength > 0 || s.run.Learner.Count < s.role.Count
	n, picks, f := s.trace[0].Len, s.curvePoints(), s.Forecast
	measured, predicted := result.Series{Label: "measured", Style: "line", Colour: 1}, result.Series{Label: "forecast", Style: "dashed", Colour: 2}
	var lines []wasserstein.Line
	for i := range s.x.Dim {
		lines = append(lines, wasserstein.NewLine(gibbs.Dense.Row(i), n))
	}
	for at, k := range picks {
		if at > 0 {
			model.Advance(s.part.Steps[k]-s.part.Steps[picks[at-1]], 24)
		}
		var w, mean, sd float64
		agrees, correlation = true, model.Correlation()*float64(runLength)
		for i, line := range lines {
			repeats := 40
			if at == len(picks)-1 {
				repeats = 400
			}
			mu, sg := s.sampleForecast(model.Quantiles(i, 1<<15), line, n, repeats)
			if dependent {
				sg *= 2
			}
			one := line.Distance(slices.Clone(s.trace[k].Row(i)))
			agrees = agrees && math.Abs(one-mu) <= 4*sg+0.02*mu+correlation*gibbs.SD[i]
			w, mean, sd = math.Hypot(w, one), math.Hypot(mean, mu), max(sd, sg)
		}
		measured.X, measured.Y, predicted.Y = append(measured.X, float64(s.part.Steps[k])), append(measured.Y, w), append(predicted.Y, mean)
		predicted.X, predicted.Low, predicted.High = measured.X, append(predicted.Low, max(0, mean-2*sd)), append(predicted.High, mean+2*sd)
		f.Measured, f.W2, f.SD = result.Number(w), result.Number(mean), result.Number(sd)
	}
	return &result.Figure{
		Name:   "forecast",
		Title:  "W2 against the Fokker-Planck forecast",
		X:      result.Axis{Label: "steps"},
		Series: []result.Series{predicted, measured},
		Y: result.Axis{
			Label: []string{"W2", "W2 of the marginals, combined"}[s.x.Dim-1],
		},
		Caption: "The band is two standard deviations of a correct run.",
	}, agrees, correlation
}

func (s *sampler) sampleForecast(quantiles vec.Row, line wasserstein.Line, n, repeats int) (mean, sd float64) {
	distances, sample := make([]float64, repeats), make(vec.Row, n+1)
	for k := range distances {
		// Sums of exponential gaps are uniform draws that come sorted.
		s.seed.For("forecast").Stream(k, 0).Uniform(sample)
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
