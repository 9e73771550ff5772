package reference

import (
	"math"
	"math/rand/v2"

	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A shape is the Gaussian that matches a well at its bottom.
type shape struct {
	centre        vec.Row
	root, inverse *mat.TriDense // L, a root of its covariance
	logVolume     float64
}

// shapes returns those of the wells that have one.
func (t Target) shapes(wells []search.Minimum) (all []shape) {
	for _, well := range wells {
		if len(well.X) > fullCovariance {
			break
		}
		var factor mat.Cholesky
		var covariance mat.SymDense
		if hessian := search.Hessian(t.Cost, well.X); hessian == nil || !factor.Factorize(hessian) || factor.InverseTo(&covariance) != nil {
			continue
		}
		if covariance.ScaleSym(1/t.Beta, &covariance); factor.Factorize(&covariance) {
			s := shape{centre: well.X, root: &mat.TriDense{}, inverse: &mat.TriDense{}, logVolume: factor.LogDet() / 2}
			factor.LTo(s.root)
			s.inverse.InverseTri(s.root) // its error says only that the scales are far apart
			all = append(all, s)
		}
	}
	return all
}

// stretched reports whether the well is far longer than it is wide along the coordinates, as strong correlations make it.
func (s shape) stretched(widths []float64) bool {
	for i, width := range widths {
		if floats.Norm(mat.Row(nil, i, s.root), 2) > 5*width {
			return true
		}
	}
	return false
}

// hop lets chains cross barriers of any height. Each picks two wells at random, and proposes the
// point that stands to the second as its own stands to the first. Picking them the other way round leads back.
func (c *chains) hop(shapes []shape, rng *rand.Rand) {
	x := c.at.x
	proposed, gains := vec.NewBlock(x.Dim, x.Len), make(vec.Row, x.Len)
	for j := range x.Len {
		pair := rng.Perm(len(shapes))
		from, to, point := shapes[pair[0]], shapes[pair[1]], vec.Row(x.Point(j))
		point.Sub(point, from.centre)
		var z, y mat.VecDense
		z.MulVec(from.inverse, mat.NewVecDense(x.Dim, point))
		y.MulVec(to.root, &z)
		point.Add(y.RawVector().Data, to.centre)
		proposed.SetPoint(j, point)
		gains[j] = to.logVolume - from.logVolume
	}
	next := c.locate(proposed)
	for j, gain := range gains {
		if math.Log(rng.Float64()) < gain+c.Beta*(c.at.value[j]-next.value[j]) {
			x.SetPoint(j, next.x.Point(j))
			c.at.u.SetPoint(j, next.u.Point(j))
			c.at.value[j] = next.value[j]
		}
	}
}
