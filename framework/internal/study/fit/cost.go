// Package fit asks what an estimator's fit says: where the cost has its minima, how it looks, and,
// where the truth is known, how far off it is.
package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/surface"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Check refuses a fit that cannot be evaluated on a problem. The columns are the order of each table's.
func Check(fit *plugin.Fit, p *problem.Problem, columns map[string][]string) error {
	switch {
	case fit.Groups != nil:
		for _, group := range fit.Groups {
			if group.Cost == nil {
				continue
			} else if err := Check(&group.Fit, p, columns); err != nil {
				return fmt.Errorf("the group %q: %w", group.Name, err)
			}
		}
		return nil
	case fit.Params != nil && fit.Cost == nil && fit.MDP == nil:
		return checkParams(fit.Params)
	case fit.Params != nil || (fit.Cost == nil) == (fit.MDP == nil):
		return errors.New(`it must have either a "cost" or an "mdp", or else "params"`)
	case fit.HeldOut != nil && len(fit.HeldOut.Predicted) != len(fit.HeldOut.Observed):
		return errors.New("its held-out figures must pair each predicted number with an observed one")
	case fit.Cost != nil:
		_, err := surface.New(fit.Cost, p.Spec.Dim, p.Spec.Data, columns)
		return cmp.Or(err, checkHistory(fit.History, p, columns))
	}
	return checkMDP(fit.MDP, p.Spec.MDP)
}

// Cost is the study of a fitted formula.
type Cost struct{}

func (Cost) Applies(in *study.Input) bool { return in.Fit != nil && in.Fit.Cost != nil }

func (Cost) Run(ctx context.Context, in *study.Input) (found study.Findings, _ error) {
	fitted := in.Fit.Cost
	s, err := surface.New(fitted, in.Record.Dim, in.Scenario.Problem.Spec.Data, in.Scenario.Columns())
	if err != nil {
		return found, err
	}
	paths, err := record.ReadPaths(in.Folder, in.Record.Dim)
	if err != nil {
		return found, err
	}
	e := &result.Estimator{Formula: s.Text(), Params: params(fitted, s)}
	e.Note = strings.TrimSpace(in.Fit.Note + " " + in.Learner.Caveat)
	found.Estimator = e
	if fitted.Projection != nil {
		e.Directions = len(fitted.Projection.Axes)
	}
	for _, direction := range fitted.Undetermined {
		e.Undetermined = append(e.Undetermined, result.Unit(direction))
	}
	extrema := Search(ctx, fitted, s)
	origin := Origin(extrema, in.Record)
	e.Origin = result.Numbers(origin)
	e.Minima = minima(extrema)
	if in.Fit.History != nil {
		if err := recount(ctx, in, &found); err != nil {
			return found, err
		}
	}
	if !s.Searchable() {
		e.Note = strings.TrimSpace(fmt.Sprintf("%s Minima are not looked for above %d coordinates.", e.Note, surface.LargestSearch))
	}
	warnOfShape(in, extrema, &found)
	if in.Scenario.Problem.Cost != nil {
		e.Score = score(in, s, paths.Theta)
	}
	if e.Unsupported = s.Inside().Len == 0; !e.Unsupported {
		drawing{in, s, extrema.Minima, origin, paths}.all(&found)
	}
	if held := in.Fit.HeldOut; held != nil {
		e.HeldOut = &result.HeldOut{Rows: held.Rows, WholeRuns: held.WholeRuns, Explained: held.Explained, Systematic: held.Systematic}
		if len(held.Predicted) > 0 {
			found.Draw("evidence", drawHeldOut(held))
		}
	}
	return found, ctx.Err()
}

// Search looks for a fit's minima, unless it has too many coordinates or leaves some direction undetermined.
func Search(ctx context.Context, fitted *plugin.FittedCost, s *surface.Surface) surface.Extrema {
	if !s.Searchable() || len(fitted.Undetermined) > 0 {
		return surface.Extrema{}
	}
	return s.Search(ctx)
}

