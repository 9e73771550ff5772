package infer

import (
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// One mistyped cell, or one run that blew up, would outweigh all other rows in a least-squares fit.
// The tests here find such rows. They are coarse on purpose, since leaving out ordinary large
// gradients would bias the fit.

// Beyond this, the squares of a fit would overflow.
const overflowing = 1e50

// An outlier is some rows that lie out of line, and where in the log that is.
type outlier struct {
	span
	place string
}

// dropWild leaves out the rows whose θ or whose step is far out of line.
func (r *Report) dropWild(d Data) Data {
	d = r.drop(d, r.farRows(d))
	return r.drop(d, r.spikes(d))
}

// drop leaves out some outliers, but for those whose gradients the other rows predict. Those are far, and say most.
func (r *Report) drop(d Data, outliers []outlier) Data {
	without := func(outliers []outlier) Data {
		dropped := make([]bool, d.Len())
		for _, o := range outliers {
			for j := max(0, o.lo-spoilt); j < min(o.hi+spoilt, d.Len()); j++ {
				dropped[j] = dropped[j] || d.Run[j] == d.Run[o.lo]
			}
		}
		return d.Pick(Where(d.Len(), func(j int) bool { return !dropped[j] }))
	}
	if outliers == nil {
		return d
	}
	if tame := without(outliers); d.Theta.Dim <= MostDims && tame.Len() >= fewestRows {
		predict := FitAffine(tame)
		outliers = slices.DeleteFunc(outliers, func(o outlier) bool {
			predicted := predict(d.Theta.Slice(o.lo, o.hi))
			shares := Squares(linalg.Difference(d.Grad.Slice(o.lo, o.hi), predicted))
			shares.Div(shares, Squares(predicted))
			return shares.Max() < 0.5 && Squares(predicted).Max() < overflowing
		})
	}
	for k, o := range outliers {
		if k == 0 || o.lo > outliers[k-1].lo+spoilt || d.Run[o.lo] != d.Run[outliers[k-1].lo] {
			r.wild = append(r.wild, o.place)
		}
	}
	return without(outliers)
}

// farRows returns the rows whose θ lies far beyond where the other runs ever go. A run that ends with such rows has diverged.
func (r *Report) farRows(d Data) (all []outlier) {
	runs := d.runs()
	farIn := slices.Repeat([]int{-1}, d.Len()) // a coordinate in which each row is far
	some := Thin(d.Len(), 1<<20/d.Theta.Dim+64)
	for i := range d.Theta.Dim {
		distances := make(vec.Row, d.Len())
		centre := linalg.Quantile(pick(d.Theta.Row(i), some), 0.5)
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
	for _, run := range runs {
		far := Where(run.hi-run.lo, func(k int) bool { return farIn[run.lo+k] >= 0 })
		if n := len(far); n > spoilt && far[n-1]+run.lo == run.hi-1 {
			all = append(all, outlier{run, fmt.Sprintf("all of %s, which diverges by step %d", r.runName(d.Run[run.lo]), d.Step[run.lo+far[0]])})
			continue
		}
		for _, k := range far {
			j := run.lo + k
			all = append(all, outlier{span{j, j + 1}, fmt.Sprintf("%s at step %d, where %s is %.4g",
				r.runName(d.Run[j]), d.Step[j], r.Coordinates()[farIn[j]], d.Theta.Row(farIn[j])[j])})
		}
	}
	return all
}

// farLimit returns the distance from the centre beyond which a row is far, in one coordinate.
// With many runs it is a multiple of how far most runs reach. With few, that is uncertain, so the
// multiple is larger. With many coordinates it is larger too, since one of them would pass it by chance.
func farLimit(distances vec.Row, runs []span, dim int) float64 {
	var reaches []float64
	for _, run := range runs {
		reaches = append(reaches, distances[run.lo:run.hi].Max())
	}
	usual, multiple := linalg.Quantile(reaches, 0.85), 8+4*math.Log10(float64(dim))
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

// One bad row spoils this many on either side, since a gradient that is read off the steps takes in up to three.
const spoilt = 2

// spikes returns each row whose step is many times those of the rows before and after it.
// A run's first steps have nothing before them, and are none. Nor are those after a leap of θ, such as a restart within a stream.
func (r *Report) spikes(d Data) (all []outlier) {
	const ratio = 20 * 20 // of the squares
	if d.Len() < fewestRows {
		return nil
	}
	squares := Squares(d.Grad)
	for j := 0; j < d.Len() && d.Reading.Averaged && d.Rate[j] > 0; j++ {
		squares[j] *= d.Rate[j] * d.Rate[j]
	}
	moves := append(vec.Row{0}, Squares(linalg.Difference(d.Theta.Slice(1, d.Len()), d.Theta.Slice(0, d.Len()-1)))...) // into each row
	usual, usualMove := linalg.Median(squares), linalg.Median(moves)
	leapt := func(j int) bool { return !d.Reading.Averaged && moves[j-spoilt:j+1].Max() > ratio*usualMove }
	for _, run := range d.runs() {
		for j := run.lo + spoilt + 1; j < run.hi; j++ {
			before := squares[max(run.lo, j-3*spoilt) : j-spoilt]
			after := squares[min(run.hi, j+spoilt+1):min(run.hi, j+3*spoilt+1)]
			if squares[j] > ratio*max(usual, before.Max(), after.Max()) && usual > 0 && !leapt(j) {
				all = append(all, outlier{span{j, j + 1}, fmt.Sprintf("%s around step %d", r.runName(d.Run[j]), d.Step[j])})
			}
		}
	}
	return all
}
