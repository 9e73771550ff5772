package killing

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/figure"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

func drawSurvival(in *study.Input, found *study.Findings) {
	times, survival, effective := times(in), in.Series("log_survival"), in.Series("effective")
	half, end, rate := (len(times)-1)/2, len(times)-1, float64(in.Earlier.Killing.ReferenceLambda0)
	whole, chains := []float64{0, times[end]}, float64(in.Role.Count)
	line := []float64{survival[half] + rate*times[half], survival[half] - rate*(times[end]-times[half])}
	time := result.Axis{Label: "time"}
	found.Draw("killing", result.Figure{
		Name: "survival", Title: "Survival", X: time, Y: result.Axis{Label: "ln of the share alive"}, Caption: "The slope in the second half is minus the decay rate.",
		Series: []result.Series{
			{Label: "measured", Style: "line", Colour: 1, X: times, Y: survival},
			{Label: "theory", Style: "dashed", X: whole, Y: line},
		},
	})
	found.Draw("killing", result.Figure{
		Name:    "particles",
		Title:   "Effective number of particles",
		X:       time,
		Y:       result.Axis{Label: "particles that count"},
		Caption: "Taken before any resampling, which restores the full number.",
		Series: []result.Series{
			{Label: "effective", Style: "line", Colour: 1, X: times, Y: effective},
			{Label: "all", Style: "dashed", X: whole, Y: []float64{chains, chains}},
		},
	})
	if in.Earlier.Diffusion != nil && in.Earlier.Diffusion.Rate != nil {
		drawRate(in, found)
	}
}

func drawDecay(ctx context.Context, in *study.Input, found *study.Findings) {
	curve, gap := in.Earlier.Curve, float64(in.Earlier.Killing.Gap)
	curve.Label, curve.Colour, curve.X = "measured", 1, make([]float64, len(curve.X))
	floats.ScaleTo(curve.X, in.Role.StepSize[0], in.Earlier.Curve.X)
	floor := in.FloorLine(ctx, 0, slices.Max(curve.X))
	// The line starts where the faster modes have gone, as far as the floor lets that be seen.
	from := max(0, slices.IndexFunc(curve.Y, func(v float64) bool { return v < math.Sqrt(curve.Y[0]*floor.Y[0]) })-1)
	ends := []float64{max(curve.Y[0], curve.Y[from]), floor.Y[0]}
	slope := result.Series{Label: "theory", Style: "dashed", Colour: 2, Y: ends}
	for _, y := range ends {
		slope.X = append(slope.X, curve.X[from]+math.Log(curve.Y[from]/y)/gap)
	}
	if slope.X[0] < 0 {
		slope.X[0], slope.Y[0] = 0, curve.Y[from]*math.Exp(gap*curve.X[from])
	}
	found.Draw("killing", result.Figure{
		Name:    "decay",
		Title:   "Distance to the target over time",
		X:       result.Axis{Label: "time"},
		Y:       result.Axis{Label: in.DistanceName(), Log: true},
		Series:  []result.Series{curve, slope, floor},
		Caption: "Theory predicts the slope, which is the spectral gap, and not the height.",
	})
}

// drawRate shows κ along the first coordinates, through the draws' mean.
func drawRate(in *study.Input, found *study.Findings) {
	f := result.Figure{
		Name:    "rate",
		Title:   "The killing rate",
		X:       result.Axis{Label: "position"},
		Y:       result.Axis{Label: "κ"},
		Caption: "Over the range of the draws.",
	}
	if in.X.Dim > 1 {
		f.Caption = "Along single coordinates, with the others at the draws' mean."
	}
	for i := range min(in.X.Dim, 3) {
		grid, _ := figure.NewGrid(in.X.Rows(i, i+1))
		points, rate := vec.NewBlock(in.X.Dim, len(grid.X)), vec.NewBlock(1, len(grid.X))
		for j, mean := range in.Part.Mean {
			points.Row(j).Fill(float64(mean))
		}
		copy(points.Row(i), grid.X)
		in.Earlier.Diffusion.Rate.Eval(rate, points)
		f.Series = append(
			f.Series,
			result.Series{Label: fmt.Sprint("along ", in.Record.Coordinates[i]), Style: "line", Colour: i + 1, X: grid.X, Y: rate.Row(0)},
		)
	}
	found.Draw("killing", f)
}