// Origin returns the point from which J is measured: the lowest minimum, or else the last point seen.
func Origin(extrema surface.Extrema, rec *record.Record) []float64 {
	if extrema.Minima != nil {
		return extrema.Minima[0].At
	}
	return rec.Learner.Last
}

func minima(extrema surface.Extrema) []result.FittedMinimum {
	all := []result.FittedMinimum{}
	for _, m := range extrema.Minima {
		all = append(all, result.FittedMinimum{
			At: result.Numbers(m.At), AtSE: result.Numbers(m.AtSE), Cost: result.Number(m.Cost), CostSE: result.Number(m.CostSE),
			Curvatures: result.Numbers(m.Curvatures), CurvaturesSE: result.Numbers(m.CurvaturesSE),
		})
	}
	return all
}

func params(fitted *plugin.FittedCost, s *surface.Surface) map[string]result.Param {
	all, errors := map[string]result.Param{}, s.ParamErrors()
	for _, p := range fitted.Params {
		one := result.Param{Value: result.Numbers(p.Data), SE: result.Numbers(errors[:len(p.Data)])}
		errors = errors[len(p.Data):]
		if p.Undetermined {
			one.Value = slices.Repeat(result.Values{study.Unknown}, len(p.Data))
			one.SE = one.Value
		}
		if !p.Internal {
			all[cmp.Or(p.Label, p.Name)] = one
		}
	}
	return all
}

func warnOfShape(in *study.Input, extrema surface.Extrema, found *study.Findings) {
	if extrema.Valley != nil {
		direction := result.Unit(extrema.Valley)
		found.Estimator.Undetermined = append(found.Estimator.Undetermined, direction)
		found.Warn("flat-direction", "",
			"Where the cost is lowest it has no curvature along %s, as far as the data tell, so it has no one minimum there. "+
				"Either the learner is indifferent along that direction, or it takes more runs, from widely scattered starts, to show otherwise.",
			result.Direction(direction, in.Record.Coordinates))
	}
	if extrema.Peak != nil {
		found.Warn("maximising", "",
			"The fitted cost has a maximum within the data, and no minimum. The learner probably climbs its objective, "+
				"or its gradients have the opposite sign. If so, what it seeks is −J.")
	}
}

// score compares the fit with the true cost, at observed points that it supports. It returns nil if there are none.
func score(in *study.Input, s *surface.Surface, paths vec.Block) *result.FitScore {
	const most = 500
	x := paths
	if in.Seen.Theta.Len > 0 {
		x = in.Seen.Theta
	}
	picks := vec.Seed(0).Rand(0, 0).Perm(x.Len)
	x = x.Pick(picks[:min(x.Len, most)])
	if x = x.Pick(surface.Where(s.Supports(x))); x.Len == 0 {
		return nil
	}
	fitted, truth := evaluate(s, x), evaluate(in.Scenario.Problem.Cost, x)
	errors := s.GradientErrors(x)
	var missed, size, covered float64
	for i := range x.Dim {
		for j, want := range truth.Row(i + 1) {
			miss := fitted.Row(i + 1)[j] - want
			missed, size = missed+miss*miss, size+want*want
			if math.Abs(miss) <= 1.96*errors.Row(i)[j]+1e-9*math.Abs(want) {
				covered++
			}
		}
	}
	fitted.Row(0).Sub(fitted.Row(0), truth.Row(0))
	out := &result.FitScore{
		Points:        x.Len,
		GradientError: result.Number(math.Sqrt(missed / size)),
		CostRMSE:      result.Number(stat.PopStdDev(fitted.Row(0), nil)),
		Coverage:      study.Unknown,
	}
	if s.HasErrors() {
		out.Coverage = result.Number(covered / float64(x.Dim*x.Len))
	}
	return out
}

// evaluate returns J in its first row, and ∇J in the rest.
func evaluate(cost problem.Cost, x vec.Block) vec.Block {
	out := vec.NewBlock(1+x.Dim, x.Len)
	cost.Value(out.Row(0), x)
	cost.Gradient(out.Rows(1, out.Dim), x)
	return out
}
