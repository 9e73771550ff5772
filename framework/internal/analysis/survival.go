package analysis

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

func (s *sampler) drawSurvival() {
	times, survival, effective := s.times(), s.series("log_survival"), s.series("effective")
	half, end, rate := (len(times)-1)/2, len(times)-1, float64(s.Killing.ReferenceLambda0)
	whole, chains := []float64{0, times[end]}, float64(s.role.Count)
	line := []float64{survival[half] + rate*times[half], survival[half] - rate*(times[end]-times[half])}
	time := result.Axis{Label: "time"}
	s.add(result.Figure{
		Name: "survival", Title: "Survival", X: time, Y: result.Axis{Label: "ln P(alive)"}, Caption: "The slope in the second half estimates −λ₀.",
		Series: []result.Series{
			{Label: "measured", Style: "line", Colour: 1, X: times, Y: survival},
			{Label: "the reference's slope", Style: "dashed", X: whole, Y: line},
		},
	})
	s.add(result.Figure{
		Name:    "particles",
		Title:   "Effective number of particles",
		X:       time,
		Y:       result.Axis{Label: "1 / Σ w²"},
		Caption: "Taken before any resampling, which restores the full number.",
		Series: []result.Series{
			{Label: "effective", Style: "line", Colour: 1, X: times, Y: effective},
			{Label: "all", Style: "dashed", X: whole, Y: []float64{chains, chains}},
		},
	})
	if s.diffusion != nil && s.diffusion.Rate != nil {
		s.drawRate()
	}
}

func (s *sampler) drawDecay() {
	curve, gap := s.curve, float64(s.Killing.Gap)
	curve.Label, curve.Colour, curve.X = "measured", 1, make([]float64, len(curve.X))
	floats.ScaleTo(curve.X, s.role.StepSize[0], s.curve.X)
	floor := s.floorLine(0, slices.Max(curve.X))
	// The line starts where the faster modes have gone, as far as the floor lets that be seen.
	from := max(0, slices.IndexFunc(curve.Y, func(v float64) bool { return v < math.Sqrt(curve.Y[0]*floor.Y[0]) })-1)
	ends := []float64{max(curve.Y[0], curve.Y[from]), floor.Y[0]}
	slope := result.Series{Label: "exp(−gap · t)", Style: "dashed", Colour: 2, Y: ends}
	for _, y := range ends {
		slope.X = append(slope.X, curve.X[from]+math.Log(curve.Y[from]/y)/gap)
	}
	if slope.X[0] < 0 {
		slope.X[0], slope.Y[0] = 0, curve.Y[from]*math.Exp(gap*curve.X[from])
	}
	s.add(result.Figure{
		Name:    "decay",
		Title:   "Distance to the target over time",
		X:       result.Axis{Label: "time"},
		Y:       result.Axis{Label: distanceName(s.x.Dim), Log: true},
		Series:  []result.Series{curve, slope, floor},
		Caption: "The spectral gap predicts the slope, not the height.",
	})
}

// drawRate shows κ along the first coordinates, through the draws' mean.
func (s *sampler) drawRate() {
	f := result.Figure{
		Name:    "rate",
		Title:   "The killing rate",
		X:       result.Axis{Label: "position"},
		Y:       result.Axis{Label: "κ"},
		Caption: "Over the range of the draws.",
	}
	if s.x.Dim > 1 {
		f.Caption = "Along single coordinates, with the others at the draws' mean."
	}
	for i := range min(s.x.Dim, 3) {
		grid, _ := newGrid(s.x.Rows(i, i+1))
		points, rate := vec.NewBlock(s.x.Dim, len(grid.X)), vec.NewBlock(1, len(grid.X))
		for j, mean := range s.Mean {
			points.Row(j).Fill(float64(mean))
		}
		copy(points.Row(i), grid.X)
		s.diffusion.Rate.Eval(rate, points)
		f.Series = append(
			f.Series,
			result.Series{Label: fmt.Sprint("along ", s.record.Coordinates[i]), Style: "line", Colour: i + 1, X: grid.X, Y: rate.Row(0)},
		)
	}
	s.add(f)
}
