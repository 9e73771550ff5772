package regress

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// Cover returns a region that holds the rows, and the ground between neighbouring runs.
// It is balls around up to 200 of the rows, in units in which the rows are equally spread in every direction.
func Cover(d Data) plugin.Region {
	const centres = 200
	var region plugin.Region
	mean, _ := Moments(d.Theta)
	z := Shifted(d.Theta, mean)
	spread := math.Sqrt(Squares(z).Sum() / float64(z.Len))
	if z.Dim <= 64 {
		metric, _ := Whitening(z, 1e-6, slices.Repeat([]float64{1e-24 * spread * spread}, z.Dim))
		z, region.Metric, spread = Multiply(metric, z), RowsOf(metric), math.Sqrt(float64(z.Dim))
	}
	picks, radius := Farthest(z, min(centres, 50*z.Dim*z.Dim))
	for _, j := range picks {
		region.Points = append(region.Points, d.Theta.Point(j))
	}
	region.Radius = max(1.2*radius, 0.15*spread, min(gapBetweenRuns(d, z), spread/2), 1e-100)
	return region
}

// CoverAvoiding returns a region that holds most of the rows, and none of some other points.
func CoverAvoiding(d Data, avoided vec.Block) plugin.Region {
	const centres = 400
	region := Cover(d)
	region.Points, region.Radius = [][]float64{}, region.Radius/2
	metric := mat.NewDense(d.Theta.Dim, d.Theta.Dim, slices.Concat(region.Metric...))
	z, avoided := Multiply(metric, d.Theta), Multiply(metric, avoided.Pick(Thin(avoided.Len, 4000)))
	clear := slices.DeleteFunc(Thin(d.Len(), 8000), func(j int) bool {
		return SquaredDistances(avoided, z.Point(j)).Min() <= region.Radius*region.Radius
	})
	if len(clear) > 0 {
		picks, _ := Farthest(z.Pick(clear), centres)
		for _, j := range pick(clear, picks) {
			region.Points = append(region.Points, d.Theta.Point(j))
		}
	}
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
	return Quantile(gaps, 0.9)
}

// Nowhere is the support of a model that the data do not bear out.
func Nowhere() []plugin.Region { return []plugin.Region{{Points: [][]float64{}}} }
