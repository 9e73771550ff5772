package fit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/internal/numeric/surface"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/figure"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A drawing makes the figures of one fitted cost. They all measure it from the origin.
type drawing struct {
	in      *study.Input
	surface *surface.Surface
	minima  []surface.Minimum
	origin  []float64
	paths   record.PathSample
}

const unsupported = "no support"

// all draws the whole cost in one or two dimensions, and slices of it above that.
func (d drawing) all(found *study.Findings) {
	switch dim := len(d.origin); dim {
	case 1:
		found.Draw("answer", d.sliceAlong(0))
	case 2:
		found.Draw("answer", d.contourMap())
	default:
		if len(d.minima) > 1 {
			found.Draw("answer", d.sliceBetween(d.minima[0].At, d.minima[1].At))
		}
		for _, i := range d.widest(4) {
			section := "answer"
			if len(found.Figures) > 1 {
				section = "evidence"
			}
			found.Draw(section, d.sliceAlong(i))
		}
	}
}

// widest returns up to n coordinates: those in which the support is widest, in their own order.
func (d drawing) widest(n int) []int {
	inside := d.surface.Inside()
	order := make([]int, inside.Dim)
	for i := range order {
		order[i] = i
	}
	width := func(i int) float64 { return inside.Row(i).Max() - inside.Row(i).Min() }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(width(b), width(a)) })
	return slices.Sorted(slices.Values(order[:min(n, len(order))]))
}

// relative returns a cost at some points, less its value at the origin.
func (d drawing) relative(cost problem.Cost, x vec.Block) vec.Row {
	values, base := make(vec.Row, x.Len), make(vec.Row, 1)
	cost.Value(values, x)
	cost.Value(base, linalg.Points(x.Dim, d.origin))
	values.Affine(1, values, -base[0])
	return values
}

// measuredFrom names the origin.
func (d drawing) measuredFrom() string {
	if d.minima != nil {
		return "the lowest minimum"
	}
	return "the last point seen"
}

// sliceAlong draws the cost as coordinate i varies, with the others at the origin's.
func (d drawing) sliceAlong(i int) result.Figure {
	name, dim := d.in.Record.Coordinates[i], len(d.origin)
	lo, hi := figure.Span(d.surface.Inside().Row(i), d.origin[i:i+1])
	places := floats.Span(make([]float64, 121), lo, hi)
	x := vec.NewBlock(dim, len(places))
	for k, v := range d.origin {
		x.Row(k).Fill(v)
	}
	copy(x.Row(i), places)
	f := d.slice(x, places)
	f.Name, f.Title, f.X.Label = "cost", "The fitted cost", name
	marks := result.Series{Label: "minimum", Style: "marks", Colour: 1}
	for _, m := range d.minima {
		marks.X, marks.Y = append(marks.X, m.At[i]), append(marks.Y, m.Cost)
		if dim > 1 { // the slice passes through no other
			break
		}
	}
	f.Series = append(f.Series, marks)
	if dim > 1 {
		f.Name, f.Title = fmt.Sprint("slice-", i), "The fitted cost along "+name
		f.Caption += " The other coordinates are held at that point."
		return f
	}
	seen := result.Series{Label: "the learner's points", Style: "dots", Colour: 3, X: d.paths.Theta.Row(0)}
	seen.Y = figure.Masked(d.relative(d.surface, d.paths.Theta), d.surface.Supports(d.paths.Theta))
	f.Series = slices.Insert(f.Series, len(f.Series)-1, seen)
	return f
}

// sliceBetween draws the cost on the straight line through two minima.
func (d drawing) sliceBetween(from, to []float64) result.Figure {
	length := floats.Distance(from, to, 2)
	places := floats.Span(make([]float64, 121), -0.4*length, 1.4*length)
	x := vec.NewBlock(len(from), len(places))
	for i := range from {
		x.Row(i).Affine((to[i]-from[i])/length, places, from[i])
	}
	f := d.slice(x, places)
	f.Name, f.Title = "between", "The fitted cost between its two lowest minima"
	f.X.Label = "distance from the lowest minimum"
	f.Series = append(f.Series, result.Series{Label: "minimum", Style: "marks", Colour: 1, X: []float64{0, length}, Y: []float64{0, d.minima[1].Cost}})
	return f
}

