package episodes

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// A window is a stretch of every run. Each run lasts from time 0 to 1.
type window struct {
	length, middle float64
	episodes       float64 // that the mean run had begun before it
	counts         vec.Row // of each pair
	policy         vec.Row // those as smoothed shares
}

// windows cuts the runs up, more finely at the start, where learning is quickest.
func (w *world) windows(runs []run) []window {
	// A state's work is the cube of its logits in all the windows, so many actions get fewer of them.
	all := make([]window, max(6, min(16, 128/w.Actions)))
	for k := range all {
		all[k].counts = make(vec.Row, w.Pairs())
	}
	for _, r := range runs {
		at := func(t int) int { return int(math.Pow(float64(t)/float64(len(r.Steps)), 2.0/3) * float64(len(all))) }
		for t, s := range r.Steps {
			all[at(t)].counts[w.pair(s)]++
		}
		for _, e := range r.Episodes {
			for k := at(e.From) + 1; k < len(all); k++ {
				all[k].episodes += 1 / float64(len(runs))
			}
		}
	}
	all = slices.DeleteFunc(all, func(one window) bool { return one.counts.Sum() == 0 })
	// The window before counts as two more moves, which carries a policy through windows that lack its state.
	time, before := 0.0, w.Uniform()
	for k := range all {
		one := &all[k]
		one.length = one.counts.Sum() / w.taken.Sum()
		one.middle = time + one.length/2
		one.policy = w.shares(func(pair int) float64 { return one.counts[pair] + 2*before[pair] + 0.02 })
		time, before = time+one.length, one.policy
	}
	return all
}

// shares returns the policy that takes each pair in proportion to a weight.
func (w *world) shares(weight func(pair int) float64) vec.Row {
	policy := make(vec.Row, w.Pairs())
	for state, pairs := range w.Choices {
		for _, pair := range pairs {
			policy[pair] = weight(pair)
		}
		if own := policy[state*w.Actions:][:w.Actions]; len(pairs) > 0 {
			own.Affine(1/own.Sum(), own, 0)
		}
	}
	return policy
}

// pushes returns √m A of improving.go, for each column of some costs.
func (w *world) pushes(one window, costs vec.Block) vec.Block {
	sharpened := w.shares(func(pair int) float64 { return one.policy[pair] * one.policy[pair] })
	pushes := w.Advantages(sharpened, costs)
	usual := one.counts.Sum() / float64(w.Pairs())
	for state, pairs := range w.Choices {
		visits := one.counts[state*w.Actions:][:w.Actions].Sum() + 0.1
		for _, pair := range pairs {
			pushes.Row(pair).Affine(math.Sqrt(visits*one.policy[pair]/usual), pushes.Row(pair), 0)
		}
	}
	return pushes
}

// basis returns what each pair costs for a unit of each unknown, and those unknowns' kinds.
// Without features, it adds a cost for arriving in each state, which is how many worlds pay.
func (w *world) basis() (vec.Block, []int) {
	kinds := w.costKinds()
	var arrivals []markov.Move
	if w.features == nil && w.States > 1 {
		arrivals = w.Moves
		kinds = append(kinds, slices.Repeat([]int{arrivalKind}, w.States)...)
	}
	basis := vec.NewBlock(w.Pairs(), len(kinds))
	for k := range w.first {
		unit := make(vec.Row, w.first)
		unit[k] = 1
		basis.SetPoint(k, w.costs(unit))
	}
	for _, m := range arrivals {
		basis.Row(m.Pair)[w.first+m.Next] += m.Chance
	}
	return basis, kinds
}
