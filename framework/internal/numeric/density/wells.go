package density

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// Wells divides space among the wells that some draws establish.
//
// Two wells are established if, along some direction, the draws are sparser between them than on
// either side, by more than chance allows. The draws are cut there, and each side is searched again.
type Wells struct {
	direction    vec.Row // nil for one well
	cut          float64
	below, above *Wells
}

// FindWells searches up to 8,192 of the draws.
func FindWells(x vec.Block) *Wells {
	x = x.Slice(0, min(x.Len, 8192))
	// A direction that was sought among many coordinates shows a deeper dip by chance.
	w, best := &Wells{}, 4+0.25*math.Log(float64(x.Dim))
	for _, direction := range directions(x) {
		if cut, errors := deepestDip(shadow(x, direction)); errors > best {
			w.direction, w.cut, best = direction, cut, errors
		}
	}
	if w.direction != nil {
		below, above := w.sides(x)
		w.below, w.above = FindWells(x.Pick(below)), FindWells(x.Pick(above))
	}
	return w
}

func (w *Wells) sides(x vec.Block) (below, above []int) {
	for j, v := range shadow(x, w.direction) {
		if v < w.cut {
			below = append(below, j)
		} else {
			above = append(above, j)
		}
	}
	return below, above
}

// Members returns the indices of the points that lie in each well.
func (w *Wells) Members(x vec.Block) (all [][]int) {
	if w.direction == nil {
		every := make([]int, x.Len)
		for j := range every {
			every[j] = j
		}
		return [][]int{every}
	}
	below, above := w.sides(x)
	for k, side := range [][]int{below, above} {
		for _, members := range []*Wells{w.below, w.above}[k].Members(x.Pick(side)) {
			for m, j := range members {
				members[m] = side[j]
			}
			all = append(all, members)
		}
	}
	return all
}

func shadow(x vec.Block, direction vec.Row) vec.Row {
	along := make(vec.Row, x.Len)
	for i, weight := range direction {
		if weight != 0 {
			along.AddScaled(along, weight, x.Row(i))
		}
	}
	return along
}

// deepestDip counts values in windows of several widths. It returns the place where a count falls
// furthest below the highest ones on both its sides, and by how many standard errors.
func deepestDip(values vec.Row) (place, errors float64) {
	const bins = 240
	low, width := values.Min(), (values.Max()-values.Min())/bins
	if !(width > 0 && width < math.Inf(1)) {
		return 0, 0
	}
	below := make([]float64, bins+2) // how many values lie below each edge
	for _, v := range values {
		below[1+int((v-low)/width)]++
	}
	floats.CumSum(below, below)
	for _, window := range []int{4, 8, 14, 22, 32, 48} {
		counts := make(vec.Row, len(below)-window)
		counts.Sub(below[window:], below)
		for k, count := range counts {
			rim := min(counts[:k+1].Max(), counts[k:].Max())
			if dip := (rim - count) / math.Sqrt(rim+count+1); dip > errors {
				level := slices.IndexFunc(counts[k:], func(c float64) bool { return c != count })
				place, errors = low+width*(float64(k)+float64(window+level-1)/2), dip
			}
		}
	}
	return place, errors
}

// directions returns those along which the draws may fall into two groups: the coordinates, and
// the direction that best parts the two sides of each principal axis.
func directions(x vec.Block) (all []vec.Row) {
	for i := range x.Dim {
		all = append(all, make(vec.Row, x.Dim))
		all[i][i] = 1
	}
	if x.Dim == 1 || x.Dim > 64 || x.Len < 25*x.Dim {
		return all
	}
	var covariance mat.SymDense
	var factor mat.Cholesky
	stat.CovarianceMatrix(&covariance, mat.NewDense(x.Dim, x.Len, x.Flat()).T(), nil)
	if !(covariance.Trace() < 1e200) || !factor.Factorize(&covariance) {
		return all
	}
	_, axes := linalg.Eigen(&covariance)
	starts := slices.Clone(all)
	for k := range x.Dim {
		starts = append(starts, mat.Col(nil, k, axes))
	}
	for _, direction := range starts {
		for range 12 {
			direction = sharpen(x, &factor, direction)
		}
		all = append(all, direction)
	}
	return all
}

// sharpen cuts the draws in two along a direction, and returns Fisher's discriminant of the two sides.
// The cut is soft, so that a direction which parts them only a little can still improve.
func sharpen(x vec.Block, covariance *mat.Cholesky, direction vec.Row) vec.Row {
	along := shadow(x, direction)
	mean, sd := stat.MeanStdDev(along, nil)
	along.Affine(1/sd, along, -mean/sd)
	middle := stat.Moment(3, along, nil) / 2 // halfway between two narrow groups
	side := make(vec.Row, x.Len)
	slope := 0.0
	for j, v := range along {
		u := 2 * (v - middle)
		root := math.Sqrt(1 + u*u)
		side[j], slope = u/root, slope+2/(root*root*root)
	}
	side.Affine(1, side, -side.Sum()/float64(x.Len))
	// Taking off the mean slope leaves what a Gaussian would not give, as in FastICA.
	side.AddScaled(side, -slope/float64(x.Len), along)
	pull := mat.NewVecDense(x.Dim, nil)
	for i := range x.Dim {
		pull.SetVec(i, x.Row(i).Dot(side))
	}
	covariance.SolveVecTo(pull, pull) // its error says only that the scales are far apart
	return pull.RawVector().Data
}
