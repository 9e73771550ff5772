package field

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// stepwise chooses the functions that minimise n ln(squared residuals) plus a price for each. It adds
// or drops one at a time, starting once from none and once from all. It also returns how much
// each function that is left out would lower the first term.
func stepwise(e infer.Equations, price float64) (chosen []int, gains []float64) {
	var best *tableau
	for _, fromAll := range []bool{false, true} {
		t := newTableau(e)
		for f := range t.in {
			if fromAll && t.change(f) < math.Inf(1) {
				t.toggle(f)
			}
		}
		t.improve(price)
		if best == nil || t.score(price) < best.score(price) {
			best = t
		}
	}
	for f := range best.in {
		gains = append(gains, max(0, -best.change(f)))
	}
	if chosen = best.chosen(); len(chosen) == 0 { // a model needs one term, however idle
		chosen = []int{0}
	}
	return chosen, gains
}

// A tableau holds the normal equations in the form of Gauss-Jordan elimination, with the observed
// gradients in its last row and column. Adding or dropping a function is one pivot on it.
type tableau struct {
	rows  []vec.Row
	in    []bool
	count float64
}

func newTableau(e infer.Equations) *tableau {
	size := len(e.Right)
	entry := func(i, k int) float64 {
		switch {
		case i < size && k < size:
			return e.Gram.At(i, k)
		case min(i, k) < size:
			return e.Right[min(i, k)]
		}
		return e.Total
	}
	t := &tableau{in: make([]bool, size), count: e.Count}
	for i := range size + 1 {
		row := make(vec.Row, size+1)
		for k := range row {
			row[k] = entry(i, k) / max(math.Sqrt(entry(i, i))*math.Sqrt(entry(k, k)), 1e-300)
		}
		t.rows = append(t.rows, row)
	}
	return t
}

func (t *tableau) chosen() []int {
	return infer.Where(len(t.in), func(f int) bool { return t.in[f] })
}

// misfit returns n ln(squared residuals), were those to change by some amount.
func (t *tableau) misfit(change float64) float64 {
	last := len(t.in)
	return t.count * math.Log(max(t.rows[last][last]+change, 0)+infer.RoundingShare)
}

func (t *tableau) score(price float64) float64 { return t.misfit(0) + price*float64(len(t.chosen())) }

// change returns what toggling a function would do to the misfit.
func (t *tableau) change(f int) float64 {
	last, pivot := len(t.in), t.rows[f][f]
	if !t.in[f] && !(pivot > 1e-9) { // it is a sum of those that are in
		return math.Inf(1)
	}
	return t.misfit(-t.rows[last][f]*t.rows[f][last]/pivot) - t.misfit(0)
}

func (t *tableau) toggle(f int) {
	row, pivot := t.rows[f], t.rows[f][f]
	row[f] = 1
	row.Affine(1/pivot, row, 0)
	for i, other := range t.rows {
		if factor := other[f]; i != f {
			other[f] = 0
			other.AddScaled(other, -factor, row)
		}
	}
	t.in[f] = !t.in[f]
}

// improve makes the best single change, for as long as one lowers the score.
func (t *tableau) improve(price float64) {
	for range 4 * len(t.in) {
		best, least := -1, -1e-6
		for f, in := range t.in {
			change := t.change(f) + price
			if in {
				change -= 2 * price
			}
			if change < least {
				best, least = f, change
			}
		}
		if best < 0 {
			return
		}
		t.toggle(best)
	}
}
