// Package laplace finds the Gaussian that matches exp(−βJ) at a mode. It evaluates J only a few times,
// so it suits a J that sums over a long table, whose law is near that Gaussian anyway.
package laplace

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// TallRows is the length from which a table is too long to search or to tune on.
const TallRows = 10_000

// MostDims is the limit on the coordinates.
const MostDims = 1000

// A Gaussian is the law of Mode + Root·u, for a standard normal u. Root and its Inverse are symmetric.
type Gaussian struct {
	Mode          vec.Row
	Root, Inverse *mat.Dense // nil if J does not rise in every direction there
}

// Find walks downhill from a point by Newton's method.
// Each round calls progress, and evaluates f and its gradient once each, on a few points.
func Find(f *dsl.Func, beta float64, from []float64, progress func()) Gaussian {
	x, gradient, dim := vec.Row(slices.Clone(from)), f.Gradient(), len(from)
	lengths := vec.Row{0, 1, 2, 0.5, 0.2, 0.03, 1e-3, 1e-5} // of a step, as shares of Newton's
	for round := 0; ; round++ {
		progress()
		hessian, g := linalg.ForwardHessian(gradient.Eval, x, 1e-7)
		curvatures, axes := linalg.Eigen(hessian)
		if math.IsNaN(curvatures[0]) {
			return Gaussian{Mode: x}
		}
		size := mat.Norm(hessian, 1)
		step := linalg.NewtonStep(curvatures, axes, g, max(1e-12*size, 1e-30))
		best := 0
		tried, values := vec.NewBlock(dim, len(lengths)), vec.NewBlock(1, len(lengths))
		if round < 60 && beta*g.Dot(step) > 1e-6 {
			for i, v := range x {
				tried.Row(i).Affine(-step[i], lengths, v)
			}
			f.Eval(values, tried)
			best = floats.MinIdx(values.Row(0))
		}
		switch {
		case best > 0:
			x = tried.Point(best)
		case curvatures[0] <= 1e-13*size:
			return Gaussian{Mode: x}
		default:
			inverse := func(v float64) float64 { return math.Sqrt(beta * v) }
			root := func(v float64) float64 { return 1 / inverse(v) }
			return Gaussian{x, linalg.MapEigenvalues(curvatures, axes, root), linalg.MapEigenvalues(curvatures, axes, inverse)}
		}
	}
}

// Place writes Mode + Root·u for each u.
func (g Gaussian) Place(x, u vec.Block) {
	for i, centre := range g.Mode {
		x.Row(i).Fill(centre)
		for k, weight := range g.Root.RawRowView(i) {
			x.Row(i).AddScaled(x.Row(i), weight, u.Row(k))
		}
	}
}

// Whiten is the inverse of Place.
func (g Gaussian) Whiten(u, x vec.Block) {
	offset := make(vec.Row, x.Len)
	for i, centre := range g.Mode {
		offset.Affine(1, x.Row(i), -centre)
		for k, weight := range g.Inverse.RawRowView(i) {
			if i == 0 {
				u.Row(k).Fill(0)
			}
			u.Row(k).AddScaled(u.Row(k), weight, offset)
		}
	}
}

// Draw fills x with draws whose spread is some multiple of the Gaussian's. It returns their u.
func (g Gaussian) Draw(x vec.Block, spread float64, rng *vec.Stream) vec.Block {
	u := vec.NewBlock(x.Dim, x.Len)
	for i := range x.Dim {
		rng.AddNormal(u.Row(i), spread)
	}
	g.Place(x, u)
	return u
}
