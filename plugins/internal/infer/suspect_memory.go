package infer

import (
	"fmt"

	"github.com/qsim-project/qsim/framework/result"
)

// memory is the gradient before. Momentum that was not undone leaves some of it in each one.
func memory() Suspect {
	return Suspect{
		Terms: func(m *Model) Terms { return tied(m.lagged(m.Grad, 1)) },
		Blame: func(m *Model, t Trial) result.Warning {
			if t.Weights[0] < 0 || !m.Reading.Averaged {
				return result.Warning{}
			}
			return result.Warning{Code: "optimiser-memory", Key: "learner.momentum", Text: fmt.Sprintf(
				"Each step keeps %.2f of the one before, beyond any momentum that is declared. Set learner.momentum, or log the gradients.", t.Weights[0])}
		},
	}
}

// Memory returns the share of the gradient before that each one keeps, or 0 if the rows show none.
//
// A model's own error lasts from row to row too, but for longer. So the gradients before that one are let in
// as well, and what each of them keeps is taken off. Along a path with no noise, even that cannot tell the two
// apart. There, the share counts only if no smooth cost comes near the gradients without it.
func (m *Model) Memory() float64 {
	const (
		others = 4
		least  = 0.2 // a smaller share is left to the estimators' suspects, which widen the errors
	)
	t := m.LetIn(tied(m.lagged(m.Grad, 1), m.recent(m.Grad, 2, 1+others)))
	alone := m.LetIn(memory().Terms(m))
	own := t.Weights[0] - max(0, t.Weights[1])/others
	noiseless := m.dependence(alone.residuals) > smoothFrom
	if alone.P < FalseAlarms/10 && own*own > least*least && alone.Share > Tolerance/3 && (!noiseless || alone.Share > Tolerance) {
		return alone.Weights[0]
	}
	return 0
}

// ForgetsAtOnce reports whether, given the gradient before, no earlier one says more.
func (m *Model) ForgetsAtOnce() bool {
	alone, both := m.LetIn(memory().Terms(m)), m.LetIn(tied(m.lagged(m.Grad, 1), m.lagged(m.Grad, 2)))
	return (both.Gain-alone.Gain)*both.Statistic/both.Gain < Clearly*Clearly
}
