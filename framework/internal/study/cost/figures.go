package cost

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/density"
	"github.com/qsim-project/qsim/framework/internal/study/figure"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// drawOnGrid shows a cost of one or two coordinates. Covered, unless it is nil, tells which points
// have an observation near.
func (s *recovery) drawOnGrid(d *density.Mixture, covered func(vec.Block) []bool) {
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
	var labels result.Series
	minima := result.Series{Label: "minimum", Style: "marks", Colour: 1}
	for _, m := range s.found.Minima {
		place := append(slices.Clone(m.At), m.Cost)
		minima.X, minima.Y = append(minima.X, float64(place[0])), append(minima.Y, float64(place[1]))
	}
	if s.X.Dim == 1 {
		recovered.X, recovered.Y = grid.X, within
		known.X, known.Y = grid.X, slices.Clone(truth)
		for j, v := range truth {
			if v > 2*within.Max() {
				known.Y[j] = math.NaN()
			}
		}
		f.Y.Label = "J − min J"
		f.Caption = "The cost is low where the draws are dense. It is shown where 95% of them lie, and each curve is measured from its own lowest point."
	} else {
		depth := (log.Max() - d.Level(0.95)) / s.Scenario.Problem.Spec.Beta
		levels := []float64{figure.Round(depth / 6), figure.Round(depth / 2), figure.Round(depth)}
		labels = figure.LevelLabels(2, grid, s.costOf(log), levels...)
		recovered = figure.Contours(recovered, grid, s.costOf(log), levels...)
		known = figure.Contours(known, grid, truth, levels...)
		f.Y.Label = s.Record.Coordinates[1]
		f.Caption = "Each line joins points of equal cost, and its number is the height above the lowest point. The outer one holds about 95% of the draws."
	}
	if covered != nil {
		blind, flags := figure.Shade("no observation near", points, covered(points))
		grid.Names, grid.Values = append(grid.Names, "evidence"), append(grid.Values, flags)
		f.Series = append(f.Series, blind)
	}
	f.Grid = grid
	f.Series = append(f.Series, recovered, known, labels, minima)
	s.found.Draw("draws", f)
}

// drawProfiles shows the cost along single coordinates, with the others integrated out.
func (s *recovery) drawProfiles() {
	f := result.Figure{
		Name:    "cost",
		Title:   "The recovered cost along each coordinate",
		X:       result.Axis{Label: "standard deviations from the mean"},
		Y:       result.Axis{Label: "J − min J"},
		Caption: "Each curve is read from the draws of one coordinate alone, for up to six of them, where 95% of the draws lie.",
	}
	for i := range min(s.X.Dim, 6) {
		d := density.NewMixture(s.X.Rows(i, i+1), density.FindWells(s.X.Rows(i, i+1)), s.Cores)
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
