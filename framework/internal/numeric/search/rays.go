package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Far is a distance that stands for infinity.
const Far = 1e9

// Hessian returns second derivatives at x, by differences of the gradient. It is nil if one is not finite.
func Hessian(f Func, x []float64) *mat.SymDense {
	if h := linalg.Hessian(f.Gradient, x, 1e-5); linalg.Finite(h) {
		return h
	}
	return nil
}

// Axes returns the Hessian's eigenvectors at x, flattest first, or nil.
func Axes(f Func, x []float64) [][]float64 {
	values, vectors := linalg.Eigen(linalg.Hessian(f.Gradient, x, 1e-5))
	if math.IsNaN(values[0]) {
		return nil
	}
	return linalg.RowsOf(vectors.T())
}

// Along returns f at centre + r·direction for each r.
func Along(f Func, centre, direction []float64, r vec.Row) vec.Row {
	x, values := vec.NewBlock(len(centre), len(r)), make(vec.Row, len(r))
	for i := range centre {
		x.Row(i).Affine(direction[i], r, centre[i])
	}
	f.Value(values, x)
	return values
}

// Barrier returns how far f rises, on the straight way between two minima, above the higher of them. It looks at so many points.
func Barrier(f Func, a, b Minimum, points int) float64 {
	way := make(vec.Row, len(a.X))
	way.Sub(b.X, a.X)
	return Along(f, a.X, way, floats.Span(make([]float64, points), 0, 1)).Max() - max(a.Value, b.Value)
}

// Leak returns a direction from the minimum in which exp(−βf) decays too slowly to have a finite
// integral, or nil if it finds none. A valley must rise faster than ln r, and an open cone faster
// than N ln r.
func Leak(f Func, beta float64, m Minimum) []float64 {
	dim := len(m.X)
	if length := math.Sqrt(vec.Row(m.X).Dot(m.X)); length >= Far {
		away := make(vec.Row, dim)
		away.Affine(1/length, m.X, 0)
		return away
	}
	var valleys, cones [][]float64
	for i := range min(dim, 64) {
		valleys = append(valleys, make([]float64, dim))
		valleys[i][i] = 1
	}
	if dim <= 64 {
		valleys = append(valleys, Axes(f, m.X)...)
	}
	for i := range min(16, 2*dim) {
		u := make(vec.Row, dim)
		vec.Seed(0).Stream(i, 1).Normal(u)
		u.Affine(1/math.Sqrt(u.Dot(u)), u, 0)
		cones = append(cones, u)
	}
	for k, direction := range slices.Concat(valleys, cones) {
		power := 1.0
		if k >= len(valleys) {
			power = float64(dim)
		}
		for _, sign := range []float64{1, -1} {
			// A valley found by differences is only so straight, so there is a nearer look too.
			v := Along(f, m.X, direction, vec.Row{sign * Far / 100, sign * Far, sign * 1e5})
			flat := k < len(valleys) && math.Abs(beta*(v[2]-m.Value)) < 1e-7
			if flat || math.IsInf(v[1], -1) || beta*(v[1]-v[0]) < 1.001*power*math.Log(100) && beta*(v[1]-m.Value) < 100*power {
				out := make(vec.Row, dim)
				out.Affine(sign, direction, 0)
				return out
			}
		}
	}
	return nil
}
