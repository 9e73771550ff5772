package replay

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/optimiser"
)

// With logged gradients, some optimiser must reproduce each step u to rounding. That is the declared one,
// or another with the same settings, or SGD with any:
//
//	u = a·g + b·(the g before) + μ·(the u before) + c·θ
//
// A regression finds those weights. These are its terms, after which come the steps of each optimiser.
const (
	ownGradient = iota
	earlierGradient
	earlierStep
	earlierMove // the same, for a momentum that holds the rate
	position
	declaredStep
)

// recipes lists the sets of terms to try, the declared optimiser first and then the simplest.
func recipes() [][]int {
	all := [][]int{{declaredStep}, {ownGradient}, {ownGradient, earlierStep}, {ownGradient, earlierMove}}
	for k, kind := range optimiser.Kinds() {
		if kind.Adaptive {
			all = append(all, []int{declaredStep + 1 + k})
		}
	}
	var withDecay [][]int
	for _, recipe := range append(all, []int{ownGradient, earlierGradient, earlierStep}) {
		withDecay = append(withDecay, recipe, append(slices.Clone(recipe), position))
	}
	return withDecay
}

// An equation is one step, with the terms that might explain it.
type equation struct {
	step  vec.Row
	terms []vec.Row
	slack float64 // how far rounding alone could put it off
}

// equations returns an equation for some of the steps, in stretches. Each takes its gradient from so many rows later.
// Steps that are hardly longer than their rounding say nothing, and are left out.
func (l *log) equations(sample []stretch, later int, clip float64) (all []equation) {
	most, kinds := max(20, 8_000/l.Dim), append([]optimiser.Kind{l.Kind()}, optimiser.Kinds()...)
	for _, s := range sample {
		if !s.first && l.Kind().Adaptive { // its state comes from all the rows before
			continue
		}
		var states [][]optimiser.Optimiser
		for _, kind := range kinds {
			states = append(states, newState(kind, l.Dim))
		}
		count := 0
		take := func(e *equation, row record, g vec.Row, rate float64) {
			e.terms = make([]vec.Row, declaredStep)
			e.terms[ownGradient], e.terms[position] = g, l.Theta(row)
			update := optimiser.Update{Rate: rate, Count: float64(count + 1), Span: 1, Seen: count}
			for _, state := range states {
				step := make(vec.Row, l.Dim)
				l.eachUpdate(row, update, func(i int, u optimiser.Update) { step[i] = state[i].Step(l.Theta(row)[i], g[i], u) * u.Rate / rate })
				e.terms = append(e.terms, step)
			}
			count++
		}
		if g := l.Gradient(s.rows[0]); later == 1 && g.Dot(g) > 0 { // the update that it made came before the first row
			take(&equation{}, s.rows[0], cut(g, clip), 1)
		}
		var before equation
		for k := 0; k+1 < len(s.rows) && k <= max(24, most/len(sample)) && len(all) < 2*most; k++ {
			row, next := s.rows[k], s.rows[k+1]
			rate, g := s.rows[k+later].Rate(), cut(l.Gradient(s.rows[k+later]), clip)
			if !l.Rated {
				rate = 1
			}
			if !result.Number(g.Sum() / rate).Known() { // a scaler skips such a step
				continue
			}
			e := equation{step: l.move(row, next)}
			e.step.Affine(1/rate, e.step, 0)
			take(&e, row, g, rate)
			length := floats.Norm(e.step, 2)
			e.slack = exactly*length + 2*(rounding(l.Theta(row))/rate+rounding(g)/floats.Norm(g, 2)*length)
			if before.step != nil && e.slack < length/4 {
				e.terms[earlierGradient], e.terms[earlierStep], e.terms[earlierMove] = before.terms[ownGradient], before.step, l.move(s.rows[k-1], row)
				e.terms[earlierMove].Affine(1/rate, e.terms[earlierMove], 0)
				all = append(all, e)
			}
			before = e
		}
	}
	return all
}

