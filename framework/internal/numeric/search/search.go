// Package search explores a function on all of space: where it is low, and whether it rises
// fast enough far away. It can find a fault, but cannot prove that there is none.
package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// A Func is a smooth function, evaluated at many points at once.
type Func interface {
	Value(dst vec.Row, x vec.Block)
	Gradient(dst, x vec.Block)
}

// A Minimum is where a descent ended.
type Minimum struct {
	X     []float64
	Value float64
}

// Minima descends from many places, at distances of 0.01 to 10,000 from the centre. It returns
// the ends with finite values, lowest first; several may be one minimum. The budget is the number
// of points at which to look for starts.
func Minima(f Func, centre []float64, budget int) []Minimum {
	dim := len(centre)
	scales := []float64{0.01, 0.3, 1, 3, 10, 30, 300, 1e4}
	keep := max(1, min(8, 400/dim))
	each := max(2*keep, min(budget, 1<<19/dim)/len(scales))
	starts := vec.NewBlock(dim, 2*keep*len(scales))
	x, values := vec.NewBlock(dim, each), make(vec.Row, each)
	for s, scale := range scales {
		rng := vec.Seed(0).Stream(s, 0)
		for i := range dim {
			rng.Normal(x.Row(i))
			x.Row(i).Affine(scale, x.Row(i), centre[i])
		}
		// The lowest points find narrow wells, and arbitrary ones find wells behind high ground.
		picks := make([]int, keep, 2*keep)
		for j := range picks {
			picks[j] = j
		}
		for j := range keep {
			part := x.Slice(j*each/keep, (j+1)*each/keep)
			f.Value(values[:part.Len], part)
			picks = append(picks, j*each/keep+max(0, slices.Index(values[:part.Len], values[:part.Len].Min())))
		}
		starts.Slice(2*keep*s, 2*keep*(s+1)).Copy(x.Pick(picks))
	}
	starts.SetPoint(0, centre)
	found := Descend(f, starts, 400, nil)
	found = slices.DeleteFunc(found, func(m Minimum) bool { return !(m.Value < math.Inf(1)) })
	slices.SortStableFunc(found, func(a, b Minimum) int { return cmp.Compare(a.Value, b.Value) })
	return found
}

// A walker does gradient descent with Barzilai-Borwein steps. It accepts a step that beats the
// worst of its recent values, and otherwise shortens it.
type walker struct {
	best   Minimum
	x, g   vec.Row
	step   float64
	recent [6]float64
	idle   int
}

// Descend walks downhill from each start for up to some rounds, and returns the lowest point of each walk.
// It overwrites the starts. If adjust is not nil, it may move each point that a step of some length leads to.
func Descend(f Func, starts vec.Block, rounds int, adjust func(next vec.Row, step float64)) []Minimum {
	all := make([]*walker, starts.Len)
	for j := range all {
		all[j] = &walker{best: Minimum{Value: math.Inf(1)}}
	}
	active, trial := slices.Clone(all), starts
	for round := 0; round < rounds && len(active) > 0; round++ {
		values, grads := make(vec.Row, trial.Len), vec.NewBlock(trial.Dim, trial.Len)
		f.Value(values, trial)
		f.Gradient(grads, trial)
		still := active[:0]
		for j, w := range active {
			if w.visit(trial.Point(j), values[j], grads.Point(j), round) {
				still = append(still, w)
			}
		}
		active, trial = still, trial.Slice(0, len(still))
		next := make(vec.Row, trial.Dim)
		for j, w := range active {
			next.AddScaled(w.x, -w.step, w.g)
			if adjust != nil {
				adjust(next, w.step)
			}
			trial.SetPoint(j, next)
		}
	}
	found := make([]Minimum, len(all))
	for j, w := range all {
		found[j] = w.best
	}
	return found
}

// visit takes in a trial point, and reports whether the walker should go on.
func (w *walker) visit(x vec.Row, value float64, g vec.Row, round int) bool {
	w.idle++
	if value < w.best.Value {
		if w.best.Value-value > 1e-13*math.Abs(value) {
			w.idle = 0
		}
		w.best = Minimum{x, value}
	}
	slope := g.Dot(g)
	switch {
	case w.x == nil:
		w.step = 1e-3 * math.Sqrt((1+x.Dot(x))/slope)
		vec.Row(w.recent[:]).Fill(value)
	case !(value <= slices.Max(w.recent[:])) || slope-slope != 0:
		w.step /= 4
		return w.idle < 25
	default:
		w.x.Sub(x, w.x)
		w.g.Sub(g, w.g)
		if curvature := w.x.Dot(w.g); curvature > 0 {
			w.step = w.x.Dot(w.x) / curvature
		} else {
			w.step *= 3
		}
	}
	w.x, w.g, w.recent[round%len(w.recent)] = slices.Clone(x), g, value
	return w.idle < 25 && slope > 1e-200 && slope < math.Inf(1) && x.Dot(x) < Far*Far
}
