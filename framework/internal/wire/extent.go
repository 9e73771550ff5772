package wire

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// NewExtent returns the extent of no points.
func NewExtent(dim int) *Extent {
	return &Extent{Low: slices.Repeat([]float64{math.Inf(1)}, dim), High: slices.Repeat([]float64{math.Inf(-1)}, dim)}
}

// Cover widens e to hold theta. It returns the index of an agent whose θ or g is not finite, or −1.
func (e *Extent) Cover(theta, g vec.Block) int {
	products := 0.0 // not finite if any factor is not
	for i := range e.Low {
		row := theta.Row(i)
		products += row.Dot(g.Row(i))
		e.Low[i], e.High[i] = min(e.Low[i], row.Min()), max(e.High[i], row.Max())
	}
	if products-products == 0 {
		return -1
	}
	return max(theta.NonFinite(), g.NonFinite())
}

// Join widens e to hold another extent.
func (e *Extent) Join(other *Extent) {
	for i := range e.Low {
		e.Low[i], e.High[i] = min(e.Low[i], other.Low[i]), max(e.High[i], other.High[i])
	}
}

// Sound reports whether e could be the extent of some finite points in dim dimensions.
func (e *Extent) Sound(dim int) bool {
	if len(e.Low) != dim || len(e.High) != dim {
		return false
	}
	for i, low := range e.Low {
		if !(math.Inf(-1) < low && low <= e.High[i] && e.High[i] < math.Inf(1)) {
			return false
		}
	}
	return true
}