// cut returns a copy of a gradient that is no longer than clip, unless that is 0.
func cut(g vec.Row, clip float64) vec.Row {
	g = slices.Clone(g)
	if size := floats.Norm(g, 2); clip > 0 && size > clip {
		g.Affine(clip/size, g, 0)
	}
	return g
}

// rounding returns how far a vector may be from the truth, by the digits or the bits that it was saved with.
// That is at least a float32's error.
func rounding(v vec.Row) float64 {
	const halfBits = 42 // a number of 16 bits leaves this many of a float64's empty
	sum, relative := 0.0, 1.0/256
	for _, x := range v {
		if bits.TrailingZeros64(math.Float64bits(x)) < halfBits {
			relative = 2e-7
		}
	}
	for _, x := range v {
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(math.Abs(x), 'e', -1, 64), "e")
		power, _ := strconv.Atoi(exponent)
		if unit := max(math.Pow10(power-max(3, len(mantissa)-2)), relative*math.Abs(x)); x != 0 {
			sum += unit * unit
		}
	}
	return math.Sqrt(sum)
}

// An explanation is a recipe's weights, by term, and the share of the steps that they explain.
type explanation struct {
	first   int // the recipe's main term
	weights map[int]float64
	share   float64
}

// gain returns the size of the steps, over what the gradients and the rate give.
func (e explanation) gain() float64 { return e.weights[e.first] + e.weights[earlierGradient] }
func (e explanation) exact() bool   { return math.Abs(math.Abs(e.gain())-1) < exactly }

// explain fits a recipe. It fits again to the steps that it explains best, so that a few odd ones do not sway it.
func explain(all []equation, recipe []int) explanation {
	e := explanation{first: recipe[0], weights: map[int]float64{}}
	misses, limit := make([]float64, len(all)), math.Inf(1)
	for range 4 {
		gram, right := mat.NewDense(len(recipe), len(recipe), nil), mat.NewVecDense(len(recipe), nil)
		for k, q := range all {
			if misses[k] > limit {
				continue
			}
			main := q.terms[e.first]
			weight := 1 / (q.slack*q.slack + 1e-4*main.Dot(main)*e.gain()*e.gain())
			for i, term := range recipe {
				right.SetVec(i, right.AtVec(i)+weight*q.terms[term].Dot(q.step))
				for j, other := range recipe {
					gram.Set(i, j, gram.At(i, j)+weight*q.terms[term].Dot(q.terms[other]))
				}
			}
		}
		right.SolveVec(gram, right) // if it fails, the weights explain nothing
		for i, term := range recipe {
			e.weights[term] = right.AtVec(i)
		}
		e.share = 0
		left := make(vec.Row, len(all[0].step))
		for k, q := range all {
			copy(left, q.step)
			for i, term := range recipe {
				left.AddScaled(left, -right.AtVec(i), q.terms[term])
			}
			misses[k] = floats.Norm(left, 2) / q.slack
			e.share += float64(ones(misses[k] <= 1)) / float64(len(all))
		}
		limit = max(1, linalg.Median(misses))
	}
	return e
}

// roughlyDeclared reports whether the steps follow the declared optimiser's, with a gain and a momentum that drift.
// They do if its state came from before the log, or if its settings or its clipping changed unrecorded.
func roughlyDeclared(all []equation) bool {
	const window = 8
	var explained, total float64
	for some := range slices.Chunk(all, window) {
		for i := range some[0].step {
			var aa, ab, bb, as, bs float64 // sums of products of the declared step, the step before, and the step
			for _, q := range some {
				a, b, s := q.terms[declaredStep][i], q.terms[earlierStep][i], q.step[i]
				aa, ab, bb, as, bs = aa+a*a, ab+a*b, bb+b*b, as+a*s, bs+b*s
				total += s * s
			}
			aa, bb = aa*(1+1e-9)+1e-100, bb*(1+1e-9)+1e-100
			explained += (as*as*bb - 2*as*bs*ab + bs*bs*aa) / (aa*bb - ab*ab)
		}
	}
	return explained > nearlyAll*total
}
