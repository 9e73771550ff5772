package episodes

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// A tally is the episodes, summed over each block of updates. An update is a block unless a run has very many.
type tally struct {
	*world
	runs     []run
	perBlock int     // updates
	blocks   int     // in the longest run
	busiest  float64 // the greatest sum of a track's shakes
	kept     [][]track
}

// A track is what one run did in one state.
type track struct {
	state int
	cells []cell
}

// A cell is what it did there in one block. Its rows have an entry for each of the state's choices.
type cell struct {
	block  int
	counts vec.Row
	visits vec.Row   // Σ γᵗ, as a mean over each update's episodes
	paid   []vec.Row // likewise Σ γᵗ × the cost from then on, as a row of the unknowns
	shake  float64   // Σ γ²ᵗ, to which the noise of an update is proportional
}

const (
	keptNumbers = 1 << 25 // beyond these, a run's tracks are made again for each sweep
	sweepWork   = 2e10    // blocks are pooled, down to 20, to keep a sweep's operations below this
)

func newTally(w *world, runs []run) *tally {
	t, updates, numbers := &tally{world: w, runs: runs}, 0, 0
	for _, r := range runs {
		updates = max(updates, len(r.updates()))
	}
	work := float64(len(runs)*w.Pairs()) * math.Pow(float64(w.first+1), 2)
	t.perBlock = max(1, int(math.Round(float64(updates)/max(20, min(100, sweepWork/work)))))
	t.blocks = (updates + t.perBlock - 1) / t.perBlock
	for i := range runs {
		tracks := t.tracks(i)
		for _, one := range tracks {
			shakes := 0.0
			for _, c := range one.cells {
				shakes += c.shake
			}
			t.busiest, numbers = max(t.busiest, shakes), numbers+len(one.cells)*w.Actions*(w.size()+8)
		}
		if numbers < keptNumbers || i == 0 {
			t.kept = append(t.kept, tracks)
		}
	}
	return t
}

// updates returns the episodes of each update. Where that is not known, each episode is taken for one.
func (r run) updates() (all [][]episode) {
	from := 0
	for i, e := range r.Episodes {
		if i+1 == len(r.Episodes) || e.Update < 0 || r.Episodes[i+1].Update != e.Update {
			all, from = append(all, r.Episodes[from:i+1]), i+1
		}
	}
	return all
}

// tracks returns a run's track in each state that offers a choice.
func (t *tally) tracks(run int) []track {
	if run < len(t.kept) {
		return t.kept[run]
	}
	r, tracks := t.runs[run], make([]track, t.States)
	toGo, discounts := make(vec.Row, t.size()), []float64{1}
	for k, episodes := range r.updates() {
		weight := 1 / float64(len(episodes))
		for _, e := range episodes {
			steps := r.Steps[e.From:e.To]
			for len(discounts) < len(steps) {
				discounts = append(discounts, discounts[len(discounts)-1]*t.discount)
			}
			clear(toGo)
			if last := len(steps) - 1; e.Terminated {
				toGo[t.ending[t.stateOf[steps[last].State]]] = weight * discounts[last]
			}
			for time, s := range slices.Backward(steps) {
				pair, state := t.pair(s), t.stateOf[s.State]
				t.charge(toGo, weight*discounts[time], pair)
				c, choice := t.cellOf(&tracks[state], state, k/t.perBlock), slices.Index(t.Choices[state], pair)
				c.counts[choice]++
				c.visits[choice] += weight * discounts[time]
				c.paid[choice].Add(c.paid[choice], toGo)
				c.shake += discounts[time] * discounts[time]
			}
		}
	}
	return slices.DeleteFunc(tracks, func(one track) bool { return one.cells == nil || len(t.Choices[one.state]) < 2 })
}

func (t *tally) cellOf(one *track, state, block int) *cell {
	if n := len(one.cells); n == 0 || one.cells[n-1].block != block {
		choices := len(t.Choices[state])
		numbers := make(vec.Row, choices*(2+t.size()))
		c := cell{block: block, counts: numbers[:choices], visits: numbers[choices : 2*choices]}
		c.paid = slices.Collect(slices.Chunk(numbers[2*choices:], t.size()))
		one.state, one.cells = state, append(one.cells, c)
	}
	return &one.cells[len(one.cells)-1]
}