// slice draws the cost at some points, which stand at the given places on the figure's axis.
func (d drawing) slice(x vec.Block, places []float64) result.Figure {
	supported := d.surface.Supports(x)
	cost, se := figure.Masked(d.relative(d.surface, x), supported), d.surface.CostErrors(x, d.origin)
	line := result.Series{Label: "fitted", Style: "line", Colour: 2, X: places, Y: cost, Low: make([]float64, x.Len), High: make([]float64, x.Len)}
	vec.Row(line.Low).AddScaled(cost, -1.96, se)
	vec.Row(line.High).AddScaled(cost, 1.96, se)
	shade, flags := figure.Shade(unsupported, vec.BlockOf(1, len(places), places), supported)
	f := result.Figure{
		Y:       result.Axis{Label: "J"},
		Caption: fmt.Sprintf("J is measured from %s. The band is its 95%% interval.", d.measuredFrom()),
		Series:  []result.Series{shade, line},
		Grid:    result.Grid{X: places, Names: []string{"fitted", "se", "supported"}, Values: [][]float64{cost, figure.Masked(se, supported), flags}},
	}
	if truth := d.in.Scenario.Problem.Cost; truth != nil {
		values := figure.Masked(d.relative(truth, x), supported)
		f.Series = append(f.Series, result.Series{Label: "true", Style: "dashed", X: places, Y: values})
		f.Grid.Names, f.Grid.Values = append(f.Grid.Names, "true"), append(f.Grid.Values, values)
	}
	return f
}

// contourMap draws a cost of two coordinates, with the learner's paths over it.
func (d drawing) contourMap() result.Figure {
	grid, x := figure.NewGrid(d.surface.Inside())
	supported := d.surface.Supports(x)
	cost := figure.Masked(d.relative(d.surface, x), supported)
	levels := figure.RoundLevels(cost)
	shade, flags := figure.Shade(unsupported, x, supported)
	grid.Names, grid.Values = []string{"fitted", "supported"}, [][]float64{cost, flags}
	series := []result.Series{shade, d.runs(grid), figure.Contours(result.Series{Label: "fitted", Style: "line", Colour: 2}, grid, cost, levels...)}
	if truth := d.in.Scenario.Problem.Cost; truth != nil {
		values := figure.Masked(d.relative(truth, x), supported)
		series = append(series, figure.Contours(result.Series{Label: "true", Style: "dashed"}, grid, values, levels...))
		grid.Names, grid.Values = append(grid.Names, "true"), append(grid.Values, values)
	}
	marks := result.Series{Label: "minimum", Style: "marks"}
	for _, m := range d.minima {
		marks.X, marks.Y = append(marks.X, m.At[0]), append(marks.Y, m.At[1])
	}
	names := d.in.Record.Coordinates
	return result.Figure{
		Name: "cost", Title: "The fitted cost", X: result.Axis{Label: names[0]}, Y: result.Axis{Label: names[1]},
		Caption: fmt.Sprintf("Each line joins points of equal cost. Its number is that cost, measured from %s.", d.measuredFrom()),
		Grid:    grid, Series: append(series, figure.LevelLabels(2, grid, cost, levels...), marks),
	}
}

// runs returns the learner's paths within a grid. Rows that the host made from batches do not show
// where an agent restarts, so their points are not joined.
func (d drawing) runs(grid result.Grid) result.Series {
	series := result.Series{Label: "the first runs", Style: "path", Colour: 1}
	if !d.in.Record.Learner.OwnRows {
		series.Label, series.Style = "the learner's points", "dots"
	}
	within := func(v float64, axis []float64) bool { return axis[0] <= v && v <= axis[len(axis)-1] }
	for _, run := range slices.Compact(slices.Sorted(slices.Values(d.paths.Run))) {
		for j, other := range d.paths.Run {
			if other != run {
				continue
			}
			x, y := d.paths.Theta.Row(0)[j], d.paths.Theta.Row(1)[j]
			if !within(x, grid.X) || !within(y, grid.Y) {
				x = math.NaN()
			}
			series.X, series.Y = append(series.X, x), append(series.Y, y)
		}
		series.X, series.Y = append(series.X, math.NaN()), append(series.Y, math.NaN())
	}
	return series
}

func drawHeldOut(held *result.HeldOut) result.Figure {
	ends := []float64{slices.Min(held.Predicted), slices.Max(held.Predicted)}
	return result.Figure{
		Name: "held-out", Title: "Gradients that the fit had not seen",
		X: result.Axis{Label: "predicted by the fit"}, Y: result.Axis{Label: "observed"},
		Caption: "Each dot is one coordinate of one gradient. Noise scatters the dots evenly about the line, and a wrong model bends them away from it.",
		Series: []result.Series{
			{Label: "held out", Style: "dots", Colour: 1, X: held.Predicted, Y: held.Observed},
			{Label: "equal", Style: "dashed", X: ends, Y: ends},
		},
	}
}
