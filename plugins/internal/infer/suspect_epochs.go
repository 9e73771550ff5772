package infer

import (
	"github.com/qsim-project/qsim/framework/result"
)

// cancelling is the noise of the last dozen steps. In shuffled epochs that the filter has missed, each step takes some of it back.
func cancelling() Suspect {
	return Suspect{
		Terms: func(m *Model) Terms { return tied(m.recent(m.Residuals(), 1, 12)) },
		Blame: func(_ *Model, t Trial) result.Warning {
			if t.Weights[0] > 0 {
				return result.Warning{}
			}
			return result.Warning{Code: "shuffled-epochs", Key: "learner.epoch_length",
				Text: "The noise cancels from one stretch of steps to the next, as it does in shuffled epochs, and the log does not show where those begin. " +
					"Log every step, counted from each run's start, and set learner.epoch_length. Or draw the batches with replacement."}
		},
	}
}
