package fit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
)

// Params is the study of a fit with no formula.
type Params struct{}

func (Params) Applies(in *study.Input) bool { return in.Fit != nil && in.Fit.Params != nil }

func (Params) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	fitted := in.Fit.Params
	found.Estimator = &result.Estimator{
		Params: fitted.Params, Answer: fitted.Answer, Tests: fitted.Tests, Note: in.Fit.Note,
		Changes: fitted.Changes, Minima: []result.FittedMinimum{},
	}
	for _, segment := range fitted.Segments {
		segment.Minima = []result.FittedMinimum{}
		found.Estimator.Segments = append(found.Estimator.Segments, segment)
	}
	for k, c := range fitted.Curves {
		if c.Varies {
			found.Draw("answer", drawParam(k, c))
		} else {
			found.Draw("evidence", drawParam(k, c))
		}
	}
	if fitted.Landings != nil {
		found.Draw("answer", drawMoves(fitted.Landings))
		found.Draw("evidence", drawLandings(fitted.Landings))
	}
	if fitted.Unexplained != nil {
		found.Draw("answer", drawShares(fitted.Unexplained))
	}
	return found, nil
}

func checkParams(f *plugin.FittedParams) error {
	if f.Answer == "" || f.Params == nil {
		return errors.New(`its "params" must have "params" and an "answer"`)
	}
	for _, s := range append(slices.Clone(f.Segments), result.Segment{Params: f.Params}) {
		for name, p := range s.Params {
			if len(p.Value) != len(p.SE) {
				return fmt.Errorf("its param %s must have an error for each value", name)
			}
		}
	}
	for _, c := range f.Curves {
		n := len(c.Steps)
		if n == 0 || len(c.Values) != n || len(c.Errors) != n || len(c.Expected) != 0 && len(c.Expected) != n {
			return fmt.Errorf("its curve %s must have a value and an error for each step", c.Name)
		}
	}
	if s := f.Unexplained; s != nil {
		ragged := func(row []result.Number) bool { return len(row) != len(s.Steps) }
		if len(s.Parts)*len(s.Steps) == 0 || len(s.Percent) != len(s.Parts) || slices.ContainsFunc(s.Percent, ragged) {
			return errors.New("what it leaves unexplained must have a number for each part and step")
		}
	}
	return checkLandings(f.Landings)
}

func drawParam(k int, c plugin.ParamCurve) result.Figure {
	found := result.Series{Label: "found", Style: "marks", Colour: 2, X: c.Steps}
	if c.Varies {
		found.Style = "line"
	}
	for j, v := range c.Values {
		margin := 1.96 * c.Errors[j]
		found.Y = append(found.Y, float64(v))
		found.Low = append(found.Low, float64(v-margin))
		found.High = append(found.High, float64(v+margin))
	}
	// With 0 in view, rounding does not look like a change.
	ends := []float64{c.Steps[0], c.Steps[len(c.Steps)-1]}
	series := []result.Series{found, {Style: "line", X: ends, Y: []float64{0, 0}}}
	if len(c.Expected) > 0 {
		expected := result.Series{Label: "expected", Style: "dashed", X: c.Steps}
		for _, v := range c.Expected {
			expected.Y = append(expected.Y, float64(v))
		}
		series = append(series, expected)
	}
	return result.Figure{
		Name: fmt.Sprint("param-", k), Title: c.Name + ", step by step", Series: series,
		X: result.Axis{Label: "the learner's step"}, Y: result.Axis{Label: c.Name},
		Caption: "Each value is fitted to one step, and has its 95% interval.",
	}
}

func drawShares(s *plugin.Shares) result.Figure {
	f := result.Figure{
		Name: "unexplained", Title: "What is unexplained", Caption: s.Caption,
		X: result.Axis{Label: "from the step"}, Y: result.Axis{Label: "part"},
		Grid: result.Grid{Names: []string{"percent"}, Values: [][]float64{nil}, Signed: true},
	}
	for j, step := range s.Steps {
		f.X.Ticks = append(f.X.Ticks, strconv.Itoa(step))
		f.Grid.X = append(f.Grid.X, float64(j))
	}
	for i, part := range slices.Backward(s.Parts) { // the first is at the top
		f.Y.Ticks = append(f.Y.Ticks, part)
		f.Grid.Y = append(f.Grid.Y, float64(len(f.Grid.Y)))
		for _, v := range s.Percent[i] {
			f.Grid.Values[0] = append(f.Grid.Values[0], float64(v))
		}
	}
	return f
}
