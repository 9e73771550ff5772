// Package infer holds the one model of a training that the estimators of a cost share:
//
//	g = ∇J(θ; w) + noise,  and nothing that was known before a step predicts its noise.
//
// An estimator supplies the terms of ∇J. This package keeps a sample of the rows (sample.go), takes out what
// shuffled epochs make predictable (epochs.go), weighs the rest (noise.go), and solves the least squares (linear.go).
// It then tests the model by letting in one suspect at a time (suspect.go). estimate.go puts those steps in order.
package infer

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Data are some rows, in the order of their runs and then their steps.
type Data struct {
	Theta, Grad   vec.Block
	Run, Step     []int
	Rate, Updates []float64 // as in [plugin.Rows]; NaN where they are not known

	Reading plugin.Reading
	// pool is how many batches an epoch's noise seems to be drawn from. See epochs.go.
	pool float64
	// overlap is how many rows before each one may share its noise, and so cannot serve to test it.
	overlap int
}

// Len returns the number of rows.
func (d Data) Len() int { return d.Theta.Len }

// Pick returns the rows at the given indices.
func (d Data) Pick(rows []int) Data {
	d.Theta, d.Grad = d.Theta.Pick(rows), d.Grad.Pick(rows)
	d.Run, d.Step, d.Rate, d.Updates = pick(d.Run, rows), pick(d.Step, rows), pick(d.Rate, rows), pick(d.Updates, rows)
	return d
}

// Slice returns a view of the rows lo, …, hi−1. A part that the rows lack stays empty.
func (d Data) Slice(lo, hi int) Data {
	d.Theta = d.Theta.Slice(lo, hi)
	if d.Run != nil {
		d.Grad = d.Grad.Slice(lo, hi)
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

func upTo(n int) []int { return Where(n, func(int) bool { return true }) }

// Thin returns about most of 0, …, n−1, in order and chosen at random, or all if they are fewer.
func Thin(n, most int) []int {
	rng := vec.Seed(0).Rand(0, 0)
	return Where(n, func(int) bool { return rng.IntN(n) < most })
}

// A span is the rows lo, …, hi−1.
type span struct{ lo, hi int }

// spans cuts n rows wherever one begins a span.
func spans(n int, begins func(j int) bool) (all []span) {
	for j := range n {
		if j == 0 || begins(j) {
			all = append(all, span{j, j})
		}
		all[len(all)-1].hi++
	}
	return all
}

// runs returns the rows of each run.
func (d Data) runs() []span {
	return spans(d.Len(), func(j int) bool { return d.Run[j] != d.Run[j-1] })
}

// Runs returns the number of runs.
func (d Data) Runs() int { return len(d.runs()) }

// Ends returns the last row of each run.
func (d Data) Ends() (rows []int) {
	for _, run := range d.runs() {
		rows = append(rows, run.hi-1)
	}
	return rows
}

// spacing returns the number of updates from a row to the next.
func (d Data) spacing(j int) int {
	if d.Updates[j] > 1 {
		return int(math.Round(d.Updates[j]))
	}
	return 1
}

// usualSpacing returns the median of that.
func (d Data) usualSpacing() int {
	var all []float64
	for _, j := range Thin(d.Len(), 100) {
		all = append(all, float64(d.spacing(j)))
	}
	return int(linalg.Median(all))
}

// follows reports whether a row comes right after the one before it, with none missing.
func (d Data) follows(j int) bool {
	return j > 0 && d.Run[j] == d.Run[j-1] && d.Step[j]-d.Step[j-1] <= d.spacing(j-1)
}

// earlier returns the row that lies some rows before each one, beyond any that share its noise.
// Where its stretch began since, it gives that stretch's first row.
func (d Data) earlier(lag int) []int {
	rows, first := make([]int, d.Len()), 0
	for j := range rows {
		if !d.follows(j) {
			first = j
		}
		rows[j] = max(first, j-lag-d.overlap)
	}
	return rows
}

// lagged returns each row's value from some rows before, or 0 where there is none.
func (d Data) lagged(x vec.Block, lag int) vec.Block {
	rows, known := d.earlier(lag), make(vec.Row, d.Len())
	for j, from := range rows {
		if j-from == lag+d.overlap {
			known[j] = 1
		}
	}
	return linalg.Scaled(x.Pick(rows), known)
}

// blocks cuts the rows into the least parts that can be fitted apart: epochs, or else a few rows.
func (d Data) blocks(length int) []span {
	if d.Shuffled() {
		return d.epochs()
	}
	first := 0
	return spans(d.Len(), func(j int) bool {
		if !d.follows(j) || j-first == length {
			first = j
		}
		return first == j
	})
}

// Some returns about most of the rows, in whole blocks.
// Like a Sample, it favours those early in a run.
func (d Data) Some(most int) (rows []int) {
	if d.Len() <= most {
		return upTo(d.Len())
	}
	blocks, rng := d.blocks(16), vec.Seed(0).Rand(0, 0)
	priorities, age := make([]float64, len(blocks)), 0.0
	for k, b := range blocks {
		if age++; k == 0 || d.Run[b.lo] != d.Run[b.lo-1] {
			age = 1
		}
		priorities[k] = rng.Float64() * math.Sqrt(age)
	}
	limit := linalg.Quantile(priorities, float64(most)/float64(d.Len()))
	for k, b := range blocks {
		for j := b.lo; j < b.hi && priorities[k] <= limit; j++ {
			rows = append(rows, j)
		}
	}
	return rows
}

// Reach returns each row's distance, or a greater one from earlier in its epoch.
// To choose rows by that is to choose by what was known before their noise, and it leaves no gap in an epoch.
func (d Data) Reach(distances vec.Row) vec.Row {
	reach := slices.Clone(distances)
	for _, epoch := range d.epochs() {
		for j := epoch.lo + 1; j < epoch.hi; j++ {
			reach[j] = max(reach[j], reach[j-1])
		}
	}
	return reach
}
