package linalg

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Finite reports whether a matrix has neither an infinity nor a NaN.
func Finite(m mat.Matrix) bool {
	sum := mat.Sum(m)
	return !math.IsNaN(sum) && !math.IsInf(sum, 0)
}

// Eigen returns the eigenvalues of a symmetric matrix, ascending, and its eigenvectors as columns.
// It reads the upper triangle. If that is not finite, every value is NaN.
func Eigen(m mat.Matrix) (values []float64, vectors *mat.Dense) {
	n, _ := m.Dims()
	symmetric := mat.NewSymDense(n, mat.DenseCopyOf(m).RawMatrix().Data)
	vectors = mat.NewDense(n, n, nil)
	var e mat.EigenSym
	if !Finite(symmetric) || !e.Factorize(symmetric, true) {
		return slices.Repeat([]float64{math.NaN()}, n), vectors
	}
	e.VectorsTo(vectors)
	return e.Values(nil), vectors
}

// MapEigenvalues returns V f(Λ) Vᵀ, given what [Eigen] returned.
func MapEigenvalues(values []float64, vectors *mat.Dense, f func(float64) float64) *mat.Dense {
	var scaled, out mat.Dense
	scaled.Apply(func(_, k int, v float64) float64 { return v * f(values[k]) }, vectors)
	out.Mul(&scaled, vectors.T())
	return &out
}

// NewtonStep returns |H|⁻¹g, which is to be subtracted from the point, given what [Eigen] returned for H.
// Each eigenvalue counts by its size, so that the step leads downhill from a saddle too, and as at least floor.
func NewtonStep(values []float64, vectors *mat.Dense, g []float64, floor float64) []float64 {
	inverse := MapEigenvalues(values, vectors, func(v float64) float64 { return 1 / max(math.Abs(v), floor) })
	var step mat.VecDense
	step.MulVec(inverse, mat.NewVecDense(len(g), g))
	return step.RawVector().Data
}
