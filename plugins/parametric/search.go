package parametric

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

const mostSteps = 100

// A state is where the search for the unknowns stands.
type state struct {
	linear    tangent
	predicted vec.Block
	residuals regress.Data // the rows, with their residuals for gradients
	noise     regress.Noise
	equations regress.Equations // for the next step
	settled   bool
}

// search finds the unknowns by the method of Levenberg and Marquardt. Each step solves the least
// squares of the form made linear, with a penalty that grows while the step makes things worse.
// After each step, the noise is estimated again.
func (f *form) search(d regress.Data) (*state, error) {
	predicted := f.gradients(d.Theta, f.guess)
	if j := predicted.NonFinite(); j >= 0 {
		return nil, plugin.Invalid("unknown", "with these first guesses, J has no finite gradient at step %d of run %d, where x = %.4g",
			d.Step[j], d.Run[j], d.Theta.Point(j)[:min(d.Theta.Dim, 5)])
	}
	// The first guesses may be far off, so their residuals say little of the noise.
	s := f.stateAt(d, f.guess, predicted, regress.EstimateNoise(d.Grad, vec.NewBlock(d.Grad.Dim, d.Len()), false))
	if slopes := s.equations.Right.Sum(); slopes-slopes != 0 {
		return nil, plugin.Invalid("unknown", "at these first guesses, J's gradient has no finite derivative by the unknowns, as sqrt(k) has none at 0; try others")
	}
	damping := 0.0
	for step := range mostSteps {
		// A full step lowers the squared residuals by its own squared length in standard errors.
		full := s.equations.Solve(nil)
		if gain := full.Weights.Dot(s.equations.Right); step > 0 && gain < 0.003 {
			s.settled = true
			break
		}
		penalty := make([]float64, len(f.guess))
		for k := range penalty {
			penalty[k] = damping * s.equations.Gram.At(k, k)
		}
		values := s.equations.Solve(penalty).Weights
		values.Add(values, s.linear.values)
		predicted := f.gradients(d.Theta, values)
		switch misses := regress.Squares(s.noise.Standard(regress.Difference(d.Grad, predicted))).Sum(); {
		case misses <= s.equations.Total*(1+1e-12):
			s = f.stateAt(d, values, predicted, regress.EstimateNoise(d.Grad, predicted, true))
			damping /= 10
		case damping > 1e6: // no step helps, so this is the least
			s.settled = true
			return s, nil
		default:
			damping = max(10*damping, 1e-4)
		}
	}
	return s, nil
}

func (f *form) stateAt(d regress.Data, values vec.Row, predicted vec.Block, noise regress.Noise) *state {
	s := &state{linear: tangent{f, values}, predicted: predicted, residuals: d, noise: noise}
	s.residuals.Grad = regress.Difference(d.Grad, predicted)
	s.equations = regress.NewEquations(s.linear, s.residuals, noise)
	return s
}

// refit returns the predictions of a fit to some of the rows. That lies near the whole fit, so one step finds it.
func (s *state) refit(rows []int) vec.Block {
	step := regress.NewEquations(s.linear, s.residuals.Pick(rows), s.noise.Pick(rows)).Solve(nil).Weights
	g := regress.Predict(s.linear, step, s.residuals.Theta)
	for i := range g.Dim {
		g.Row(i).Add(g.Row(i), s.predicted.Row(i))
	}
	return g
}
