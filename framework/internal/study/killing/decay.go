package killing

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
)

// A decay is a rate of death, with the standard error of its noise alone.
type decay struct{ rate, se float64 }

// decayOver takes the slope of a series between two recorded steps. Up to ten stretches give its error.
func decayOver(in *study.Input, series string, from, to int) decay {
	times, survival := times(in), in.Series(series)
	slope := func(lo, hi int) float64 { return (survival[lo] - survival[hi]) / (times[hi] - times[lo]) }
	slopes := make([]float64, min(10, to-from))
	for b := range slopes {
		slopes[b] = slope(from+b*(to-from)/len(slopes), from+(b+1)*(to-from)/len(slopes))
	}
	return decay{slope(from, to), stat.StdErr(stat.StdDev(slopes, nil), float64(len(slopes)))}
}

func secondHalf(in *study.Input, series string) decay {
	end := len(in.Part.Steps) - 1
	return decayOver(in, series, end/2, end)
}

// estimateDecay sets λ₀ and its error. If the sampler ran controls, the error holds each bias that they show.
func estimateDecay(in *study.Input, k *result.Killing) {
	const widest = 0.2 // error, as a share of λ₀, that is still worth giving
	own := secondHalf(in, "log_survival")
	k.Lambda0, k.Lambda0SE = result.Number(own.rate), result.Number(own.se)
	if in.Part.Series["log_survival_few"] == nil {
		return
	}
	// If the rate nears its limit as slowly as 1/t, the second quarter exceeds the second half by just that half's bias.
	end := len(in.Part.Steps) - 1
	earlier := decayOver(in, "log_survival", end/4, end/2)
	k.Errors = map[string]result.Number{"noise": k.Lambda0SE, "settling": bias(own, earlier)}
	for _, control := range []struct {
		name, series string
		share        result.Number // of the difference that is the run's own bias
	}{
		{"time_step", "log_survival_coarse", 1}, // if it is of first order, and less if of second
		{"particles", "log_survival_few", 0.5},  // a third if it falls as 1/chains, but it can fall more slowly
		{"rare_survivors", "log_survival_driftless", 1},
	} {
		if in.Part.Series[control.series] != nil {
			k.Errors[control.name] = control.share * bias(own, secondHalf(in, control.series))
		}
	}
	var variance result.Number
	for _, name := range slices.Sorted(maps.Keys(k.Errors)) {
		variance += k.Errors[name] * k.Errors[name]
	}
	if k.Lambda0SE = result.Number(math.Sqrt(float64(variance))); !(k.Lambda0SE <= widest*k.Lambda0+1e-9) {
		k.Lambda0, k.Lambda0SE = study.Unknown, study.Unknown
	}
}

// bias returns the part of the difference between two rates that is not noise.
// Unless that is beyond doubt, a noisy second rate may add only so much to the first one's error.
func bias(own, other decay) result.Number {
	difference, noise := math.Abs(own.rate-other.rate), math.Hypot(own.se, other.se)
	excess := math.Sqrt(max(0, difference*difference-noise*noise))
	if difference < 3*noise {
		excess = min(excess, 3*own.se)
	}
	return result.Number(excess)
}

// misses reports whether a rate is further from another than noise and a bias of 3% explain.
func misses(own, other decay, dim int) bool {
	return math.Abs(own.rate-other.rate) > 4*math.Hypot(own.se, other.se)+0.03*cmp.Or(math.Abs(other.rate), float64(dim))
}
