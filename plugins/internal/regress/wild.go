package regress

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// One mistyped cell, or one run that blew up, would outweigh all other rows in a least-squares fit.
// The tests here find such rows. They are coarse on purpose, since leaving out ordinary large
// gradients would bias the fit.

// Beyond this, the squares of a fit would overflow.
const overflowing = 1e50

// dropFar leaves out the rows whose θ lies far beyond where the other runs ever go.
// A run that ends with such rows has diverged, and is left out whole.
func (r *Report) dropFar(d Data) Data {
	runs := d.runs()
	farIn := slices.Repeat([]int{-1}, d.Len()) // a coordinate in which each row is far
	some := Thin(d.Len(), 1<<20/d.Theta.Dim+64)
	for i := range d.Theta.Dim {
		distances := make(vec.Row, d.Len())
		centre := Quantile(pick(d.Theta.Row(i), some), 0.5)
		for j, v := range d.Theta.Row(i) {
			distances[j] = math.Abs(v - centre)
		}
		limit := farLimit(distances, runs, d.Theta.Dim)
		for j, distance := range distances {
			if distance > min(limit, overflowing) {
				farIn[j] = i
			}
		}
	}
	dropped := make([]bool, d.Len())
	for _, run := range runs {
		far := Where(run.hi-run.lo, func(k int) bool { return farIn[run.lo+k] >= 0 })
		if n := len(far); n > 2 && far[n-1]+run.lo == run.hi-1 {
			r.wild = append(r.wild, fmt.Sprintf("all of %s, which diverges by step %d", r.runName(d.Run[run.lo]), d.Step[run.lo+far[0]]))
			copy(dropped[run.lo:run.hi], slices.Repeat([]bool{true}, run.hi-run.lo))
			continue
		}
		for _, k := range far {
			j := run.lo + k
			r.wild = append(r.wild, fmt.Sprintf("%s at step %d, where %s is %.4g",
				r.runName(d.Run[j]), d.Step[j], r.Coordinates()[farIn[j]], d.Theta.Row(farIn[j])[j]))
			d.dropAround(dropped, j)
		}
	}
	return d.without(dropped)
}

// farLimit returns the distance from the centre beyond which a row is far, in one coordinate.
// With many runs it is a multiple of how far most runs reach. With few, that is uncertain, so the
// multiple is larger. With many coordinates it is larger too, since one of them would pass it by chance.
func farLimit(distances vec.Row, runs []span, dim int) float64 {
	var reaches []float64
	for _, run := range runs {
		reaches = append(reaches, distances[run.lo:run.hi].Max())
	}
	usual, multiple := Quantile(reaches, 0.85), 8+4*math.Log10(float64(dim))
	switch {
	case len(runs) < 3:
		usual, multiple = slices.Sorted(slices.Values(distances))[len(distances)-3], 100*multiple
	case len(runs) < 20:
		multiple *= 10
	}
	if usual == 0 { // the coordinate seldom moves
		return math.Inf(1)
	}
	return multiple * usual
}

// dropAround marks a row and its neighbours, since a gradient that is read off the iterates takes in up to three of them.
func (d Data) dropAround(dropped []bool, j int) {
	for k := max(0, j-2); k <= min(j+2, d.Len()-1); k++ {
		dropped[k] = dropped[k] || d.Run[k] == d.Run[j]
	}
}

func (d Data) without(dropped []bool) Data {
	if !slices.Contains(dropped, true) {
		return d
	}
	return d.Pick(Where(d.Len(), func(j int) bool { return !dropped[j] }))
}

// DropWild leaves out the rows whose residual is many times that of the rows nearest to them, and
// that of the log as a whole. Before there is a model, the gradients stand in for the residuals.
func (r *Report) DropWild(d Data, residuals vec.Block) Data {
	const (
		suspects   = 40
		neighbours = 12
		ratio      = 20 * 20 // of the squares
	)
	if d.Len() < fewestRows {
		return d
	}
	squares := Squares(residuals)
	order := Where(d.Len(), func(int) bool { return true })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(squares[b], squares[a]) })
	largest := order[:min(suspects, d.Len()/10+1)]
	usual := vec.Row(pick(squares, order[len(largest):])).Sum() / float64(d.Len()-len(largest))
	if !(squares[order[0]] > ratio*usual) {
		return d
	}
	dropped := make([]bool, d.Len())
	for _, j := range largest {
		if dropped[j] || !(squares[j] > ratio*usual) {
			continue
		}
		// A run's first gradients may be far larger than any later one, but each is then followed by one of its own order.
		if later := j + 2; j == 0 || d.Run[j-1] != d.Run[j] {
			if later < d.Len() && d.Run[later] == d.Run[j] && squares[later] > squares[j]/(ratio*ratio) && squares[later] > usual {
				continue
			}
		}
		distances := SquaredDistances(d.Theta, d.Theta.Point(j))
		for k := max(0, j-2); k <= min(j+2, d.Len()-1); k++ {
			distances[k] = math.Inf(1)
		}
		radius := slices.Sorted(slices.Values(distances))[min(neighbours, d.Len()-6)]
		near := vec.Row(pick(squares, Where(d.Len(), func(k int) bool { return distances[k] <= radius && !dropped[k] })))
		if squares[j] > ratio*near.Sum()/float64(len(near)) {
			r.wild = append(r.wild, fmt.Sprintf("%s around step %d", r.runName(d.Run[j]), d.Step[j]))
			d.dropAround(dropped, j)
		}
	}
	return d.without(dropped)
}
