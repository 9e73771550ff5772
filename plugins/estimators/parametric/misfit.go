package parametric

import (
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// warnOfMisfit warns if the formula fails any of its tests, and reports whether it did.
func (s *state) warnOfMisfit(report *regress.Report, check regress.Check) bool {
	if s.residuals.Lag > 0 && !check.Fails(regress.Tolerance) {
		if lasting := s.residuals.Lasting(s.predicted, s.noise); lasting.Fails(regress.Tolerance) {
			check.Tally, check.HeldOut.Systematic = lasting, result.Number(lasting.Least())
		}
	}
	var found []string
	failed := check.Fails(regress.Tolerance)
	if failed {
		found = append(found, fmt.Sprintf("The formula does not explain the gradients: beyond noise, it is off by at least %.0f%% of their size.", 100*check.Least()))
	}
	if factor, share := s.missingFactor(); factor > 0 && (!failed || share > check.Share()/2) {
		found = append(found, fmt.Sprintf("The learner's gradients are about %.2f times the formula's.", factor))
	}
	if found == nil {
		return false
	}
	otherCauses := regress.SharedNoise
	if s.residuals.SkipsSteps() {
		otherCauses += " So can shuffled epochs, in a log that skips steps: log every step, and their bias is removed."
	}
	report.Warn("misfit", "J", "%s So the formula's numbers mean little, and no point is supported. "+
		"Check that it has every term and factor of the learner's cost, with a mean where the learner has a mean, and that the learning rate is right. "+
		"If it is not linear in its unknowns, also try other first guesses. %s", strings.Join(found, " "), otherCauses)
	return true
}

// missingFactor tests the commonest slip in a formula: a wrong factor on the whole of it, such as a half.
// The check on rows held out looks for every kind of error at once, and so can miss this one in a short log.
//
// It returns the factor that the formula lacks, or 0 if none is beyond doubt and large enough to matter.
// With it comes the error that it accounts for, as a share of the gradients' mean square.
func (s *state) missingFactor() (factor, share float64) {
	biased := !s.linear.earlier && (s.residuals.Lag > 0 || s.residuals.SkipsSteps())
	if s.linear.simulating || s.linear.ScaleUnknown || biased { // such gradients are not in proportion to the formula's
		return 0, 0
	}
	wider, last := s.linear, s.linear.Size()
	wider.stretched = true
	apart := *s
	apart.residuals.Lag = 0 // a run's first epoch holds most of the evidence, and must count as more than one row
	next := apart.move(wider)
	if next == nil { // the unknowns can stretch the cost themselves
		return 0, 0
	}
	step := mat.NewVecDense(len(next.step), next.step)
	if share = mat.Inner(step, next.gram, step) / next.gram.At(last, last); !(share > regress.Tolerance*regress.Tolerance) {
		return 0, 0
	}
	se := 0.0
	for _, row := range next.errors() {
		se = math.Hypot(se, row[last])
	}
	// Each unknown takes up some of the noise that moved the learner, which biases the factor a little.
	if math.Abs(next.step[last]) > (3+math.Sqrt(float64(last)))*se {
		return 1 + next.step[last], share
	}
	return 0, 0
}
