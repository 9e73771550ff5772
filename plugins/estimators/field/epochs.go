package field

import (
	"slices"

	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// unshuffle removes the bias of shuffled epochs, if the residuals show them.
//
// Each row is moved to where a model alone would have taken the learner, and keeps its residual.
// The points then owe nothing to the noise of their own epoch, so least squares is fair to them.
//
// The bias looks like a narrow dip at the minimum, or like a change of cost as the learner comes to rest.
// So this comes before any check, and the rows are moved by a quadratic, which cannot follow such a dip,
// unless the result then fits far worse. It reports whether the rows are now free of the bias.
func unshuffle(c candidate, family string, report *regress.Report) (candidate, bool) {
	d := c.data
	residuals := c.residuals()
	lag := d.EpochLag(c.noise.Standard(residuals), c.freedom())
	if lag == 0 || regress.Squares(residuals).Sum() < 1e-4*regress.Squares(d.Grad).Sum() { // the second is only rounding
		return c, true
	}
	allowed := 2 * lastingMisses(d, c.model, lag)
	for _, guide := range []model{chooseQuadratic(d).model, c.model} {
		fair, ok := d, true
		for round := 0; round < 4 && ok; round++ {
			if round > 0 {
				guide = guide.refit(fair, c.noise)
			}
			fair.Theta, ok = d.Foreseen(lag, guide.gradients)
			fair.Grad = regress.Difference(d.Grad, regress.Difference(guide.gradients(d.Theta), guide.gradients(fair.Theta)))
		}
		if fair.Lag = lag; !ok {
			continue
		}
		best := choose(fair, family)
		if _, was := c.model.(*smooth); was && best.name() == "polynomial" {
			best.model = best.supple // the moved rows lie on thin paths, beside which a polynomial's chance terms go far wrong
		}
		if !(lastingMisses(d, best.model, lag) < allowed) {
			continue
		}
		if len(best.undetermined) > len(c.undetermined) { // only the noise showed some direction, and without it no minimum can be placed
			break
		}
		report.NoteEpochs(lag)
		report.Note("The curvatures at a minimum may still be off by more than their errors.")
		return best, true
	}
	report.Warn("shuffled-epochs", "", "The noise cancels from one stretch of steps to the next, as it does in shuffled epochs. "+
		"That makes the cost look steeper than it is near its minimum, and this log does not show by how much. "+
		"Draw each minibatch with replacement, or give the cost's formula (--cost, for the estimator parametric).")
	return c, false
}

// lastingMisses adds up a model's residuals over each stretch of some rows, and returns the sum of their squares.
// The noise of an epoch cancels in that, and a fault of the model does not.
func lastingMisses(d regress.Data, m model, length int) (total float64) {
	residuals := regress.Difference(d.Grad, m.gradients(d.Theta))
	for i := range residuals.Dim {
		for stretch := range slices.Chunk(residuals.Row(i), length) {
			total += stretch.Sum() * stretch.Sum()
		}
	}
	return total
}
