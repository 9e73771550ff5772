package compare

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/surface"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/english"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A Cost is a run's fitted formula, with some of the learner's points.
type Cost struct {
	*surface.Surface
	Given  bool // the user gave the formula
	Paths  vec.Block
	Minima []result.FittedMinimum
}

// Costs compares two fitted formulas of the same coordinates.
func Costs(a, b Cost, coordinates []string) *result.Comparison {
	if a.Inside().Len == 0 || b.Inside().Len == 0 {
		return unknown("The data do not bear one of the fits out anywhere.")
	}
	// A form that the user gave holds exactly. One that was chosen from the data is only near the truth.
	given := a.Given && b.Given
	x := commonGround(a, b, given)
	if x.Len == 0 {
		return unknown("The two learners were never seen in the same place, so their costs cannot be compared.")
	}
	var sides [2]side
	for k, c := range []Cost{a, b} {
		g := vec.NewBlock(x.Dim, x.Len)
		c.Gradient(g, x)
		for j := range x.Len {
			sides[k].values = append(sides[k].values, g.Point(j)...)
		}
		sides[k].changes = c.GradientChanges(x)
	}
	slack := 0.01
	if given {
		slack = 0
	}
	c, z := judge(sides[0], sides[1], slack, "gradients")
	if c.Points = x.Len; z != nil {
		describe(c, [2]Cost{a, b}, x, z, coordinates)
		c.Figures = append(c.Figures, scatter(sides[0], sides[1], z, "gradient"))
	}
	return c
}

// commonGround returns some of the learners' points that both fits support, if there are enough.
// In many dimensions two paths seldom meet. A given form holds all along both, so it is enough that they come near.
func commonGround(a, b Cost, given bool) vec.Block {
	const fewest = 20
	var shared, all [][]float64
	near := false
	for _, sides := range [][2]Cost{{a, b}, {b, a}} {
		own, other := sides[0], sides[1]
		x, theirs := some(own.Paths, 1000), some(other.Paths, 1000)
		inOwn, inOther, reach := own.Supports(x), other.Supports(x), min(spread(x), spread(theirs))/2
		for _, j := range surface.Where(inOwn) {
			if all = append(all, x.Point(j)); inOther[j] {
				shared = append(shared, x.Point(j))
			}
			near = near || given && distance(theirs, x.Point(j)) < reach
		}
	}
	if len(shared) < fewest && near {
		shared = all
	} else if len(shared) < fewest {
		return vec.Block{}
	}
	return some(linalg.Points(a.Paths.Dim, shared...), max(fewest, min(400, 4000/a.Paths.Dim)))
}

func some(x vec.Block, most int) vec.Block {
	return x.Pick(vec.Seed(0).Rand(0, 0).Perm(x.Len)[:min(x.Len, most)])
}

// spread returns the root mean square distance of some points from their mean.
func spread(x vec.Block) (size float64) {
	for i := range x.Dim {
		size = math.Hypot(size, stat.PopStdDev(x.Row(i), nil))
	}
	return size
}

// distance returns how far a point is from the nearest of some others.
func distance(x vec.Block, point []float64) float64 {
	squares := make(vec.Row, x.Len)
	for i, v := range point {
		squares.AddSquared(squares, x.Row(i), v)
	}
	return math.Sqrt(squares.Min())
}

// describe draws both costs, and says where they differ. z is the gradients' difference in standard errors, by point and then coordinate.
func describe(c *result.Comparison, costs [2]Cost, x vec.Block, z vec.Row, coordinates []string) {
	worst, totals, order := make(vec.Row, x.Len), make(vec.Row, x.Dim), make([]int, x.Dim)
	for k, v := range z {
		worst[k/x.Dim] = max(worst[k/x.Dim], math.Abs(v))
		totals[k%x.Dim] -= v * v
	}
	floats.ArgsortStable(totals, order)
	if x.Dim == 2 {
		c.Figures = append(c.Figures, drawContours(costs, coordinates))
	} else {
		c.Figures = append(c.Figures, drawSlices(costs, order[0], coordinates))
	}
	if x.Dim > 1 {
		c.Figures = append(c.Figures, drawGround(x, worst, min(order[0], order[1]), max(order[0], order[1]), coordinates))
	}
	if c.Verdict != different {
		return
	}
	share := float64(floats.Count(func(v float64) bool { return v > apart }, worst)) / float64(x.Len)
	c.Where = fmt.Sprintf("Their slopes differ clearly in %s of the places that both learners saw, and most of all along %s, near %[2]s = %s.",
		english.Percent(result.Number(share)), coordinates[order[0]], english.Rough(result.Number(x.Row(order[0])[floats.MaxIdx(worst)])))
}
