package parametric

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// missingFactor tests the commonest slip in a formula: a wrong factor on the whole of it, such as a half.
// The check on rows held out looks for every kind of error at once, and so can miss this one in a short log.
//
// It returns the factor that the formula lacks, or 0 if none is beyond doubt and large enough to matter.
func (s *state) missingFactor() float64 {
	biased := s.residuals.Lag > 0 && !s.linear.earlier
	if s.linear.simulating || s.linear.ScaleUnknown || biased { // such gradients are not in proportion to the formula's
		return 0
	}
	wider, last := s.linear, s.linear.Size()
	wider.stretched = true
	apart := *s
	apart.residuals.Lag = 0 // a run's first epoch holds most of the evidence, and must count as more than one row
	next := apart.move(wider)
	if next == nil { // the unknowns can stretch the cost themselves
		return 0
	}
	step := mat.NewVecDense(len(next.step), next.step)
	if share := mat.Inner(step, next.gram, step) / next.gram.At(last, last); !(share > regress.Tolerance*regress.Tolerance) {
		return 0
	}
	se := 0.0
	for _, row := range next.errors() {
		se = math.Hypot(se, row[last])
	}
	// Each unknown takes up some of the noise that moved the learner, which biases the factor a little.
	if math.Abs(next.step[last]) > (3+math.Sqrt(float64(last)))*se {
		return 1 + next.step[last]
	}
	return 0
}
