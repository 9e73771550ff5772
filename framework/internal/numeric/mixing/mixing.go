// Package mixing computes the rank-normalised split R̂ and the bulk effective sample size of
// Vehtari, Gelman, Simpson, Carpenter and Bürkner (Bayesian Analysis 16(2), 2021).
package mixing

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/vec"
)

// Worst returns the largest R̂ and the least effective size among the coordinates.
// Each block is one draw of all chains. Both are NaN for fewer than 8 draws.
func Worst(draws []vec.Block) (rhat, ess float64) {
	if len(draws) < 8 {
		return math.NaN(), math.NaN()
	}
	dim, chains, half := draws[0].Dim, draws[0].Len, len(draws)/2
	ess = math.Inf(1)
	for i := range dim {
		// Row t holds draw t of each chain's first half, and then of each second half.
		var split vec.Row
		for t := range half {
			split = append(append(split, draws[t].Row(i)...), draws[len(draws)-half+t].Row(i)...)
		}
		scores, median := normalScores(split)
		bulk, size := summarise(vec.BlockOf(half, 2*chains, scores))
		for j, v := range split {
			split[j] = math.Abs(v - median)
		}
		scores, _ = normalScores(split)
		tails, _ := summarise(vec.BlockOf(half, 2*chains, scores))
		rhat, ess = max(rhat, bulk, tails), min(ess, size)
	}
	return rhat, ess
}

// normalScores replaces each value by the normal quantile of its rank. Ties share a rank.
func normalScores(values vec.Row) (scores vec.Row, median float64) {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	n, scores := len(values), make(vec.Row, len(values))
	for j, v := range values {
		lo := sort.SearchFloat64s(sorted, v)
		hi := lo + 1
		if hi < n && sorted[hi] == v {
			hi = sort.Search(n, func(k int) bool { return sorted[k] > v })
		}
		scores[j] = distuv.UnitNormal.Quantile((float64(lo+hi+1)/2 - 0.375) / (float64(n) + 0.25))
	}
	return scores, sorted[n/2]
}

// summarise takes a row for each draw, and centres each chain in place.
func summarise(x vec.Block) (rhat, ess float64) {
	n, chains, means := float64(x.Dim), float64(x.Len), make(vec.Row, x.Len)
	for t := range x.Dim {
		means.AddScaled(means, 1/n, x.Row(t))
	}
	for t := range x.Dim {
		x.Row(t).Sub(x.Row(t), means)
	}
	covariance := func(lag int) (sum float64) {
		for t := lag; t < x.Dim; t++ {
			sum += x.Row(t).Dot(x.Row(t - lag))
		}
		return sum / chains / n
	}
	within := covariance(0) * n / (n - 1)
	total := covariance(0) + stat.Variance(means, nil)
	// Geyer's rule: add pairs of correlations while they are positive and falling.
	time, last := -1.0, math.Inf(1)
	for lag := 0; lag+1 < x.Dim; lag += 2 {
		pair := 2 - (2*within-covariance(lag)-covariance(lag+1))/total
		if lag == 0 {
			pair = 2 - (within-covariance(1))/total
		}
		last = min(last, pair)
		if last < 0 {
			break
		}
		time += 2 * last
	}
	return math.Sqrt(total / within), n * chains / max(time, 1/math.Log10(n*chains))
}
