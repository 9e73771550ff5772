package change

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
	"gonum.org/v1/gonum/interp"
)

// A learning rate that changes unseen scales the gradients that are read off the steps, and their noise with them.

// onlyRate reports whether a change goes away once the gradients are divided by the size of their noise.
// It tries a size that jumps at the given step, and one that changes smoothly.
func (e Estimator) onlyRate(d regress.Data, m *Model, step int) bool {
	// The residuals of a model that is off change little from row to row, so their differences show the noise.
	r := m.Residuals
	jumps := regress.Squares(m.Noise.Whitened(regress.Difference(r.Grad.Slice(1, r.Len()), r.Grad.Slice(0, r.Len()-1))))
	size := func(from, to int) float64 {
		var sum, count float64
		for j, jump := range jumps {
			if r.Run[j] == r.Run[j+1] && from <= r.Step[j] && r.Step[j+1] < to {
				sum, count = sum+jump, count+1
			}
		}
		return math.Sqrt(sum / count)
	}
	if e.mendedBy(d, vec.Row{float64(step - 1), float64(step)}, vec.Row{size(math.MinInt, step), size(step, math.MaxInt)}) {
		return true
	}
	const parts = 8
	var middles, sizes vec.Row
	for part := range slices.Chunk(slices.Sorted(slices.Values(d.Step)), (d.Len()+parts-1)/parts) {
		if from, to := part[0], part[len(part)-1]; from < to {
			middles, sizes = append(middles, float64(from+to)/2), append(sizes, size(from, to+1))
		}
	}
	return len(sizes) > 1 && e.mendedBy(d, middles, sizes)
}

// mendedBy divides the gradients by sizes that run straight between some steps, and reports whether no change is left.
func (e Estimator) mendedBy(d regress.Data, steps, sizes vec.Row) bool {
	if math.IsNaN(sizes.Sum()) || !(sizes.Max() > 1.3*sizes.Min() && sizes.Min() > 0) {
		return false
	}
	var line interp.PiecewiseLinear
	line.Fit(steps, sizes)
	factors := make(vec.Row, d.Len())
	for j, step := range d.Step {
		factors[j] = sizes[0] / line.Predict(float64(step))
	}
	d.Grad = regress.Scaled(d.Grad, factors)
	rescaled := e.Model(d)
	if rescaled == nil {
		return false
	}
	rescaled.Least = max(rescaled.Least, 0.05) // the sizes are not exact
	_, still := test(rescaled)
	return !still
}
