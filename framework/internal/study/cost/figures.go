package cost

import (
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/density"
	"github.com/qsim-project/qsim/framework/internal/study/figure"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// drawOnGrid shows a cost of one or two coordinates. Covered, unless it is nil, tells which points
// have an observation near.
func (s *recovery) drawOnGrid(d *density.Estimate, covered func(vec.Block) []bool) {
	grid, points := figure.NewGrid(s.X)
	log := d.Log(points)
	within := s.costWithin(d, log)
	truth := s.compare(points, within)
	grid.Names, grid.Values = []string{"recovered"}, [][]float64{within}
	if truth != nil {
		grid.Names, grid.Values = append(grid.Names, "true"), append(grid.Values, truth)
	}
	f := result.Figure{Name: "cost", Title: "The recovered cost", X: result.Axis{Label: s.Record.Coordinates[0]}}
	recovered := result.Series{Label: "recovered", Style: "line", Colour: 2}
	known := result.Series{Label: "true", Style: "dashed"}
	if s.X.Dim == 1 {
		recovered.X, recovered.Y = grid.X, within
		known.X, known.Y = grid.X, slices.Clone(truth)
		for j, v := range truth {
			if v > 2*within.Max() {
				known.Y[j] = math.NaN()
			}
		}
		f.Y.Label = "J − min J"
		f.Caption = "−ln(density)/β, where 95% of the draws lie."
	} else {
		depth := (log.Max() - d.Level(0.95)) / s.Scenario.Problem.Spec.Beta
		levels := []float64{depth / 6, depth / 2, depth}
		recovered = figure.Contours(recovered, grid, s.costOf(log), levels...)
		known = figure.Contours(known, grid, truth, levels...)
		f.Y.Label = s.Record.Coordinates[1]
		f.Caption = fmt.Sprintf("−ln(density)/β at %.2g, %.2g and %.2g above its minimum. The outer line holds 95%% of the draws.",
			levels[0], levels[1], levels[2])
	}
	if covered != nil {
		blind, flags := figure.Shade("no observation near", points, covered(points))
		grid.Names, grid.Values = append(grid.Names, "evidence"), append(grid.Values, flags)
		f.Series = append(f.Series, blind)
	}
	f.Grid = grid
	f.Series = append(f.Series, recovered, known)
	s.found.Draw("draws", f)
}

// drawProfiles shows the cost along single coordinates, with the others integrated out.
func (s *recovery) drawProfiles() {
	f := result.Figure{
		Name:    "cost",
		Title:   "The recovered cost along each coordinate",
		X:       result.Axis{Label: "standard deviations from the mean"},
		Y:       result.Axis{Label: "J − min J"},
		Caption: "−ln(marginal density)/β, for up to six coordinates, where 95% of the draws lie.",
	}
	for i := range min(s.X.Dim, 6) {
		d := density.New(s.X.Rows(i, i+1), s.Cores)
		grid, points := figure.NewGrid(s.X.Rows(i, i+1))
		line, log := result.Series{Label: s.Record.Coordinates[i], Style: "line", Colour: i + 1}, d.Log(points)
		top, edge := log.Max(), d.Level(0.95)
		for j, v := range log {
			if v < edge {
				v = math.NaN()
			}
			line.X, line.Y = append(line.X, (grid.X[j]-float64(s.Part.Mean[i]))/float64(s.Part.SD[i])), append(line.Y, (top-v)/s.Scenario.Problem.Spec.Beta)
		}
		f.Series = append(f.Series, line)
	}
	s.found.Draw("draws", f)
}
