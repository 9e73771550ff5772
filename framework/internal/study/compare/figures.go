package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/internal/study/figure"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

var sideNames = [2]string{"the first", "the second"}

// lowest returns a cost's lowest minimum, or the lowest point in its support if it has none.
func (c Cost) lowest() []float64 {
	if len(c.Minima) > 0 {
		var at []float64
		for _, v := range c.Minima[0].At {
			at = append(at, float64(v))
		}
		return at
	}
	inside := c.Inside()
	values := make(vec.Row, inside.Len)
	c.Value(values, inside)
	return inside.Point(floats.MinIdx(values))
}

// heights returns a cost at some points, less its lowest. It is NaN where the data do not bear it out.
func (c Cost) heights(x vec.Block) vec.Row {
	values, base := make(vec.Row, x.Len), make(vec.Row, 1)
	c.Value(values, x)
	c.Value(base, linalg.Points(x.Dim, c.lowest()))
	values.Affine(1, values, -base[0])
	return figure.Masked(values, c.Supports(x))
}

// drawContours draws two costs of two coordinates, at the same levels.
func drawContours(costs [2]Cost, coordinates []string) result.Figure {
	a, b := costs[0].Inside(), costs[1].Inside()
	grid, x := figure.NewGrid(vec.BlockOf(2, a.Len+b.Len, slices.Concat(a.Row(0), b.Row(0), a.Row(1), b.Row(1))))
	grid.Names, grid.Values = []string{"first", "second"}, [][]float64{costs[0].heights(x), costs[1].heights(x)}
	f := result.Figure{
		Name: "costs", Title: "The two costs", X: result.Axis{Label: coordinates[0]}, Y: result.Axis{Label: coordinates[1]}, Grid: grid,
		Caption: "Each line joins points of equal cost, and the marks are the minima. Both costs have the same levels, each above its own lowest point.",
	}
	levels := figure.RoundLevels(grid.Values[0])
	for k, c := range costs {
		line, marks := result.Series{Label: sideNames[k], Style: "line", Colour: k + 1}, result.Series{Style: "marks", Colour: k + 1}
		for _, m := range c.Minima {
			marks.X, marks.Y = append(marks.X, float64(m.At[0])), append(marks.Y, float64(m.At[1]))
		}
		f.Series = append(f.Series, figure.Contours(line, grid, grid.Values[k], levels...), marks)
	}
	return f
}

// drawSlices draws each cost along one coordinate, through its own lowest point.
func drawSlices(costs [2]Cost, along int, coordinates []string) result.Figure {
	f := result.Figure{
		Name: "costs", Title: "The two costs", X: result.Axis{Label: coordinates[along]}, Y: result.Axis{Label: "J"},
		Caption: "Each cost is measured from its own lowest point, and the marks are the minima.",
	}
	if len(coordinates) > 1 {
		f.Caption += " They differ most along this coordinate. The others are held at that point."
	}
	for k, c := range costs {
		lowest := c.lowest()
		lo, hi := figure.Span(c.Inside().Row(along), lowest[along:along+1])
		x := vec.NewBlock(len(lowest), 121)
		for i, v := range lowest {
			x.Row(i).Fill(v)
		}
		floats.Span(x.Row(along), lo, hi)
		marks := result.Series{Style: "marks", Colour: k + 1}
		for n, m := range c.Minima {
			if n == 0 || x.Dim == 1 { // a slice passes through no other
				marks.X, marks.Y = append(marks.X, float64(m.At[along])), append(marks.Y, float64(m.Cost))
			}
		}
		f.Series = append(f.Series, result.Series{Label: sideNames[k], Style: "line", Colour: k + 1, X: x.Row(along), Y: c.heights(x)}, marks)
	}
	return f
}

// drawGround shows where the fits differ, in two coordinates.
func drawGround(x vec.Block, worst vec.Row, across, up int, coordinates []string) result.Figure {
	return result.Figure{
		Name: "where", Title: "Where the costs differ", X: result.Axis{Label: coordinates[across]}, Y: result.Axis{Label: coordinates[up]},
		Caption: "Each point is one where both learners were seen. The fits differ there if their gradients are over three standard errors apart.",
		Series:  marked(x.Row(across), x.Row(up), worst),
	}
}

// scatter draws one side against the other.
func scatter(a, b side, z vec.Row, what string) result.Figure {
	series := marked(a.values, b.values, z)
	ends := []float64{a.values.Min(), a.values.Max()}
	return result.Figure{
		Name: "one-against-the-other", Title: "One fit against the other", X: result.Axis{Label: "the first run's " + what}, Y: result.Axis{Label: "the second run's"},
		Caption: "Fits of one cost lie on the line.", Series: append(series, result.Series{Label: "equal", Style: "dashed", X: ends, Y: ends}),
	}
}

// marked returns some points as two series: those where the fits agree, and those where they are three standard errors apart.
func marked(x, y, z vec.Row) []result.Series {
	series := []result.Series{{Label: "they agree", Style: "dots", Colour: 1}, {Label: "they differ", Style: "marks", Colour: 2}}
	for j := range x {
		s := &series[0]
		if math.Abs(z[j]) > apart {
			s = &series[1]
		}
		s.X, s.Y = append(s.X, x[j]), append(s.Y, y[j])
	}
	return series
}
