package infer

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// findJump looks for a change that a model's own error cannot mimic: one at which the residuals leap.
//
// The mean score over some steps is set against that over as many before. The same is done one window earlier and
// one later, as placebos. An error of the model varies smoothly, so it shows as much in those.
func (m *Model) findJump() (found result.Change, ok bool) {
	t := m.timeline()
	n := len(t.steps)
	moving := t.x.Rows(0, t.moving)
	whiten, _ := Whitening(moving, alike, make([]float64, t.moving))
	moving = linalg.Multiply(whiten, moving)
	sums := vec.NewBlock(t.moving*t.y.Dim, n+1) // of the scores before each row
	for k := range sums.Dim {
		term, residual, sum := moving.Row(k%t.moving), t.y.Row(k/t.moving), sums.Row(k)
		for j := range n {
			sum[1+j] = term[j*t.width:][:t.width].Dot(residual[j*t.width:])
		}
		floats.CumSum(sum, sum)
	}
	variance, freedom := Squares(t.y).Sum()/float64(t.y.Dim*n), float64(sums.Dim)
	leap := func(step, window int) float64 {
		lo, middle, hi := t.rowAt(step-window), t.rowAt(step), t.rowAt(step+window)
		before, after, squares := float64(middle-lo), float64(hi-middle), 0.0
		for k := range sums.Dim {
			sum := sums.Row(k)
			gap := (sum[hi]-sum[middle])/after - (sum[middle]-sum[lo])/before
			squares += gap * gap
		}
		return squares / (1/before + 1/after) / variance // NaN if a window is empty
	}
	best, shortest := 0.0, m.usualSpacing()
	if m.Shuffled() { // the filter makes any error grow through each epoch
		shortest = m.Reading.Epochs.Steps()
	}
	for window := shortest; 4*window <= t.steps[n-1]-t.steps[0]; window *= 2 {
		for row := t.rowAt(t.steps[min(n-1, fewestSince-1)] + 1); row <= n-fewestSince; row = t.rowAt(t.steps[row] + 1) {
			step := t.steps[row]
			own := leap(step, window)
			if !(own > best) || step-2*window < t.steps[0] {
				continue
			}
			placebo := math.Max(leap(step-window, window), leap(step+window, window))
			if statistic := own / max(1, placebo/freedom); statistic > best {
				best, found = statistic, result.Change{Step: step, Low: step - window + 1, High: step + window - 1}
			}
		}
	}
	if likeliest := m.likeliestChange(); found.Low <= likeliest.Step && likeliest.Step <= found.High {
		found = likeliest // which is placed by all the rows
	}
	// The score test allows for noise that is larger around that step, and for what the model can mimic.
	return found, beyondChance(best, freedom, n) && m.letMove(m.suddenProfile(found.Step)).P < FalseAlarms/100
}
