package problem

import (
	"errors"
	"fmt"
	"math"

	"github.com/qsim-project/qsim/framework/vec"
)

// integrateLine integrates a function that is nowhere negative over the real line. It returns the
// edges of cells that cover all but a negligible part of it, and each cell's mass.
//
// Cells are even in asinh((x − centre)/width), so that they reach from 1e-9 to 1e9 and follow heavy
// tails. Each pass centres and scales them on what the one before found.
func integrateLine(f func(dst, x vec.Row)) (edges []float64, mass vec.Row, err error) {
	const cells, far = 1 << 15, 1e9
	edges, mass = make([]float64, cells+1), make(vec.Row, cells)
	x := make(vec.Row, cells)
	centre, width, lo, hi := 0.0, 1/far, -far, far
	for pass := range 3 {
		from, to := math.Asinh((lo-centre)/width), math.Asinh((hi-centre)/width)
		for i := range edges {
			edges[i] = centre + width*math.Sinh(from+(to-from)*float64(i)/cells)
		}
		x.Add(edges, edges[1:])
		x.Affine(0.5, x, 0)
		f(mass, x)
		for i, v := range mass {
			switch {
			case v != v && math.Abs(x[i]) > 300: // ∞/∞ or 0·∞, from an exp that overflowed far out
				mass[i] = 0
			case !(v >= 0):
				return nil, nil, fmt.Errorf("its value at %.4g is %.4g, but it must be a number that is not negative", x[i], v)
			default:
				mass[i] *= edges[i+1] - edges[i]
			}
		}
		total := mass.Sum()
		if total == 0 {
			return nil, nil, errors.New("it is 0 everywhere that qsim looked")
		}
		if math.IsInf(total, 0) || pass == 0 && mass[:cells/50].Sum()+mass[cells-cells/50:].Sum() > 1e-4*total {
			return nil, nil, errors.New("it has no finite integral")
		}
		below := func(share float64) int {
			sum := 0.0
			for i, m := range mass {
				sum += m
				if sum > share*total {
					return i
				}
			}
			return cells - 1
		}
		centre, width = x[below(0.5)], edges[below(0.75)+1]-edges[below(0.25)]
		lo, hi = edges[max(0, below(1e-13)-1)], edges[min(cells, below(1-1e-11)+2)]
	}
	return edges, mass, nil
}
