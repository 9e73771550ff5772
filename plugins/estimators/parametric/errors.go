package parametric

import "github.com/qsim-project/qsim/plugins/internal/infer"

// errors returns a factor of the unknowns' covariance.
// With few rows, one of them may all but decide the fit, and then its residual is too small to show
// its noise. So each row's pull is measured by leaving that row out.
func (s *state) errors() [][]float64 {
	d := s.residuals
	if d.Len() > infer.Ways || s.linear.Size() > 32 || d.Shuffled() {
		return s.equations.Solve(nil).Errors(s.linear, d, d.Grad, s.noise)
	}
	var factor [][]float64
	for j := range d.Len() {
		own := infer.NewEquations(s.linear, d.Slice(j, j+1), s.noise.Slice(j, j+1))
		own.Gram.ScaleSym(-0.99, own.Gram) // not quite all, since a row may alone decide a number
		own.Gram.AddSym(own.Gram, s.equations.Gram)
		factor = append(factor, own.Solve(nil).Weights)
	}
	return infer.Compress(factor)
}
