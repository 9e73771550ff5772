package infer

import (
	"math"
	"slices"
	"sort"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Cover returns a region that holds the rows, and the ground between neighbouring runs.
// It is balls around up to 200 of the rows, in units in which the rows are equally spread in every direction.
func Cover(d Data) plugin.Region {
	const centres = 200
	var region plugin.Region
	mean, _ := Moments(d.Theta)
	z := linalg.Shifted(d.Theta, mean)
	spread := math.Sqrt(Squares(z).Sum() / float64(z.Len))
	if z.Dim <= 64 {
		metric, _ := Whitening(z, 1e-6, slices.Repeat([]float64{1e-24 * spread * spread}, z.Dim))
		z, region.Metric, spread = linalg.Multiply(metric, z), linalg.RowsOf(metric), math.Sqrt(float64(z.Dim))
	}
	picks, radius := Farthest(z, min(centres, 50*z.Dim*z.Dim))
	for _, j := range picks {
		region.Points = append(region.Points, d.Theta.Point(j))
	}
	region.Radius = max(1.2*radius, 0.15*spread, min(gapBetweenRuns(d, z), spread/2), 1e-100)
	return region
}

// Farthest picks up to n points, each the farthest from those before it, beginning with the one
// nearest the origin. It also returns how far any point then lies from the nearest pick.
func Farthest(x vec.Block, n int) (picks []int, radius float64) {
	nearest := slices.Repeat(vec.Row{math.Inf(1)}, x.Len)
	lengths := Squares(x)
	for next := max(0, slices.Index(lengths, lengths.Min())); len(picks) < n && nearest[next] > 0; {
		picks = append(picks, next)
		for j, square := range SquaredDistances(x, x.Point(next)) {
			if square < nearest[j] {
				nearest[j] = square
			}
		}
		next = max(0, slices.Index(nearest, nearest.Max()))
	}
	return picks, math.Sqrt(nearest.Max())
}

// gapBetweenRuns returns how far a new run is likely to pass from the old ones, or 0 for a single run.
func gapBetweenRuns(d Data, z vec.Block) float64 {
	runs := d.runs()
	if len(runs) < 2 {
		return 0
	}
	var gaps []float64
	for _, j := range Thin(d.Len(), 200) {
		squares := SquaredDistances(z, z.Point(j))
		own := runs[sort.Search(len(runs), func(k int) bool { return runs[k].hi > j })]
		squares[own.lo:own.hi].Fill(math.Inf(1))
		gaps = append(gaps, math.Sqrt(squares.Min()))
	}
	return linalg.Quantile(gaps, 0.9)
}
