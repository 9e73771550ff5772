// Package figure lays out the numbers that figures show: ranges, histograms, grids and contours.
package figure

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Span returns an interval that holds nearly all of each row, with a margin.
func Span(rows ...vec.Row) (lo, hi float64) {
	lo, hi = math.Inf(1), math.Inf(-1)
	for _, row := range rows {
		sorted := slices.Sorted(slices.Values(row))
		lo, hi = min(lo, sorted[len(sorted)/500]), max(hi, sorted[len(sorted)-1-len(sorted)/500])
	}
	margin := max(0.08*(hi-lo), 1e-9*math.Abs(hi), 1e-300)
	return lo - margin, hi + margin
}

// Histogram returns a density at the middles of even bins.
func Histogram(values vec.Row, lo, hi float64, bins int) (x, density []float64) {
	width := (hi - lo) / float64(bins)
	density = make([]float64, bins)
	for _, v := range values {
		if k := (v - lo) / width; k >= 0 && k < float64(bins) {
			density[int(k)] += 1 / (width * float64(len(values)))
		}
	}
	return floats.Span(make([]float64, bins), lo+width/2, hi-width/2), density
}

// NewGrid returns an even grid over points of one or two coordinates, and its own points.
func NewGrid(over vec.Block) (g result.Grid, points vec.Block) {
	axis := func(i int) []float64 {
		lo, hi := Span(over.Row(i))
		return floats.Span(make([]float64, []int{200, 56}[over.Dim-1]), lo, hi)
	}
	g.X = axis(0)
	if over.Dim == 1 {
		return g, vec.BlockOf(1, len(g.X), g.X)
	}
	g.Y, points = axis(1), vec.NewBlock(2, len(g.X)*len(g.X))
	for j := range points.Len {
		points.SetPoint(j, []float64{g.X[j%len(g.X)], g.Y[j/len(g.X)]})
	}
	return g, points
}

// Contours adds to a series the lines along which values on a grid cross each level.
func Contours(into result.Series, g result.Grid, values []float64, levels ...float64) result.Series {
	type point [2]float64
	n := len(g.X)
	for _, level := range levels {
		// Each square joins the crossings on its sides, with the higher ground on the left.
		next, entered := map[point]point{}, map[point]bool{}
		var starts []point
		for c := range len(values) - n {
			if c%n == n-1 || math.IsNaN(values[c]+values[c+1]+values[c+n]+values[c+n+1]) {
				continue
			}
			var falls, rises []point
			for corners, k := []int{c, c + 1, c + n + 1, c + n, c}, 0; k < 4; k++ {
				a, b := min(corners[k], corners[k+1]), max(corners[k], corners[k+1])
				if t := (level - values[a]) / (values[b] - values[a]); values[a] > level != (values[b] > level) {
					p := point{g.X[a%n] + t*(g.X[b%n]-g.X[a%n]), g.Y[a/n] + t*(g.Y[b/n]-g.Y[a/n])}
					if values[corners[k]] > level {
						falls = append(falls, p)
					} else {
						rises = append(rises, p)
					}
				}
			}
			for k, p := range falls {
				next[p], entered[rises[k]], starts = rises[k], true, append(starts, p)
			}
		}
		open := slices.DeleteFunc(slices.Clone(starts), func(p point) bool { return entered[p] })
		for _, p := range append(open, starts...) {
			if _, ok := next[p]; !ok {
				continue
			}
			for more := true; more; {
				into.X, into.Y = append(into.X, p[0]), append(into.Y, p[1])
				from := p
				p, more = next[from]
				delete(next, from)
			}
			into.X, into.Y = append(into.X, math.NaN()), append(into.Y, math.NaN())
		}
	}
	return into
}

// Shade marks those points of a grid that fail a test. It also returns the test's results as 0 and 1.
func Shade(label string, points vec.Block, passed []bool) (shade result.Series, flags []float64) {
	shade = result.Series{Label: label, Style: "shade"}
	flags = make([]float64, points.Len)
	for j, ok := range passed {
		if ok {
			flags[j] = 1
			continue
		}
		point := append(points.Point(j), 0) // on a line, the mark lies on the axis
		shade.X, shade.Y = append(shade.X, point[0]), append(shade.Y, point[1])
	}
	return shade, flags
}

// LevelLabels returns the text that gives each contour its level. The labels take turns on the two sides, to stay apart.
func LevelLabels(colour int, g result.Grid, values []float64, levels ...float64) result.Series {
	labels := result.Series{Style: "text", Colour: colour}
	for k, level := range levels {
		line := Contours(result.Series{}, g, values, level)
		if len(line.X) == 0 {
			continue
		}
		at := floats.MaxIdx(line.Y)
		if k%2 == 1 {
			at = floats.MinIdx(line.Y)
		}
		labels.X, labels.Y = append(labels.X, line.X[at]), append(labels.Y, line.Y[at])
		labels.Text = append(labels.Text, strconv.FormatFloat(level, 'g', 3, 64))
	}
	return labels
}

// Round returns a number with two digits.
func Round(v float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 2, 64), 64)
	return rounded
}

// Masked returns some values, with NaN in place of those that are not supported.
func Masked(values vec.Row, supported []bool) vec.Row {
	out := slices.Clone(values)
	for j, ok := range supported {
		if !ok {
			out[j] = math.NaN()
		}
	}
	return out
}

// RoundLevels returns a few levels that divide a grid's area, more finely where the cost is low.
func RoundLevels(cost vec.Row) (levels []float64) {
	known := slices.DeleteFunc(slices.Sorted(slices.Values(cost)), math.IsNaN)
	for _, share := range []float64{0.015, 0.06, 0.14, 0.27, 0.45, 0.65, 0.85} {
		if len(known) > 0 {
			levels = append(levels, Round(known[int(share*float64(len(known)))]))
		}
	}
	return slices.Compact(levels)
}
