package parametric

import (
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// paired is two bases side by side.
type paired struct{ instrument, slopes tangent }

func (p paired) Size() int { return 2 * p.slopes.Size() }

func (p paired) Slopes(d regress.Data, visit func(int, []int, vec.Block)) {
	size, dim := p.slopes.Size(), d.Theta.Dim
	all := vec.NewBlock(2*size*dim, d.Len())
	for half, t := range []tangent{p.instrument, p.slopes} {
		t.Slopes(d, func(i int, _ []int, slopes vec.Block) { all.Rows((2*i+half)*size, (2*i+half+1)*size).Copy(slopes) })
	}
	every := regress.Where(2*size, func(int) bool { return true })
	for i := range dim {
		visit(i, every, all.Rows(2*i*size, 2*(i+1)*size))
	}
}

// A move is one step of the unknowns, with a factor of its covariance.
type move struct {
	step   vec.Row
	errors func() [][]float64
	gain   float64       // its squared length, in standard errors
	gram   *mat.SymDense // the products of the slopes at each row's own θ
}

// move returns the step that leaves the residuals unrelated to some slopes, Z. With X for those at each
// row's own θ, that is (ZᵀX)⁻¹Zᵀr, which is least squares if Z is X. It returns nil if there is no such step.
func (s *state) move(z tangent) *move {
	size, x := z.Size(), z
	x.earlier = false
	both := regress.NewEquations(paired{z, x}, s.residuals, s.noise)
	own := both.Among(regress.Where(size, func(int) bool { return true }))
	var toStep mat.Dense // from a least-squares step on Z
	if toStep.Solve(mat.DenseCopyOf(both.Gram).Slice(0, size, size, 2*size), own.Gram) != nil {
		return nil
	}
	convert := func(v []float64) vec.Row { return regress.Multiply(&toStep, vec.BlockOf(size, 1, v)).Point(0) }
	solution := own.Solve(nil)
	errors := func() [][]float64 {
		factor := solution.Errors(z, s.residuals, s.residuals.Grad, s.noise)
		for k, row := range factor {
			factor[k] = convert(row)
		}
		return factor
	}
	return &move{convert(solution.Weights), errors, solution.Weights.Dot(own.Right), both.Gram.SliceSym(size, 2*size).(*mat.SymDense)}
}
