package change

import (
	"cmp"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
	"gonum.org/v1/gonum/mat"
)

// A profile says how much of a change has happened in each bin.
type profile []float64

// sudden returns the profile of each of some changes. It first lays the bins so that one begins at each.
func (t *timeline) sudden(changes []result.Change) (all []profile) {
	edges := t.edges(0, len(t.steps))
	for _, c := range changes {
		edges = append(edges, t.rowAt(c.Step))
	}
	t.tally(edges)
	for _, c := range changes {
		p := make(profile, len(t.bins))
		for k, b := range t.bins {
			if b.from >= c.Step {
				p[k] = 1
			}
		}
		all = append(all, p)
	}
	return all
}

// polynomials returns the Chebyshev polynomials of the step, of the degrees from first to last.
// With early set they are those of its logarithm, and so can follow a learner's first rush.
func (t *timeline) polynomials(first, last int, early bool) (all []profile) {
	for k := first; k <= last; k++ {
		p, row := profile{}, 0
		for _, b := range t.bins {
			passed, whole := float64(t.steps[row+b.rows/2]-t.steps[0]), float64(t.steps[len(t.steps)-1]-t.steps[0])
			if early {
				passed, whole = math.Log1p(passed), math.Log1p(whole)
			}
			p, row = append(p, math.Cos(float64(k)*math.Acos(1-2*passed/whole))), row+b.rows
		}
		all = append(all, p)
	}
	return all
}

// A remainder is a timeline with some causes allowed for: the functions that do not move, and some profiles.
// It asks what further profiles would explain.
type remainder struct {
	*timeline
	scores   []vec.Row    // of each bin, less what those causes explain
	overlaps []*mat.Dense // of each bin's Z with the causes, whitened; nil without any
}

func (t *timeline) given(profiles []profile) remainder {
	moving, all := t.Moving, t.Basis.Size()
	fixed := all - moving
	size, r := fixed+moving*len(profiles), remainder{timeline: t}
	if size == 0 {
		for _, b := range t.bins {
			r.scores = append(r.scores, b.score)
		}
		return r
	}
	gram, right := mat.NewDense(size, size, nil), make(vec.Row, size)
	for f := range fixed {
		right[f] = t.others.Right[moving+f]
		for g := range fixed {
			gram.Set(f, g, t.others.Gram.At(moving+f, moving+g))
		}
		if t.Penalty != nil {
			gram.Set(f, f, gram.At(f, f)+t.Penalty[moving+f])
			right[f] -= t.Penalty[moving+f] * t.Weights[moving+f]
		}
	}
	for k, b := range t.bins {
		overlap := mat.NewDense(moving, size, nil)
		for f := range moving {
			row, products := vec.Row(overlap.RawRowView(f)), b.products.RawRowView(f)
			copy(row, products[moving:])
			for m, p := range profiles {
				row[fixed+m*moving:][:moving].Affine(p[k], products, 0)
			}
			for m, p := range profiles { // the lower triangle is enough
				sums := vec.Row(gram.RawRowView(fixed + m*moving + f))
				sums.AddScaled(sums, p[k], row)
				right[fixed+m*moving+f] += p[k] * b.score[f]
			}
		}
		r.overlaps = append(r.overlaps, overlap)
	}
	whiten := inverseRoot(gram)
	white := func(v vec.Row) {
		for i := size - 1; i >= 0; i-- {
			v[i] = v[:i+1].Dot(whiten.RawTriangular().Data[i*size:])
		}
	}
	white(right)
	for k, overlap := range r.overlaps {
		score := slices.Clone(t.bins[k].score)
		for f := range moving {
			white(overlap.RawRowView(f))
			score[f] -= right.Dot(overlap.RawRowView(f))
		}
		r.scores = append(r.scores, score)
	}
	return r
}

// equations are the information and the score of some further weights.
type equations struct {
	products, overlap *mat.Dense
	score             vec.Row
}

func (r remainder) newEquations(size int) equations {
	e := equations{products: mat.NewDense(size, size, nil), score: make(vec.Row, size)}
	if r.overlaps != nil {
		e.overlap = mat.NewDense(size, r.overlaps[0].RawMatrix().Cols, nil)
	}
	return e
}

// add adds a bin, in which each profile has the given height.
func (r remainder) add(e equations, bin int, heights ...float64) {
	moving := len(e.score) / len(heights)
	for m, height := range heights {
		for f := 0; f < moving && height != 0; f++ {
			at := m*moving + f
			e.score[at] += height * r.scores[bin][f]
			for l, other := range heights {
				sums := vec.Row(e.products.RawRowView(at)[l*moving:][:moving])
				sums.AddScaled(sums, height*other, r.bins[bin].products.RawRowView(f))
			}
			if e.overlap != nil {
				sums := vec.Row(e.overlap.RawRowView(at))
				sums.AddScaled(sums, height, r.overlaps[bin].RawRowView(f))
			}
		}
	}
}

// information leaves out what the causes could mimic. Where they could mimic all, rounding is not taken for information.
func (e equations) information() *mat.Dense {
	left := mat.DenseCopyOf(e.products)
	for i := 0; i < len(e.score) && e.overlap != nil; i++ {
		row := left.RawRowView(i)
		row[i] *= 1 + 1e-7
		for k := range i + 1 {
			row[k] -= vec.Row(e.overlap.RawRowView(i)).Dot(e.overlap.RawRowView(k))
		}
	}
	return left
}

// gain returns how far the squared residuals would fall.
func (e equations) gain() float64 { return explained(e.information(), e.score) }

// follow returns the equations of the first functions, each free to change along each of some profiles.
func (r remainder) follow(functions int, profiles []profile) equations {
	e, heights := r.newEquations(functions*len(profiles)), make([]float64, len(profiles))
	for k := range r.bins {
		for m, p := range profiles {
			heights[m] = p[k]
		}
		r.add(e, k, heights...)
	}
	return e
}

// scan returns the gain of a sudden change at the start of each bin. It is 0 too near either end.
func (r remainder) scan() vec.Row {
	gains, e, later := make(vec.Row, len(r.bins)), r.newEquations(r.Moving), 0
	for k, b := range slices.Backward(r.bins) {
		r.add(e, k, 1)
		if later += b.rows; min(later, len(r.steps)-later) >= fewest {
			gains[k] = e.gain()
		}
	}
	return gains
}

// steadied returns the rows, less all of their gradients that some sudden changes and a slow one explain.
func (t *timeline) steadied(changes []result.Change) regress.Data {
	profiles := append(t.sudden(changes), t.polynomials(1, 3, false)...)
	e := t.given(t.base()).follow(t.Moving, profiles)
	whiten := inverseRoot(e.information())
	shifts := regress.Multiply(whiten.T(), regress.Multiply(whiten, vec.BlockOf(len(e.score), 1, e.score))).Point(0)
	d := t.Residuals
	d.Grad = regress.Difference(d.Grad, regress.Scaled(t.Predicted, slices.Repeat(vec.Row{-1}, d.Len())))
	for m, p := range profiles {
		weights, heights := make([]float64, t.Basis.Size()), vec.Row(nil)
		copy(weights, shifts[m*t.Moving:][:t.Moving])
		for k, b := range t.bins {
			heights = append(heights, slices.Repeat(p[k:k+1], b.rows)...)
		}
		d.Grad = regress.Difference(d.Grad, regress.Scaled(regress.Predict(t.Basis, weights, d), heights))
	}
	order := regress.Where(d.Len(), func(int) bool { return true })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(d.Run[a], d.Run[b]) })
	return d.Pick(order)
}
