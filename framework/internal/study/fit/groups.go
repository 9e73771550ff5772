package fit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Groups is the study of a fit to each group of runs. It asks whether they have one cost.
type Groups struct{}

func (Groups) Applies(in *study.Input) bool { return in.Fit != nil && in.Fit.Groups != nil }

func (Groups) Run(ctx context.Context, in *study.Input) (found study.Findings, _ error) {
	g := &result.Grouping{Groups: map[string]*result.Estimator{}}
	for _, group := range in.Fit.Groups {
		e := &result.Estimator{Params: map[string]result.Param{}, Minima: []result.FittedMinimum{}, Unsupported: true}
		own := *in
		if own.Fit = &group.Fit; group.Cost != nil {
			findings, err := Cost{}.Run(ctx, &own)
			if err != nil {
				return found, err
			}
			e = findings.Estimator
			group.Warnings = append(group.Warnings, findings.Warnings...)
		}
		e.Outcome = result.Outcome{Plugin: in.Role.Plugin.Name, Status: "ok", Warnings: append([]result.Warning{}, group.Warnings...)}
		e.Model, e.Rows, e.RowsUsed = group.Model, group.Rows, cmp.Or(group.Used, group.Rows)
		e.Changes, e.Segments = append([]result.Change{}, e.Changes...), append([]result.Segment{}, e.Segments...)
		g.Groups[group.Name], g.GroupOrder = e, append(g.GroupOrder, group.Name)
	}
	figures := tabulate(g, in.Record.Coordinates, in.Role.GivenForm())
	g.GroupsDiffer = new(differ(figures))
	if odd := oddOne(figures, len(g.GroupOrder)); odd >= 0 && *g.GroupsDiffer {
		g.OddGroup = g.GroupOrder[odd]
	}
	found.Estimator = &result.Estimator{Params: map[string]result.Param{}, Minima: []result.FittedMinimum{}, Note: in.Fit.Note, Grouping: g}
	if len(figures) > 0 {
		found.Draw("answer", drawGroups(g, slices.MaxFunc(figures, func(a, b groupFigure) int { return cmp.Compare(a.widest(), b.widest()) })))
	}
	return found, nil
}

// A groupFigure is one number of the fit, in each group. It is NaN where a group lacks it.
type groupFigure struct {
	name       string
	values, se []float64
}

// tabulate returns the figures that two groups or more have: a formula's numbers, and the place and curvatures of a single minimum.
func tabulate(g *result.Grouping, coordinates []string, givenForm bool) (all []groupFigure) {
	table := map[string]groupFigure{}
	for k, name := range g.GroupOrder {
		add := func(name string, value, se result.Number) {
			if _, known := table[name]; !known {
				unknown := slices.Repeat([]float64{math.NaN()}, len(g.GroupOrder))
				table[name] = groupFigure{name, unknown, slices.Clone(unknown)}
			}
			table[name].values[k], table[name].se[k] = float64(value), float64(se)
		}
		e := g.Groups[name]
		for key, p := range e.Params {
			// The terms of a polynomial that was chosen for one group mean something else beside other terms.
			for i := 0; i < len(p.Value) && givenForm; i++ {
				add(key+map[bool]string{true: fmt.Sprintf("[%d]", i)}[len(p.Value) > 1], p.Value[i], p.SE[i])
			}
		}
		if len(e.Minima) == 1 && !givenForm {
			for i, v := range e.Minima[0].At {
				add(coordinates[i]+" at the minimum", v, e.Minima[0].AtSE[i])
			}
			for i, v := range e.Minima[0].Curvatures {
				add(fmt.Sprint("curvature ", i+1), v, e.Minima[0].CurvaturesSE[i])
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if len(table[name].known(-1)) > 1 {
			all = append(all, table[name])
		}
	}
	return all
}

// known returns the values of the groups that have one with an error, but for one group.
func (f groupFigure) known(except int) (values []float64) {
	for k, v := range f.values {
		if k != except && !math.IsNaN(v+f.se[k]) {
			values = append(values, v)
		}
	}
	return values
}

// widest returns the greatest difference between two groups, in standard errors.
func (f groupFigure) widest() (z float64) {
	for k, v := range f.values {
		for l, other := range f.values[:k] {
			if gap := math.Abs(v-other) / math.Hypot(f.se[k], f.se[l]); gap > z {
				z = gap
			}
		}
	}
	return z
}

// differ tests every pair of groups in every figure. Groups with one cost fail that once in a hundred (Bonferroni).
func differ(figures []groupFigure) bool {
	const falseAlarms = 0.01
	return slices.ContainsFunc(figures, func(f groupFigure) bool {
		tests := len(figures) * len(f.values) * (len(f.values) - 1) / 2
		return 2*distuv.UnitNormal.Survival(f.widest())*float64(tests) < falseAlarms
	})
}

// oddOne returns the group that stands apart, or −1. Each is measured from the others' median, against their spread and its own error.
func oddOne(figures []groupFigure, groups int) int {
	const apart = 4
	distances := make([]float64, groups)
	for _, f := range figures {
		for k, v := range f.values {
			if others := f.known(k); len(others) > 1 {
				spread := (slices.Max(others) - slices.Min(others)) / 2
				if d := math.Abs(v-linalg.Median(others)) / math.Hypot(spread, f.se[k]); d > distances[k] {
					distances[k] = d
				}
			}
		}
	}
	odd := floats.MaxIdx(distances)
	farthest := distances[odd]
	if distances[odd] = 0; farthest < max(apart, 1.5*slices.Max(distances)) {
		return -1
	}
	return odd
}

func drawGroups(g *result.Grouping, f groupFigure) result.Figure {
	series := []result.Series{{Label: "a group", Style: "marks", Colour: 2}, {Label: "the odd one out", Style: "marks", Colour: 1}}
	for k, v := range f.values {
		s := &series[0]
		if g.GroupOrder[k] == g.OddGroup {
			s = &series[1]
		}
		if margin := 1.96 * f.se[k]; !math.IsNaN(v + margin) {
			s.X, s.Y, s.Low, s.High = append(s.X, float64(k)), append(s.Y, v), append(s.Low, v-margin), append(s.High, v+margin)
		}
	}
	return result.Figure{
		Name: "groups", Title: "Where the groups differ most", X: result.Axis{Label: "group", Ticks: g.GroupOrder}, Y: result.Axis{Label: f.name},
		Caption: "Each group of runs was fitted by itself, and has its 95% interval. Of all the fitted numbers, this is the one in which they lie farthest apart.",
		Series:  slices.DeleteFunc(series, func(s result.Series) bool { return s.X == nil }),
	}
}
