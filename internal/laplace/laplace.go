// Package laplace finds the Gaussian that matches exp(−βJ) at a mode. It evaluates J only a few times,
// so it suits a J that sums over a long table, whose law is near that Gaussian anyway.
package laplace

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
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
		g, hessian := curvature(gradient, x)
		var eigen mat.EigenSym
		size := mat.Norm(hessian, 1)
		if size-size != 0 || !eigen.Factorize(hessian, true) {
			return Gaussian{Mode: x}
		}
		var step mat.VecDense
		step.MulVec(apply(&eigen, func(v float64) float64 { return 1 / max(math.Abs(v), 1e-12*size, 1e-30) }), mat.NewVecDense(dim, g))
		best := 0
		tried, values := vec.NewBlock(dim, len(lengths)), vec.NewBlock(1, len(lengths))
		if round < 60 && beta*g.Dot(step.RawVector().Data) > 1e-6 {
			for i, v := range x {
				tried.Row(i).Affine(-step.AtVec(i), lengths, v)
			}
			f.Eval(values, tried)
			best = floats.MinIdx(values.Row(0))
		}
		switch {
		case best > 0:
			x = tried.Point(best)
		case eigen.Values(nil)[0] <= 1e-13*size:
			return Gaussian{Mode: x}
		default:
			inverse := func(v float64) float64 { return math.Sqrt(beta * v) }
			return Gaussian{x, apply(&eigen, func(v float64) float64 { return 1 / inverse(v) }), apply(&eigen, inverse)}
		}
	}
}

// apply returns a matrix with a function applied to its eigenvalues.
func apply(eigen *mat.EigenSym, f func(float64) float64) *mat.Dense {
	var vectors, scaled, out mat.Dense
	eigen.VectorsTo(&vectors)
	values := eigen.Values(nil)
	scaled.Apply(func(_, k int, v float64) float64 { return v * f(values[k]) }, &vectors)
	out.Mul(&scaled, vectors.T())
	return &out
}

// curvature returns the gradient at x, and the Hessian by its differences.
func curvature(gradient *dsl.Func, x vec.Row) (vec.Row, *mat.SymDense) {
	dim := len(x)
	points, g := markov.Repeated(x, dim+1), vec.NewBlock(dim, dim+1)
	for i, v := range x {
		points.Row(i)[i] += 1e-7 * (1 + math.Abs(v))
	}
	gradient.Eval(g, points)
	slope := func(i, k int) float64 { return (g.Row(i)[k] - g.Row(i)[dim]) / (points.Row(k)[k] - x[k]) }
	hessian := mat.NewSymDense(dim, nil)
	for i := range dim {
		for k := range i + 1 {
			hessian.SetSym(k, i, (slope(i, k)+slope(k, i))/2)
		}
	}
	return g.Point(dim), hessian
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
