package infer

import (
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// Pilot returns a quick free fit to some of the rows, or nil if they are too few.
// A learner tests its reading of a log against that, before any estimator sees it.
func Pilot(d Data) *Model {
	const mostRows = 4000
	if d.Len() < fewestRows {
		return nil
	}
	unheard := &Report{sample: &Sample{coordinates: make([]string, d.Theta.Dim)}}
	d = unheard.dropWild(d)
	if d = d.Pick(d.Some(mostRows)); d.Len() < 2*fewestSince+4*d.Theta.Dim {
		return nil
	}
	frame := NewFrame(d)
	frame.Centre, _ = Moments(d.Theta.Pick(d.Ends()))
	frame.Scale = max(frame.Distances(d.Theta).Max()/3, 1e-100)
	return FitFree(d, EstimateNoise(d, FitAffine(d)(d.Theta), true), frame).Model()
}

// Prefers reports whether another reading of the same steps fits better.
// The difference between the two is a suspect, whose weight is 1 if the other is right, and 0 if the model's own is.
func (m *Model) Prefers(other Data) bool {
	rows := map[[2]int]int{}
	for j, run := range other.Run {
		rows[[2]int{run, other.Step[j]}] = j
	}
	difference, residuals := vec.NewBlock(m.Grad.Dim, m.Len()), m.Residuals()
	for j, run := range m.Run {
		if k, found := rows[[2]int{run, m.Step[j]}]; found {
			// Another rate scales the row's own noise too. That part is taken off, since it was not known before the step.
			ratio := m.Rate[j] / other.Rate[k]
			for i := range difference.Dim {
				difference.Row(i)[j] = (m.Grad.Row(i)[j] - other.Grad.Row(i)[k] - (1-ratio)*residuals.Row(i)[j]) / ratio
			}
		}
	}
	if slices.Max(Squares(difference)) == 0 {
		return false
	}
	t := m.LetIn(tied(difference))
	return t.P < FalseAlarms/10 && t.Weights[0] > 0.5 && t.Weights[0] < 1.5
}
