package plugin

import "sync"

// A turnQueue deals out blocks to workers, in shares that shrink so that all workers finish together.
type turnQueue struct {
	workers, steps int

	mu      sync.Mutex
	waiting []turn
}

// A turn takes a block through the steps from, …, to−1.
type turn struct{ block, from, to int }

// take returns a worker's next turns, or none once nothing waits. At first they are whole blocks,
// and pairs of neighbours, since those have their pages of memory in common.
func (r *turnQueue) take() (mine []turn) {
	const turns = 8 // of a block, at most
	r.mu.Lock()
	defer r.mu.Unlock()
	pairs := len(r.waiting) / (r.workers + 1) / 2
	n := min(len(r.waiting), max(1, 2*pairs))
	mine, r.waiting = r.waiting[:n], r.waiting[n:]
	for i := range mine {
		t := &mine[i]
		t.to = r.steps
		if others := len(r.waiting); 0 < others && others < r.workers {
			t.to = min(r.steps, t.from+(r.steps+turns-1)/turns)
		}
	}
	return mine
}

// finish lets a block wait for its next turn, if it has steps left.
func (r *turnQueue) finish(t turn) {
	if t.to < r.steps {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.waiting = append(r.waiting, turn{block: t.block, from: t.to})
	}
}
