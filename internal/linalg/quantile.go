package linalg

import (
	"math"
	"slices"
)

// Quantile returns the value below which a share of the values lie, or NaN if there are none.
// Between two values, it takes the lower.
func Quantile(values []float64, share float64) float64 {
	return ranked(values, int(share*float64(len(values)-1)))
}

// Median returns the middle value, or NaN if there are none. Of two in the middle, it takes the higher.
func Median(values []float64) float64 { return ranked(values, len(values)/2) }

func ranked(values []float64, rank int) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return sorted[rank]
}
