package distance

import (
	"context"
	"fmt"
	"math"

	"github.com/qsim-project/qsim/framework/internal/numeric/density"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/figure"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Draws is the study that shows the draws against the target: the first four marginals, and pairs
// of the first three coordinates.
type Draws struct{}

func (Draws) Applies(in *study.Input) bool { return in.Sampled() }

func (Draws) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	dim := in.X.Dim
	for i := range min(dim, 4) {
		if dim != 2 {
			found.Draw("draws", drawMarginal(in, i))
		}
	}
	for j := range min(dim, 3) {
		for i := range j {
			found.Draw("draws", drawPair(in, i, j))
		}
	}
	return found, nil
}

func drawMarginal(in *study.Input, i int) result.Figure {
	name, rows := in.Record.Coordinates[i], []vec.Row{in.X.Row(i)}
	if in.Earlier.Target != nil {
		rows = append(rows, in.Earlier.Target.Dense.Row(i))
	}
	lo, hi := figure.Span(rows...)
	f := result.Figure{
		Name: fmt.Sprintf("draws-%d", i), Title: "Draws of " + name, X: result.Axis{Label: name}, Y: result.Axis{Label: "density"},
		Caption: fmt.Sprintf("A histogram of %d draws.", in.X.Len), Series: []result.Series{{Label: "draws", Style: "area", Colour: 1}},
	}
	f.Series[0].X, f.Series[0].Y = figure.Histogram(rows[0], lo, hi, max(8, min(80, int(math.Sqrt(float64(in.X.Len))))))
	if in.Earlier.Target != nil {
		if low, high := figure.Span(rows[1]); high-low > (hi-lo)/100 {
			bins := 48
			if in.X.Dim == 1 && !in.Earlier.Target.Approximate {
				bins = 160
			}
			x, y := figure.Histogram(rows[1], lo, hi, bins)
			f.Series = append(f.Series, result.Series{Label: "target", Style: "line", X: x, Y: y})
		} else {
			f.Caption += fmt.Sprintf(" The target, which lies between %.3g and %.3g, is too narrow to show.", low, high)
		}
	}
	return f
}

func pair(x vec.Block, i, j, most int) vec.Block {
	n := min(most, x.Len)
	return vec.BlockOf(2, n, append(append([]float64{}, x.Row(i)[:n]...), x.Row(j)[:n]...))
}

func drawPair(in *study.Input, i, j int) result.Figure {
	names, shown := in.Record.Coordinates, pair(in.X, i, j, 1500)
	f := result.Figure{
		Name:    fmt.Sprintf("draws-%d-%d", i, j),
		Title:   fmt.Sprintf("Draws of %s and %s", names[i], names[j]),
		X:       result.Axis{Label: names[i]},
		Y:       result.Axis{Label: names[j]},
		Caption: fmt.Sprintf("%d draws.", shown.Len),
		Series:  []result.Series{{Label: "draws", Style: "dots", Colour: 1, X: shown.Row(0), Y: shown.Row(1)}},
	}
	if in.Earlier.Target != nil {
		f.Caption += " The lines hold 50% and 90% of the target."
		f.Series = append(f.Series, study.Memo(in.Earlier.Target, [2]int{i, j}, func() result.Series {
			lines, points := result.Series{Label: "target", Style: "line"}, pair(in.Earlier.Target.Dense, i, j, 8192)
			d := density.New(points, in.Cores)
			if d == nil {
				return lines
			}
			d.Widen(0.15)
			grid, at := figure.NewGrid(points)
			return figure.Contours(lines, grid, d.Log(at), d.Level(0.5), d.Level(0.9))
		}))
	}
	return f
}
