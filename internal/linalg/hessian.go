package linalg

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
)

// Hessian returns the second derivatives at x, by central differences of a gradient, which it calls once.
// Each coordinate moves by step·(1 + |x|). A step of 1e-5 balances rounding against truncation.
func Hessian(gradient func(dst, x vec.Block), x []float64, step float64) *mat.SymDense {
	dim := len(x)
	points, g := nudged(x, 2*dim, step), vec.NewBlock(dim, 2*dim)
	for i, v := range x {
		points.Row(i)[dim+i] -= step * (1 + math.Abs(v))
	}
	gradient(g, points)
	return slopes(points, g, func(k int) int { return dim + k })
}

// ForwardHessian is [Hessian] by one-sided differences, at half the cost. It also returns the gradient at x.
// It needs a smaller step, such as 1e-7.
func ForwardHessian(gradient func(dst, x vec.Block), x []float64, step float64) (*mat.SymDense, vec.Row) {
	dim := len(x)
	points, g := nudged(x, dim+1, step), vec.NewBlock(dim, dim+1)
	gradient(g, points)
	return slopes(points, g, func(int) int { return dim }), g.Point(dim)
}

// nudged returns n copies of x. For each coordinate k, copy k is moved ahead along it.
func nudged(x []float64, n int, step float64) vec.Block {
	points := vec.NewBlock(len(x), n)
	for k, v := range x {
		points.Row(k).Fill(v)
		points.Row(k)[k] += step * (1 + math.Abs(v))
	}
	return points
}

// slopes returns the symmetric part of ∂g/∂x, where coordinate k differs between the points k and behind(k).
func slopes(points, g vec.Block, behind func(k int) int) *mat.SymDense {
	slope := func(i, k int) float64 {
		return (g.Row(i)[k] - g.Row(i)[behind(k)]) / (points.Row(k)[k] - points.Row(k)[behind(k)])
	}
	h := mat.NewSymDense(g.Dim, nil)
	for i := range g.Dim {
		for k := range i + 1 {
			h.SetSym(i, k, (slope(i, k)+slope(k, i))/2)
		}
	}
	return h
}
