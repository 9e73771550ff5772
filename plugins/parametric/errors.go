package parametric

import (
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// errors returns a factor of the unknowns' covariance.
// With few rows, one of them may all but decide the fit, and then its residual is too small to show
// its noise. So each row's pull is measured by leaving that row out.
func (s *state) errors() [][]float64 {
	d := s.residuals
	if d.Len() > regress.Ways/4 || s.linear.Size() > 32 {
		return s.equations.Solve(nil).Errors(s.linear, d, d.Grad, s.noise)
	}
	var factor [][]float64
	for j := range d.Len() {
		own := regress.NewEquations(s.linear, d.Slice(j, j+1), s.noise.Slice(j, j+1))
		own.Gram.ScaleSym(-0.99, own.Gram) // not quite all, since a row may alone decide a number
		own.Gram.AddSym(own.Gram, s.equations.Gram)
		factor = append(factor, own.Solve(nil).Weights)
	}
	return regress.Compress(factor)
}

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

// instrumented moves the unknowns until the residuals are unrelated to the slopes at each row's earlier θ.
// With Z for those and X for the slopes at its own, each step is (ZᵀX)⁻¹Zᵀr. It returns nil if that does not settle.
func (m *model) instrumented(d regress.Data, from *state) (*state, [][]float64) {
	s, size := m.stateAt(d, from.linear.values, m.predict(d, from.linear.values), true), from.linear.Size()
	for range 20 {
		instrument := s.linear
		instrument.earlier = true
		both := regress.NewEquations(paired{instrument, s.linear}, s.residuals, s.noise)
		own := both.Among(regress.Where(size, func(int) bool { return true }))
		var toStep mat.Dense // from a least-squares step on Z
		if toStep.Solve(mat.DenseCopyOf(both.Gram).Slice(0, size, size, 2*size), own.Gram) != nil {
			return nil, nil
		}
		convert := func(v []float64) vec.Row { return regress.Multiply(&toStep, vec.BlockOf(size, 1, v)).Point(0) }
		solution := own.Solve(nil)
		if solution.Weights.Dot(own.Right) < 0.01 {
			factor := solution.Errors(instrument, s.residuals, s.residuals.Grad, s.noise)
			for k, row := range factor {
				factor[k] = convert(row)
			}
			s.settled = true
			return s, factor
		}
		values := convert(solution.Weights)
		values.Add(values, s.linear.values)
		predicted := m.predict(d, values)
		if predicted.NonFinite() >= 0 {
			break
		}
		s = m.stateAt(d, values, predicted, true)
	}
	return nil, nil
}
