// Package killing asks how fast a killed diffusion dies, and whether that is the true rate λ₀.
package killing

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
)

// times returns the time at each recorded step.
func times(in *study.Input) []float64 {
	times := make([]float64, len(in.Part.Steps))
	for j, step := range in.Part.Steps {
		times[j] = float64(step) * in.Role.StepSize[0]
	}
	return times
}

// Estimate takes averages over the run's second half. It needs only the input's Role and Part.
func Estimate(in *study.Input) *result.Killing {
	k := &result.Killing{ReferenceLambda0: study.Unknown, Gap: study.Unknown, QGap: study.Unknown}
	if means, variances := in.Part.Series["mean"], in.Part.Series["variance"]; len(means) > 0 && len(variances) > 0 {
		k.Mean, k.Variance = means[len(means)-1], variances[len(variances)-1]
	}
	if in.Part.Series["events"] != nil {
		k.Events, k.FailedBounds = int(slices.Max(in.Series("events"))), int(slices.Max(in.Series("failed_bounds")))
	}
	k.Effective = result.Number(slices.Min(in.Series("effective")[(len(in.Part.Steps)-1)/2:]))
	estimateDecay(in, k)
	return k
}

// meanErrors returns the standard errors of the means over the run's second half, from the recorded steps' own means.
// Those hang together for a time of about twice the variance.
func meanErrors(in *study.Input, k *result.Killing) (errors []result.Number) {
	half := in.Trace[len(in.Trace)/2:]
	for i, variance := range k.Variance {
		var means []float64
		for _, x := range half {
			means = append(means, stat.Mean(x.Row(i), nil))
		}
		if in.Traits.Subsampled { // its time is that of coordinates in which the variance is 1
			variance = 1
		}
		independent := min(float64(len(half)), slices.Max(times(in))/2/(4*float64(variance)))
		errors = append(errors, result.Number(stat.StdDev(means, nil)/math.Sqrt(independent)))
	}
	return errors
}

// Study compares those estimates with the reference, and draws them.
type Study struct{}

func (Study) Applies(in *study.Input) bool { return in.Earlier.Killing != nil }

func (Study) Run(ctx context.Context, in *study.Input) (found study.Findings, _ error) {
	if in.Earlier.W2 != nil {
		drawDecay(ctx, in, &found)
	}
	k := in.Earlier.Killing
	if !k.Lambda0.Known() && k.Errors == nil {
		return found, nil
	}
	slowest, doubt := 0, 0.0
	for i, se := range k.MeanSE {
		if share := float64(se) / math.Sqrt(float64(k.Variance[i])); share > doubt {
			slowest, doubt = i, share
		}
	}
	burnIn := float64(k.Gap) * slices.Max(times(in)) / 2 // in units of 1/gap
	// What failed bounds cut off is missing from the killing rate. That matters once it nears the gap, which is about 1.
	missing := slices.Max(in.Series("excess")) / float64(in.Role.Count) / slices.Max(times(in))
	own, driftless := secondHalf(in, "log_survival"), secondHalf(in, "log_survival_driftless")
	switch {
	case missing > 0.25:
		found.Warn("failed-bounds", "event_rate", "In %d of %d events the estimate of the killing rate was above its bound, which biases the draws. "+
			"Raise event_rate fourfold, or raise minibatch.", k.FailedBounds, k.Events)
	case k.Effective < result.Number(in.Role.Count)/10:
		found.Warn("few-particles", "step_size",
			"One step leaves as few as %.1f of %d particles that count, so the estimates are unreliable. "+
				"Lower step_size until the killing rate changes little within a step.", k.Effective, in.Role.Count)
	case burnIn < 3:
		found.Warn("unsettled", "steps", "The run's first half lasts only %.2g times 1/gap, so the start still shows in λ₀. Raise steps.", burnIn)
	case !k.Gap.Known() && k.Variance != nil && !in.Traits.Subsampled && slices.Max(times(in))/2 < 2*float64(slices.Max(k.Variance)):
		found.Warn("unsettled", "steps", "The run is too short for the particles to have crossed their own spread, so the start still shows. "+
			"Raise steps, or leave out steps and step_size.")
	case doubt > 0.07:
		found.Warn("unsettled", "steps", "The particles move slowly along %s, beside the rate at which they die, so its mean is uncertain by %.2g of its sd. "+
			"Multiply steps or chains by %.0f.", in.Record.Coordinates[slowest], doubt, math.Ceil(doubt*doubt/0.0025))
	case misses(own, decay{rate: float64(k.ReferenceLambda0)}, in.X.Dim):
		found.Warn("lambda0", "step_size",
			"λ₀ is %.4g ± %.2g, but should be %.4g. Lower step_size or add chains.", own.rate, own.se, k.ReferenceLambda0)
	case !k.ReferenceLambda0.Known() && misses(own, driftless, in.X.Dim):
		found.Warn("rare-survivors", "chains",
			"The particles die at the rate %.4g, but others that began in the best well and feel no drift give %.4g. So λ₀ is set by "+
				"survivors that the run lacks, and its draws miss them. Leave warm_up on, and raise chains if the drift sweeps them away.",
			own.rate, driftless.rate)
	case !k.Lambda0.Known():
		found.Warn("lambda0-withheld", "steps",
			"λ₀ is withheld, since its error is over a fifth of it. Raise steps and chains, and lower step_size.")
	}
	drawSurvival(in, &found)
	return found, nil
}
