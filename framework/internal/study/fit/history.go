package fit

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/qsim-project/qsim/framework/internal/numeric/surface"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"gonum.org/v1/gonum/floats"
)

func checkHistory(h *plugin.History, p *problem.Problem, columns map[string][]string) error {
	if h == nil {
		return nil
	} else if len(h.Changes) == 0 || len(h.Earlier) != len(h.Changes) {
		return errors.New("its history must have some changes, and one earlier stretch for each")
	}
	for _, c := range h.Curves {
		if len(c.Values) != len(c.Steps) || len(c.Errors) != len(c.Steps) {
			return fmt.Errorf("its curve %s must have a value and an error for each step", c.Name)
		}
	}
	for _, segment := range h.Earlier {
		if segment.Cost != nil {
			if _, err := surface.New(segment.Cost, p.Spec.Dim, p.Spec.Data, columns); err != nil {
				return err
			}
		}
	}
	return nil
}

// recount adds the changes of the cost, and what it was on each stretch.
func recount(ctx context.Context, in *study.Input, found *study.Findings) error {
	h, e := in.Fit.History, found.Estimator
	e.Changes = h.Changes
	for _, earlier := range h.Earlier {
		segment := result.Segment{From: earlier.From, To: earlier.To, Params: map[string]result.Param{}, Minima: []result.FittedMinimum{}}
		if earlier.Cost != nil {
			s, err := surface.New(earlier.Cost, in.Record.Dim, in.Scenario.Problem.Spec.Data, in.Scenario.Columns())
			if err != nil {
				return err
			}
			segment.Params, segment.Minima = params(earlier.Cost, s), minima(Search(ctx, earlier.Cost, s))
		}
		e.Segments = append(e.Segments, segment)
	}
	e.Segments = append(e.Segments, result.Segment{From: h.Changes[len(h.Changes)-1].Step, To: h.Until, Params: e.Params, Minima: e.Minima})
	for k, c := range h.Curves {
		found.Draw([]string{"answer", "evidence"}[min(k, 1)], drawCurve(k, c, h.Changes))
	}
	return nil
}

func drawCurve(k int, c plugin.Curve, changes []result.Change) result.Figure {
	points := result.Series{Label: "fitted on each stretch", Style: "marks", Colour: 2, X: c.Steps}
	for j, v := range c.Values {
		margin := 1.96 * c.Errors[j]
		points.Y, points.Low, points.High = append(points.Y, float64(v)), append(points.Low, float64(v-margin)), append(points.High, float64(v+margin))
	}
	lines := result.Series{Label: "a change", Style: "dashed"}
	for _, change := range changes {
		if at := float64(change.Step); change.Gradual {
			points.Style = "line"
		} else {
			lines.X, lines.Y = append(lines.X, at, at, math.NaN()), append(lines.Y, floats.Min(points.Low), floats.Max(points.High), math.NaN())
		}
	}
	return result.Figure{
		Name: fmt.Sprint("change-", k), Title: "How the cost changed", X: result.Axis{Label: "the learner's step"}, Y: result.Axis{Label: c.Name},
		Caption: "Each value is fitted to one stretch of steps, and has its 95% interval.", Series: []result.Series{points, lines},
	}
}
