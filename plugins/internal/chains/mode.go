package chains

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Mode walks downhill from a point by Newton's method. It returns the lowest point that it finds, and the Hessian there.
// Each round calls progress, and evaluates f and its gradient once each, on a few points.
func Mode(f *dsl.Func, from []float64, progress func()) ([]float64, *mat.Dense) {
	x, gradient, dim := vec.Row(slices.Clone(from)), f.Gradient(), len(from)
	lengths := vec.Row{0, 1, 2, 0.5, 0.2, 0.03, 1e-3, 1e-5} // of a step, as shares of Newton's
	for round := 0; ; round++ {
		progress()
		g, hessian := curvature(gradient, x)
		inverse := moments{hessian}.apply(func(v float64) float64 { return 1 / max(math.Abs(v), 1e-12*mat.Norm(hessian, 1), 1e-30) })
		var step mat.VecDense
		step.MulVec(inverse, mat.NewVecDense(dim, g))
		if gain := g.Dot(step.RawVector().Data); round == 60 || !(gain > 1e-8) {
			return x, hessian
		}
		tried, values := vec.NewBlock(dim, len(lengths)), vec.NewBlock(1, len(lengths))
		for i, v := range x {
			tried.Row(i).Affine(-step.AtVec(i), lengths, v)
		}
		f.Eval(values, tried)
		best := floats.MinIdx(values.Row(0))
		if best == 0 {
			return x, hessian
		}
		x = tried.Point(best)
	}
}

// curvature returns the gradient at x, and the Hessian by its differences.
func curvature(gradient *dsl.Func, x vec.Row) (vec.Row, *mat.Dense) {
	dim := len(x)
	points, g := vec.BlockOf(dim, 1, x).Pick(make([]int, dim+1)), vec.NewBlock(dim, dim+1)
	for i, v := range x {
		points.Row(i)[i] += 1e-7 * (1 + math.Abs(v))
	}
	gradient.Eval(g, points)
	slope := func(i, k int) float64 { return (g.Row(i)[k] - g.Row(i)[dim]) / (points.Row(k)[k] - x[k]) }
	hessian := mat.NewDense(dim, dim, nil)
	hessian.Apply(func(i, k int, _ float64) float64 { return (slope(i, k) + slope(k, i)) / 2 }, hessian)
	return g.Point(dim), hessian
}
