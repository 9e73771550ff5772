package distance

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
)

// curve returns the sliced distance of the traced chains, over the steps.
func curve(ctx context.Context, in *study.Input) result.Series {
	ruler := in.Earlier.Target.Ruler(ctx, in.Trace[0].Len, true)
	line := result.Series{Label: in.Role.Name, Style: "line"}
	for _, k := range in.CurvePoints() {
		line.X = append(line.X, float64(in.Part.Steps[k]))
		line.Y = append(line.Y, ruler.Distance(in.Trace[k], 0))
	}
	return line
}

// Convergence draws the curves of up to seven samplers together. It has no series if none was scored.
func Convergence(ctx context.Context, samplers []*study.Input) result.Figure {
	f := result.Figure{
		Name: "convergence", Section: "summary", Title: "Distance to the target over steps",
		X: result.Axis{Label: "steps of each sampler", Log: true},
	}
	var first *study.Input
	from, to := math.Inf(1), 0.0
	for _, in := range samplers {
		if in.Earlier.W2 == nil || in.Earlier.Tracking != nil || len(f.Series) == 7 {
			continue
		}
		line := in.Earlier.Curve
		line.Colour = len(f.Series) + 1
		f.Series = append(f.Series, line)
		from, to = min(from, line.X[1]), max(to, slices.Max(line.X))
		first = cmp.Or(first, in)
	}
	if first != nil {
		f.Series = append(f.Series, first.FloorLine(ctx, from, to))
		f.Y = result.Axis{Label: first.DistanceName(), Log: true}
		f.Caption = fmt.Sprintf("A curve that has gone flat has settled. Each follows %d chains, and the floor is that of as many exact draws.", first.Trace[0].Len)
		if first.X.Dim > 1 {
			f.Caption += " The sliced distance is a quicker measure than W2, and a smaller one, so it has a floor of its own."
		}
	}
	return f
}
