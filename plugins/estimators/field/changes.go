package field

import (
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/change"
	"github.com/qsim-project/qsim/plugins/internal/regress"
	"gonum.org/v1/gonum/floats"
)

// changeable returns a model in which to look for a change. That is the smooth one, which can follow the
// learner into new ground. In more dimensions there is none, so the test takes the best fit's residuals.
func (c candidate) changeable(s space, report *regress.Report) *change.Model {
	d, dim := c.data, c.data.Theta.Dim
	wide := s.partial || dim > smoothDims
	shuffled := d.Lag > 0 // shuffled epochs leave some bias, which would pass for a slow change
	m := &change.Model{Residuals: d, Moving: dim, Least: 0.01, Rough: wide || shuffled}
	_, sd := regress.Moments(d.Theta)
	sd.AtLeast(sd, 1e-100)
	if wide {
		m.Basis, m.Predicted = monomials{frame{make(vec.Row, dim), sd}, allPowers(dim, 1)}, c.gradients(d.Theta)
		m.Noise = regress.EstimateNoise(d.Grad, m.Predicted, true)
	} else {
		if c.supple == nil {
			c.supple = fitSmooth(d, regress.EstimateNoise(d.Grad, c.gradients(d.Theta), false))
		}
		m.Basis, m.Predicted = c.supple.basis, c.supple.gradients(d.Theta)
		m.Noise, m.Weights = regress.EstimateNoise(d.Grad, m.Predicted, false), c.supple.solution.Weights
		// The penalty was set against the squared residuals of its own noise.
		m.Penalty = slices.Clone(c.supple.penalty)
		floats.Scale(float64(dim*d.Len())/c.supple.solution.Misses, m.Penalty)
		if dim <= 3 { // the curvatures may change too
			m.Moving = c.supple.basis.bowl.Size()
		}
	}
	m.Residuals.Grad = regress.Difference(d.Grad, m.Predicted)
	for i, size := range sd {
		axis := make(vec.Row, dim)
		axis[i] = 1
		m.Names, m.Units = append(m.Names, "change of the slope along "+report.Direction(s.lift([]vec.Row{axis})[0])), append(m.Units, 1/size)
	}
	return m
}

// quickModel is changeable for rows that have no fit yet.
func quickModel(d regress.Data, report *regress.Report) *change.Model {
	s, err := findSpace(d, report)
	if err != nil {
		return nil
	}
	return chooseQuadratic(s.project(d)).changeable(s, report)
}
