package parametric

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// Adam's steps give each coordinate's gradient only up to a positive factor, one for each run.
// For any values of the unknowns, the best factors have a closed form, so the search never sees them.

// scales holds each run's factors.
type scales map[int][]scale

// A scale is one coordinate's in one run.
type scale struct {
	factor float64
	// mimic says, for each number, how much of its effect a change of the factor would have too.
	mimic []float64
}

// eachRun visits the rows lo, …, hi−1 of each run.
func eachRun(runs []int, visit func(run, lo, hi int)) {
	for lo, hi := 0, 0; lo < len(runs); lo = hi {
		for hi < len(runs) && runs[hi] == runs[lo] {
			hi++
		}
		visit(runs[lo], lo, hi)
	}
}

// normalise gives each coordinate of each run the mean square 1, so that all count alike.
func normalise(d infer.Data) {
	eachRun(d.Run, func(_, lo, hi int) {
		for i := range d.Grad.Dim {
			g := d.Grad.Row(i)[lo:hi]
			g.Affine(math.Sqrt(float64(hi-lo)/max(g.Dot(g), 1e-300)), g, 0)
		}
	})
}

// fitScales returns the factors that take some predictions nearest to the rows' g.
func fitScales(d infer.Data, predicted vec.Block) scales {
	all := scales{}
	eachRun(d.Run, func(run, lo, hi int) {
		for i := range predicted.Dim {
			f := predicted.Row(i)[lo:hi]
			all[run] = append(all[run], scale{factor: max(0, f.Dot(d.Grad.Row(i)[lo:])) / max(f.Dot(f), 1e-300)})
		}
	})
	return all
}

// apply returns the predictions times their factors.
func (s scales) apply(predicted vec.Block, runs []int) vec.Block {
	out := vec.NewBlock(predicted.Dim, predicted.Len)
	eachRun(runs, func(run, lo, hi int) {
		for i, one := range s[run] {
			out.Row(i)[lo:hi].Affine(one.factor, predicted.Row(i)[lo:], 0)
		}
	})
	return out
}

// findMimics regresses each number's slopes on the predictions themselves.
func (s scales) findMimics(t tangent, d infer.Data, predicted vec.Block) {
	dim := predicted.Dim
	eachRun(d.Run, func(run, lo, hi int) {
		for i := range dim {
			s[run][i].mimic = make([]float64, t.Size())
		}
		for from := lo; from < hi; from += vec.Width {
			slopes := t.slopes(d.Slice(from, min(hi, from+vec.Width)), t.values, t.widths)
			for i := range dim {
				f := predicted.Row(i)[lo:hi]
				size := max(f.Dot(f), 1e-300)
				for k := range t.Size() {
					s[run][i].mimic[k] += slopes.Row(k*dim+i).Dot(f[from-lo:]) / size
				}
			}
		}
	})
}

// project takes out of the slopes what the factors would undo, and scales the rest.
func (s scales) project(slopes, predicted vec.Block, runs []int) {
	eachRun(runs, func(run, lo, hi int) {
		for i, one := range s[run] {
			for k, mimic := range one.mimic {
				row := slopes.Row(k*predicted.Dim + i)[lo:hi]
				before := row.Dot(row)
				row.AddScaled(row, -mimic, predicted.Row(i)[lo:])
				if row.Affine(one.factor, row, 0); row.Dot(row) < 1e-20*before*one.factor*one.factor {
					row.Fill(0) // only rounding is left
				}
			}
		}
	})
}
