package episodes

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/labels"
	"github.com/qsim-project/qsim/internal/markov"
	"gonum.org/v1/gonum/stat"
)

// A world is the states and actions, with the unknowns that their costs are made of.
//
// The unknowns are, in order: one for each pair or feature; one that every step pays; one for each
// state that episodes terminated after. Those make the cost. REINFORCE adds, if there are several runs, their shared
// first preference for each pair or feature; and the share of its logits that the learner forgets in a block.
type world struct {
	*markov.Process
	states, actions []string
	tabled          bool    // the transitions are the scenario's, and not counted from the episodes
	discount        float64 // the learner's
	stateOf         []int   // for the estimator's numbers
	actionOf        []int

	taken, ended vec.Row // how often each pair was taken, and how often it terminated its episode
	followed     vec.Row // how often its outcome was seen

	own      []int     // each pair's unknown, or −1
	features []vec.Row // or else its features, with mean 0 and sd 1
	names    []string  // of those
	spreads  vec.Row   // their sds as they were given
	ending   []int     // each state's unknown for terminating, or −1

	level, first, decay int // places among the unknowns
}

// size returns the number of unknowns that REINFORCE has.
func (w *world) size() int { return w.decay + 1 }

// costKinds returns the kind of each unknown that makes the cost.
func (w *world) costKinds() []int {
	return slices.Concat(slices.Repeat([]int{ownKind}, w.level), []int{levelKind}, slices.Repeat([]int{endingKind}, w.first-w.level-1))
}

func (w *world) pair(s step) int { return w.stateOf[s.State]*len(w.actions) + w.actionOf[s.Action] }

func (e *estimator) newWorld(runs []run) *world {
	w := &world{states: labels.Ordered(e.States.Names), actions: labels.Ordered(e.Actions.Names), discount: e.Discount}
	if w.tabled = e.dynamics != nil; w.tabled {
		w.states, w.actions = e.States.Names, e.Actions.Names
	}
	w.stateOf, w.actionOf = places(e.States.Names, w.states), places(e.Actions.Names, w.actions)
	if w.count(runs); w.tabled {
		w.Process = markov.Of(markov.Dense(*e.dynamics))
	}
	if e.features != nil {
		w.standardise(e.features)
	} else {
		w.own = slices.Repeat([]int{-1}, w.Pairs())
		for pair, n := range w.taken {
			if n > 0 {
				w.own[pair] = w.level
				w.level++
			}
		}
	}
	w.ending, w.first = slices.Repeat([]int{-1}, w.States), w.level+1
	for s := range w.States {
		if w.ended[s*w.Actions:][:w.Actions].Sum() == 0 {
			continue
		}
		if w.features == nil || w.first == w.level+1 { // with features, all endings cost the same
			w.first++
		}
		w.ending[s] = w.first - 1
	}
	if w.decay = w.first; len(runs) > 1 {
		w.decay += w.level
	}
	return w
}

// places returns where each name stands in a list.
func places(names, list []string) (all []int) {
	numbers := labels.Of(list).Numbers
	for _, name := range names {
		all = append(all, numbers[name])
	}
	return all
}

// count makes the process that the episodes show.
func (w *world) count(runs []run) {
	p := markov.Process{States: len(w.states), Actions: len(w.actions), Discount: w.discount, Choices: make([][]int, len(w.states))}
	w.taken, w.ended, w.followed = make(vec.Row, p.Pairs()), make(vec.Row, p.Pairs()), make(vec.Row, p.Pairs())
	starts, outcomes := make(vec.Row, p.States), make([][]markov.Move, p.Pairs())
	for _, r := range runs {
		for _, e := range r.Episodes {
			steps := r.Steps[e.From:e.To]
			starts[w.stateOf[steps[0].State]]++
			for t, s := range steps {
				pair := w.pair(s)
				if w.taken[pair]++; t+1 < len(steps) {
					outcomes[pair] = addMove(outcomes[pair], pair, w.stateOf[steps[t+1].State])
					w.followed[pair]++
				} else if e.Terminated {
					w.ended[pair]++
					w.followed[pair]++
				}
			}
		}
	}
	for pair, moves := range outcomes {
		if w.taken[pair] == 0 {
			continue
		} else if w.followed[pair] == 0 { // it was taken only as time ran out
			moves = addMove(nil, pair, pair/p.Actions)
		}
		for _, m := range moves {
			m.Chance /= max(1, w.followed[pair])
			p.Moves = append(p.Moves, m)
		}
		p.Choices[pair/p.Actions] = append(p.Choices[pair/p.Actions], pair)
	}
	starts.Affine(1/starts.Sum(), starts, 0)
	p.Start = starts
	w.Process = markov.New(p)
}

func addMove(moves []markov.Move, pair, next int) []markov.Move {
	for i := range moves {
		if moves[i].Next == next {
			moves[i].Chance++
			return moves
		}
	}
	return append(moves, markov.Move{Pair: pair, Next: next, Chance: 1})
}

// standardise gives the features one scale, so that one prior suits them all.
func (w *world) standardise(f *features) {
	w.level, w.names, w.features = len(f.names), f.names, make([]vec.Row, w.Pairs())
	var given []vec.Row
	for _, pair := range slices.Concat(w.Choices...) {
		if w.features[pair] = slices.Clone(f.of(w.states[pair/w.Actions], w.actions[pair%w.Actions])); w.features[pair] != nil {
			given = append(given, w.features[pair])
		}
	}
	for k := range f.names {
		column := make(vec.Row, len(given))
		for j, row := range given {
			column[j] = row[k]
		}
		mean, sd := stat.PopMeanStdDev(column, nil)
		if column.Min() == column.Max() {
			sd = math.Inf(1)
		}
		for _, row := range given {
			row[k] = (row[k] - mean) / sd
		}
		w.spreads = append(w.spreads, sd)
	}
}

// charge adds a multiple of what a pair costs, as a row of the unknowns.
func (w *world) charge(sum vec.Row, weight float64, pair int) {
	sum[w.level] += weight
	w.describe(sum[:w.level], weight, pair)
}

// describe adds a multiple of a pair's features, or of the unit row that stands for it.
func (w *world) describe(sum vec.Row, weight float64, pair int) {
	switch {
	case !w.priced(pair):
	case w.features != nil:
		sum.AddScaled(sum, weight, w.features[pair])
	default:
		sum[w.own[pair]] += weight
	}
}

// priced reports whether the unknowns give a pair a cost of its own.
func (w *world) priced(pair int) bool {
	return w.features != nil && w.features[pair] != nil || w.own != nil && w.own[pair] >= 0
}

// costs returns the expected cost of each pair, for some values of the unknowns.
func (w *world) costs(c vec.Row) vec.Row {
	costs := make(vec.Row, w.Pairs())
	for pair := range costs {
		costs[pair] = c[w.level]
		if w.priced(pair) && w.features != nil {
			costs[pair] += w.features[pair].Dot(c)
		} else if w.priced(pair) {
			costs[pair] += c[w.own[pair]]
		}
		if w.ended[pair] > 0 {
			costs[pair] += c[w.ending[pair/w.Actions]] * w.ended[pair] / w.followed[pair]
		}
	}
	return costs
}
