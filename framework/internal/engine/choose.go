package engine

import (
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// chooseBeta returns a β that keeps the draws inside the data. Near a minimum, cov(θ, g) is the
// data's covariance times the Hessian H, and the draws' is (βH)⁻¹. So with β twice the inverse of its
// least eigenvalue, the draws have at most half the data's variance in any direction.
func chooseBeta(theta, g vec.Block) float64 {
	dim := theta.Dim
	values := make([]float64, dim)
	for i := range values {
		values[i] = stat.Covariance(theta.Row(i), g.Row(i), nil)
	}
	if cross, eigen := mat.NewDense(min(dim, 100), min(dim, 100), nil), (mat.Eigen{}); dim <= 100 {
		cross.Apply(func(i, j int, _ float64) float64 { return stat.Covariance(theta.Row(i), g.Row(j), nil) }, cross)
		if eigen.Factorize(cross, mat.EigenNone) {
			for i, v := range eigen.Values(nil) {
				values[i] = real(v)
			}
		}
	}
	size := max(slices.Max(values), -slices.Min(values))
	if !(size > 0) {
		return 1
	}
	least := slices.Min(values)
	if least <= 0 { // the data show no minimum in some direction, which no β mends
		least = size / 10
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(2/least, 'e', 1, 64), 64)
	return rounded
}

// fitLaw returns the Gaussian law with the points' means and standard deviations.
func fitLaw(theta vec.Block) (law problem.LawSpec) {
	for i := range theta.Dim {
		mean, sd := stat.PopMeanStdDev(theta.Row(i), nil)
		law.Mean, law.SD = append(law.Mean, mean), append(law.SD, sd)
	}
	return law
}
