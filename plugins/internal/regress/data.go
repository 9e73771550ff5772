// Package regress holds what the estimators of a formula share. Each regresses the observed
// gradients on those of a model. This package keeps a bounded sample of the rows, sets wild ones
// aside, weighs the rest by their noise, solves the least squares, and tests the fit on rows held out.
package regress

import (
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// Data are some rows, in the order of their runs and then their steps.
type Data struct {
	Theta, Grad vec.Block
	Run, Step   []int
}

// Len returns the number of rows.
func (d Data) Len() int { return len(d.Run) }

// Pick returns the rows at the given indices.
func (d Data) Pick(rows []int) Data {
	return Data{d.Theta.Pick(rows), d.Grad.Pick(rows), pick(d.Run, rows), pick(d.Step, rows)}
}

func pick[T any](values []T, indices []int) []T {
	out := make([]T, len(indices))
	for k, j := range indices {
		out[k] = values[j]
	}
	return out
}

// Where returns those of 0, …, n−1 that pass a test.
func Where(n int, passes func(j int) bool) []int {
	indices := []int{}
	for j := range n {
		if passes(j) {
			indices = append(indices, j)
		}
	}
	return indices
}

// Thin returns about most of 0, …, n−1, in order and chosen at random, or all if they are fewer.
func Thin(n, most int) []int {
	rng := vec.Seed(0).Rand(0, 0)
	return Where(n, func(int) bool { return rng.IntN(n) < most })
}

// A span is the rows lo, …, hi−1.
type span struct{ lo, hi int }

// runs returns the rows of each run.
func (d Data) runs() (all []span) {
	for j, run := range d.Run {
		if j == 0 || run != d.Run[j-1] {
			all = append(all, span{j, j})
		}
		all[len(all)-1].hi++
	}
	return all
}

// Runs returns the number of runs.
func (d Data) Runs() int { return len(d.runs()) }

// Quantile returns the value below which a share of the values lie.
func Quantile(values []float64, share float64) float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return sorted[int(share*float64(len(sorted)-1))]
}
