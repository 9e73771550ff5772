package linalg

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
)

func TestBlocksAgreeWithDenseMatrices(t *testing.T) {
	x := vec.NewBlock(3, 2*cached+7)
	for i := range x.Dim {
		vec.Seed(1).Stream(i, 0).Normal(x.Row(i))
	}
	dense := func(b vec.Block) *mat.Dense { return mat.NewDense(b.Dim, b.Len, b.Flat()) }
	m := FromRows([]float64{1, 0, -2}, []float64{0.5, 3, 1})
	var product, sums mat.Dense
	product.Mul(m, dense(x))
	sums.Mul(&product, dense(x).T())
	y := Multiply(m, x)
	if !mat.EqualApprox(dense(y), &product, 1e-12) {
		t.Error("Multiply differs")
	}
	if !mat.EqualApprox(Products(y, x), &sums, 1e-9) {
		t.Error("Products differs")
	}
	two := Points(2, []float64{1, 2}, []float64{3, 5})
	got := Difference(Scaled(two, vec.Row{2, 3}), Shifted(two, []float64{1, 1}))
	if rows := RowsOf(dense(got)); !slices.Equal(slices.Concat(rows...), []float64{2, 7, 3, 11}) {
		t.Error(rows)
	}
}

func TestEigen(t *testing.T) {
	m := FromRows([]float64{1, 2}, []float64{2, 1})
	values, vectors := Eigen(m)
	if !floats.EqualApprox(values, []float64{-1, 3}, 1e-12) {
		t.Error(values)
	}
	var square mat.Dense
	square.Mul(m, m)
	if !mat.EqualApprox(MapEigenvalues(values, vectors, func(v float64) float64 { return v * v }), &square, 1e-12) {
		t.Error("the squared eigenvalues do not give the square")
	}
	// Along (1, −1) the curvature is negative, and the step must still follow the gradient.
	if step := NewtonStep(values, vectors, []float64{1, -1}, 0); !floats.EqualApprox(step, []float64{1, -1}, 1e-12) {
		t.Error(step)
	}
	for _, bad := range []float64{math.NaN(), math.Inf(1)} {
		m.Set(0, 1, bad)
		if values, _ := Eigen(m); !math.IsNaN(values[0]) {
			t.Error(bad, values)
		}
	}
}

func TestHessians(t *testing.T) {
	gradient := func(g, at vec.Block) { // of x³y
		for j := range at.Len {
			x, y := at.Row(0)[j], at.Row(1)[j]
			g.SetPoint(j, []float64{3 * x * x * y, x * x * x})
		}
	}
	at, want := []float64{2, -1}, FromRows([]float64{-12, 12}, []float64{12, 0})
	if h := Hessian(gradient, at, 1e-5); !mat.EqualApprox(h, want, 1e-8) {
		t.Error(mat.Formatted(h))
	}
	if h, g := ForwardHessian(gradient, at, 1e-7); !mat.EqualApprox(h, want, 1e-5) || !slices.Equal(g, vec.Row{-12, 8}) {
		t.Error(mat.Formatted(h), g)
	}
}

func TestQuantiles(t *testing.T) {
	values := []float64{4, 1, 3, 2}
	got := []float64{Quantile(values, 0), Quantile(values, 0.5), Median(values), Quantile(values, 1), values[0]}
	if !slices.Equal(got, []float64{1, 2, 3, 4, 4}) || !math.IsNaN(Median(nil)) {
		t.Error(got)
	}
}
