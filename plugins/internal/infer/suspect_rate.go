package infer

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// hiddenRate is a factor on the gradients that changes with the step, smoothly or at once.
// A learning rate that changes unseen puts one on those that are read off the steps.
func hiddenRate() Suspect {
	return Suspect{
		Terms: func(m *Model) Terms {
			return m.factors(func(profile vec.Row) float64 { return profile.Sum() / float64(len(profile)) })
		},
		// If it is the rate, then the declared one is likely to be that of the first rows.
		moves: func(m *Model, t Trial) []*mat.Dense {
			if !m.Reading.Averaged || t.Share < Tolerance || !m.Noiseless() && !m.noiseChanges(m.likeliestChange().Step) {
				return nil
			}
			return []*mat.Dense{m.LetIn(m.factors(func(profile vec.Row) float64 { return profile[0] })).Shift}
		},
		Blame: func(m *Model, _ Trial) result.Warning {
			step := m.likeliestChange().Step
			if !m.Reading.Averaged || !m.noiseChanges(step) {
				return result.Warning{}
			}
			return result.Warning{Code: "rate-change", Key: "learner.step_size", Text: fmt.Sprintf(
				"The steps and their noise change size together, most clearly at step %d. That is how a change of learning rate looks, "+
					"and it is no change of cost. Log the rate, and give its column as learner.step_size.", step)}
		},
	}
}

// factors returns the model's gradients times each profile, less its origin. The answer moves to that of the rows at the origin.
func (m *Model) factors(origin func(profile vec.Row) float64) (terms Terms) {
	for _, profile := range append(m.slowProfiles(2), m.suddenProfile(m.likeliestChange().Step)) {
		profile.Affine(1, profile, -origin(profile))
		terms.Tied = append(terms.Tied, linalg.Scaled(m.Predicted, profile))
	}
	return terms
}

// noiseChanges reports whether the noise has another size than the gradients explain: from some step on, or towards the end.
func (m *Model) noiseChanges(step int) bool {
	const least = 1.3 // as a factor
	// The residuals of a model that is off change little from row to row, so their differences show the noise.
	squares := Squares(linalg.Difference(m.residuals, m.residuals.Pick(m.earlier(1))))
	differ := func(middle, window int) bool {
		side := func(from, to int) (mean, count float64) {
			own := vec.Row(pick(squares, Where(m.Len(), func(j int) bool { return m.follows(j) && from <= m.Step[j] && m.Step[j] < to })))
			return own.Sum() / float64(len(own)), float64(len(own))
		}
		before, n := side(middle-window, middle)
		after, k := side(middle, middle+window)
		return math.Abs(math.Log(after/before))/2 > max(math.Log(least), Clearly*math.Sqrt(1/n+1/k))
	}
	last := slices.Max(m.Step)
	quarter := (last - slices.Min(m.Step)) / 4
	return differ(step, quarter/2) || differ(last-quarter, quarter)
}

// onlyRate returns the warning for a change of learning rate, if that explains the rows as well as a change of cost does.
func (m *Model) onlyRate() (w result.Warning) {
	const least = 2 * Tolerance
	if !m.Reading.Averaged {
		return w
	}
	s := hiddenRate()
	t := m.LetIn(s.Terms(m))
	if !(t.P < FalseAlarms/10 && t.Share > least) {
		return w
	}
	profiles := append(m.slowProfiles(2), m.suddenProfile(m.likeliestChange().Step))
	decay := m.LetIn(tied(linalg.Scaled(m.Theta, profiles[2]))) // which the moving weights may not span
	if t.Share < mostOf*max(m.letMove(profiles...).Share, decay.Share) {
		return w
	}
	return s.Blame(m, t)
}
