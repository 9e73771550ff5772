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
	Theta, Grad   vec.Block
	Run, Step     []int
	Rate, Updates []float64 // as in [plugin.Rows]; NaN where they are not known

	// Earlier is set if a row's noise depends on that of the rows just before. It is θ from before those.
	Earlier vec.Block
	Lag     int // how many rows that dependence lasts
}

// Len returns the number of rows.
func (d Data) Len() int { return d.Theta.Len }

// Pick returns the rows at the given indices.
func (d Data) Pick(rows []int) Data {
	d.Theta, d.Grad, d.Earlier = d.Theta.Pick(rows), d.Grad.Pick(rows), d.Earlier.Pick(rows)
	d.Run, d.Step, d.Rate, d.Updates = pick(d.Run, rows), pick(d.Step, rows), pick(d.Rate, rows), pick(d.Updates, rows)
	return d
}

// Slice returns a view of the rows lo, …, hi−1. A part that the rows lack stays empty.
func (d Data) Slice(lo, hi int) Data {
	for _, b := range []*vec.Block{&d.Theta, &d.Grad, &d.Earlier} {
		if b.Dim > 0 {
			*b = b.Slice(lo, hi)
		}
	}
	if d.Run != nil {
		d.Run, d.Step, d.Rate, d.Updates = d.Run[lo:hi], d.Step[lo:hi], d.Rate[lo:hi], d.Updates[lo:hi]
	}
	return d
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
