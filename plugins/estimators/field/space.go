package field

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// Above infer.MostDims coordinates, the fit is made in at most this many: those along which the learner moved most.
const leadingDims = 24

// A space is where the fit is made: all of the learner's, or a projection of it.
type space struct {
	projection *plugin.Projection // nil for all
	axes       *mat.Dense
	partial    bool // the learner also moved in directions that are left out
}

// findSpace leaves out the directions along which the learner never moved and, of a wide log, all but the leading ones.
func findSpace(d infer.Data, report *infer.Report) (s space, _ error) {
	dim := d.Theta.Dim
	mean, sd := infer.Moments(d.Theta)
	if sd.Max() == 0 {
		return s, errors.New("the learner never moved, so its log shows the cost at only one point")
	}
	centred := linalg.Shifted(d.Theta, mean)
	if dim > infer.MostDims {
		s.axes, s.partial = leadingAxes(centred), true
		count, _ := s.axes.Dims()
		report.Warn("leading-directions", "",
			"The log has %d coordinates, and a cost of unknown form is fitted in at most %d. So it was fitted in the %d leading directions, "+
				"which hold %.1f%% of the points' spread, and says nothing of the others. To fit them all, give the cost's formula (--cost, for the estimator parametric).",
			dim, infer.MostDims, count, 100*infer.Squares(linalg.Multiply(s.axes, centred)).Sum()/infer.Squares(centred).Sum())
	} else {
		var unexplored []string
		if s.axes, unexplored = exploredAxes(centred, sd, report); unexplored == nil {
			return space{}, nil
		}
		report.Warn("flat-direction", "",
			"The learner never moved along %d of its %d directions (%s), so the cost there is unknown. It was fitted in the others, and a "+
				"minimum is one only among those. Log runs whose starts differ along every direction.", len(unexplored), dim, infer.Some(unexplored))
	}
	aside := linalg.Difference(centred, linalg.Multiply(s.axes.T(), linalg.Multiply(s.axes, centred)))
	reach := max(1.2*math.Sqrt(infer.Squares(aside).Max()), 1e-6*sd.Max())
	s.projection = &plugin.Projection{Centre: mean, Axes: linalg.RowsOf(s.axes), Reach: reach}
	return s, nil
}

// exploredAxes returns axes that span the points, and the names of the directions that they leave out.
func exploredAxes(centred vec.Block, sd vec.Row, report *infer.Report) (axes *mat.Dense, unexplored []string) {
	// Each coordinate is taken in units of its own spread, so that a small one is not mistaken for none.
	correlation := linalg.Products(centred, centred)
	correlation.Apply(func(i, k int, v float64) float64 { return v / float64(centred.Len) / max(sd[i]*sd[k], 1e-300) }, correlation)
	values, vectors := linalg.Eigen(correlation)
	still := len(infer.Where(len(values), func(k int) bool { return values[k] < 1e-10 }))
	if still == 0 {
		return nil, nil
	}
	dim := centred.Dim
	moved := mat.NewDense(dim, dim-still, nil)
	moved.Apply(func(i, k int, _ float64) float64 { return vectors.At(i, still+k) * sd[i] }, moved)
	var qr mat.QR
	var q mat.Dense
	qr.Factorize(moved)
	qr.QTo(&q)
	for k := dim - still; k < dim; k++ {
		unexplored = append(unexplored, report.Direction(mat.Col(nil, k, &q)))
	}
	return plainAxes(q.Slice(0, dim, 0, dim-still)), unexplored
}

// plainAxes returns orthonormal axes with the span of some others, as near as may be to the
// coordinates' own. A cost that is a short polynomial in the coordinates then stays one.
func plainAxes(columns mat.Matrix) *mat.Dense {
	dim, count := columns.Dims()
	axes, left := mat.NewDense(count, dim, nil), infer.Product(columns, columns.T()) // the projector on what they do not yet span
	for k := range count {
		best := 0
		for i := range dim {
			if left.At(i, i) > left.At(best, best)+1e-9 {
				best = i
			}
		}
		axis := vec.Row(axes.RawRowView(k))
		axis.Affine(1/math.Sqrt(left.At(best, best)), left.RawRowView(best), 0)
		left.RankOne(left, -1, axes.RowView(k), axes.RowView(k))
	}
	return axes
}

// leadingAxes returns the directions of greatest spread, by a few rounds of subspace iteration.
// It takes those that hold 99% of the spread, as far as the rows are enough to fit them.
func leadingAxes(centred vec.Block) *mat.Dense {
	most := max(1, min(leadingDims, centred.Len/20))
	axes := mat.NewDense(most+8, centred.Dim, nil)
	vec.Seed(0).Stream(0, 0).Normal(axes.RawMatrix().Data)
	var svd mat.SVD
	for range 5 {
		var v mat.Dense
		svd.Factorize(linalg.Products(linalg.Multiply(axes, centred), centred), mat.SVDThinV)
		svd.VTo(&v)
		axes = mat.DenseCopyOf(v.T())
	}
	spreads, left := svd.Values(nil), infer.Squares(centred).Sum()
	count := 0
	for enough := left / 100; count < most && left > enough; count++ {
		left -= spreads[count]
	}
	return mat.DenseCopyOf(axes.Slice(0, count, 0, centred.Dim))
}

// project returns the rows as the fit sees them.
func (s space) project(d infer.Data) infer.Data {
	if s.projection != nil {
		d.Theta = linalg.Multiply(s.axes, linalg.Shifted(d.Theta, s.projection.Centre))
		d.Grad = linalg.Multiply(s.axes, d.Grad)
	}
	return d
}

// direction takes one of the fit's back to the learner's coordinates.
func (s space) direction(v vec.Row) vec.Row {
	if s.projection == nil {
		return slices.Clone(v)
	}
	return times(s.axes.T(), v)
}

// point does the same for a point.
func (s space) point(z vec.Row) vec.Row {
	x := s.direction(z)
	if s.projection != nil {
		x.Add(x, s.projection.Centre)
	}
	return x
}
