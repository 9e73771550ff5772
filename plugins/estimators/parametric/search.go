package parametric

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

const mostSteps = 100

// A state is where the search for the unknowns stands.
type state struct {
	linear    tangent
	predicted vec.Block
	residuals infer.Data // the rows, with their residuals for gradients
	noise     infer.Noise
	equations infer.Equations // for the next step
	settled   bool
}

// searchWidely searches from the first guesses. Unknown scales give the search false valleys, so
// with them it also begins from larger and smaller guesses, and takes the best.
func (m *model) searchWidely(d infer.Data) (*state, error) {
	best, err := m.search(d, m.guess)
	for _, factor := range []float64{10, 0.1} {
		if err != nil || !m.ScaleUnknown {
			break
		}
		guess := make(vec.Row, len(m.guess))
		guess.Affine(factor, m.guess, 0)
		if s, err := m.search(d, guess); err == nil && infer.Squares(s.residuals.Grad).Sum() < 0.9999*infer.Squares(best.residuals.Grad).Sum() {
			best = s
		}
	}
	return best, err
}

// search finds the unknowns by the method of Levenberg and Marquardt. Each step solves the least
// squares of the form made linear, with a penalty that grows while the step makes things worse.
// After each step, the noise is estimated again.
func (m *model) search(d infer.Data, guess vec.Row) (*state, error) {
	predicted := m.predict(d, guess)
	if j := predicted.NonFinite(); j >= 0 {
		return nil, plugin.Invalid("unknown", "with these first guesses, J has no finite gradient at step %d of run %d, where x = %.4g",
			d.Step[j], d.Run[j], d.Theta.Point(j)[:min(d.Theta.Dim, 5)])
	}
	s := m.stateAt(d, guess, predicted, false)
	if !s.hasSlopes() {
		return nil, plugin.Invalid("unknown", "at these first guesses, J's gradient has no finite derivative by the unknowns, as sqrt(k) has none at 0; try others")
	}
	damping := 0.0
	for step := range mostSteps {
		// A full step lowers the squared residuals by its own squared length in standard errors.
		full := s.equations.Solve(nil)
		if gain := full.Weights.Dot(s.equations.Right); step > 0 && (gain < 0.003 || m.simulating && gain < 0.05) {
			s.settled = true
			break
		}
		penalty := make([]float64, len(guess))
		for k := range penalty {
			penalty[k] = damping * s.equations.Gram.At(k, k)
		}
		values := s.equations.Solve(penalty).Weights
		values.Add(values, s.linear.values)
		predicted := m.predict(d, values)
		switch misses := infer.Squares(s.noise.Standard(linalg.Difference(d.Grad, m.scaled(d, predicted)))).Sum(); {
		case misses <= s.equations.Total*(1+1e-12):
			s = m.stateAt(d, values, predicted, true)
			damping /= 10
		case damping > 1e6: // no step helps, so this is the least
			s.settled = s.hasSlopes()
			return s, nil
		default:
			damping = max(10*damping, 1e-4)
		}
	}
	return s, nil
}

// hasSlopes reports whether the derivatives by the unknowns are finite.
func (s *state) hasSlopes() bool { return result.Number(s.equations.Right.Sum()).Known() }

// scaled returns some predictions in the units of the rows' g.
func (m *model) scaled(d infer.Data, predicted vec.Block) vec.Block {
	if !m.ScaleUnknown {
		return predicted
	}
	return fitScales(d, predicted).apply(predicted, d.Run)
}

// stateAt takes the predictions for some values. Unless those are near the best, their residuals say little of the noise.
func (m *model) stateAt(d infer.Data, values vec.Row, predicted vec.Block, near bool) *state {
	s := &state{linear: tangent{model: m, values: values, widths: m.widths(d, values)}, predicted: m.scaled(d, predicted), residuals: d}
	if m.ScaleUnknown {
		s.linear.scales = fitScales(d, predicted)
		s.linear.scales.findMimics(s.linear, d, predicted)
	}
	if near && !m.ScaleUnknown { // the factors were fitted with every number counting alike
		s.noise = infer.EstimateNoise(d, s.predicted, true)
	} else {
		s.noise = infer.EstimateNoise(d, vec.NewBlock(d.Grad.Dim, d.Len()), false)
	}
	s.residuals.Grad = linalg.Difference(d.Grad, s.predicted)
	s.equations = infer.NewEquations(s.linear, s.residuals, s.noise)
	return s
}

// refit returns the predictions of a fit to some of the rows. That lies near the whole fit, so one step finds it.
func (s *state) refit(rows []int) vec.Block {
	step := infer.NewEquations(s.linear, s.residuals.Pick(rows), s.noise.Pick(rows)).Solve(nil).Weights
	g := infer.Predict(s.linear, step, s.residuals)
	for i := range g.Dim {
		g.Row(i).Add(g.Row(i), s.predicted.Row(i))
	}
	return g
}
