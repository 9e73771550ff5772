package parametric

import (
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/plugins/internal/change"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// changeable returns a model in which to look for a change of the first 64 numbers.
// It returns nil if the bias of shuffled epochs is still there.
func (s *state) changeable() *change.Model {
	if s.residuals.Lag > 0 && !s.linear.earlier {
		return nil
	}
	moving := min(64, s.linear.Size())
	m := &change.Model{
		Residuals: s.residuals, Predicted: s.predicted, Noise: s.noise, Basis: s.linear, Moving: moving, Least: 0.001,
		Units: slices.Repeat([]float64{1}, moving), Values: s.linear.values,
	}
	for _, u := range s.linear.unknowns {
		for k := range u.Size() {
			if m.Names = append(m.Names, u.Name); len(u.Shape) > 0 {
				m.Names[len(m.Names)-1] += fmt.Sprintf("[%d]", k)
			}
		}
	}
	m.Names = m.Names[:moving]
	return m
}

// quickModel is changeable for rows that have no fit yet.
func (m *model) quickModel(d regress.Data) *change.Model {
	s, err := m.searchWidely(d)
	if err != nil {
		return nil
	}
	return m.unshuffled(d, s).changeable()
}
