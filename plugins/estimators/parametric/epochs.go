package parametric

import "github.com/qsim-project/qsim/plugins/internal/regress"

// unshuffled removes the bias of shuffled epochs from a fit, if its residuals show them. Its rows then have a Lag.
// If the bias could be removed, its slopes are those at each row's earlier θ.
//
// The bias looks like an error of the formula, or like a change of cost as the learner comes to rest. So this comes before any check.
func (m *model) unshuffled(d regress.Data, s *state) *state {
	lag := d.EpochLag(s.noise.Standard(s.residuals.Grad), float64(len(s.linear.values)))
	if lag == 0 {
		return s
	}
	d = d.WithEarlier(lag)
	if fair := m.instrumented(d, s); fair != nil {
		return fair
	}
	s.residuals.Earlier, s.residuals.Lag = d.Earlier, lag
	return s
}

// instrumented moves the unknowns until the residuals are unrelated to the slopes at each row's earlier θ.
// It returns nil if that does not settle.
func (m *model) instrumented(d regress.Data, from *state) *state {
	s := m.stateAt(d, from.linear.values, m.predict(d, from.linear.values), true)
	for range 20 {
		s.linear.earlier = true
		next := s.move(s.linear)
		if next == nil {
			break
		}
		if next.gain < 0.01 {
			s.instrumentedErrors, s.settled = next.errors(), from.settled
			return s
		}
		values := next.step
		values.Add(values, s.linear.values)
		predicted := m.predict(d, values)
		if predicted.NonFinite() >= 0 {
			break
		}
		s = m.stateAt(d, values, predicted, true)
	}
	return nil
}
