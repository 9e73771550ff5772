package field

import "github.com/qsim-project/qsim/plugins/internal/regress"

// unshuffle removes the bias of shuffled epochs, if the residuals show them.
//
// Each row is moved to where the model alone would have taken the learner, and keeps its residual.
// The points then owe nothing to the noise of their own epoch, so least squares is fair to them.
func unshuffle(c candidate, report *regress.Report) candidate {
	d := c.data
	residuals := c.residuals()
	lag := d.EpochLag(c.noise.Standard(residuals))
	if lag == 0 || regress.Squares(residuals).Sum() < 1e-4*regress.Squares(d.Grad).Sum() { // the second is only rounding
		return c
	}
	fair := c
	for range 4 {
		foreseen, ok := d.Foreseen(lag, fair.gradients)
		if !ok {
			report.Warn("shuffled-epochs", "learner.step_size", "The noise cancels from one stretch of steps to the next, as it does in shuffled epochs. "+
				"That makes the cost look steeper than it is near its minimum. Give the learning rate, so that it can be allowed for.")
			return c
		}
		fair.data.Grad = regress.Difference(d.Grad, regress.Difference(fair.gradients(d.Theta), fair.gradients(foreseen)))
		fair.data.Theta, fair.data.Lag = foreseen, lag
		fair.model = fair.refit(fair.data, fair.noise)
	}
	report.NoteEpochs(lag)
	return fair
}
