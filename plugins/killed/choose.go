package killed

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/plugins/internal/chains"
)

// chooseStep returns a time step in which a particle covers a thirtieth of the domain's least width
// through a point. Without a bounded domain, or with a drift or a rate, it is at most 0.01.
func chooseStep(d *problem.Diffusion, point []float64) float64 {
	width := math.Inf(1)
	for i := 0; d.Walls != nil && i < min(len(point), 16); i++ {
		width = min(width, reach(d, point, i, 1)+reach(d, point, i, -1))
	}
	h := width * width / 1000
	if math.IsInf(h, 0) || d.Rate != nil || d.A.Fixed() == nil {
		h = min(h, 0.01)
	}
	return chains.Round(h)
}

// reach returns roughly how far the nearest wall is along an axis.
func reach(d *problem.Diffusion, point []float64, axis int, side float64) float64 {
	x := slices.Clone(point)
	for r := 1e-12; r < 1e12; r *= 1.05 {
		x[axis] = point[axis] + side*r
		if !(slices.Min(d.Walls.At(x)) > 0) {
			return r
		}
	}
	return math.Inf(1)
}
