package run

import (
	"errors"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/numeric/surface"
	"github.com/qsim-project/qsim/framework/internal/study/fit"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// mathematics is what the engine needs worked out.
type mathematics struct {
	columns map[string][]string // of the scenario's tables
}

// ChooseBeta returns a β that keeps the draws inside the data. Near a minimum, cov(θ, g) is the
// data's covariance times the Hessian H, and the draws' is (βH)⁻¹. So with β twice the inverse of its
// least eigenvalue, the draws have at most half the data's variance in any direction.
func (mathematics) ChooseBeta(theta, g vec.Block) float64 {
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

func (mathematics) DrawGibbs(cost problem.Cost, beta float64, centre []float64, seed vec.Seed) (vec.Block, error) {
	law, err := reference.Gibbs(reference.Target{Cost: cost, Beta: beta, Centre: centre, Work: 1 << 15})
	if err != nil {
		return vec.Block{}, err
	}
	return law.Draw(1<<14, seed), nil
}

func (m mathematics) CheckFit(fitted *plugin.Fit, p *problem.Problem) error {
	return fit.Check(fitted, p, m.columns)
}

func (m mathematics) FittedProblem(fitted *plugin.Fit, p *problem.Problem) (*problem.Problem, vec.Block, error) {
	if fitted.Cost == nil {
		return nil, vec.Block{}, errors.New("that has no formula, and a sampler needs one")
	}
	s, err := surface.New(fitted.Cost, p.Spec.Dim, p.Spec.Data, m.columns)
	if err != nil {
		return nil, vec.Block{}, err
	}
	return s.Problem(p.Spec)
}

func (mathematics) Settled(fitted *plugin.Fit, p *problem.Problem) bool {
	return fit.Settled(fitted, p.Spec.MDP)
}
