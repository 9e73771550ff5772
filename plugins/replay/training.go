package replay

import (
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// These checks look for faults of the training itself, which no setting of qsim can mend.

// checkDivergence warns if many runs swing ever further out. An estimator can set a few such runs aside by itself.
func (l *log) checkDivergence(sample []stretch) bool {
	all, diverged := map[int]bool{}, map[int]bool{}
	for _, s := range sample {
		if all[s.rows[0].run()] = true; l.swingsOut(s.rows) {
			diverged[s.rows[0].run()] = true
		}
	}
	if 4*len(diverged) <= len(all) {
		return false
	}
	l.env.WarnOf("diverged", "file", "The training diverged in %d%% of the runs: the steps swing back and forth, and keep growing. "+
		"Their last rows swamp all the others, so the fit means little. Lower the learning rate, and train again.", 100*len(diverged)/len(all))
	return true
}

// swingsOut reports whether the last moves of some rows turn back on each other, and are far longer than most.
func (l *log) swingsOut(rows []record) bool {
	const last, great = 3, 30
	lengths := l.lengths(rows)
	if len(lengths) <= 2*last {
		return false
	}
	moves := differences([]vec.Row{l.theta(rows[len(rows)-3]), l.theta(rows[len(rows)-2]), l.theta(rows[len(rows)-1])})
	return moves[0].Dot(moves[1]) < 0 && slices.Min(lengths[len(lengths)-last:]) > great*median(lengths)
}

// checkSums looks for logged gradients that were never cleared. A run's first three are then about g, 2g and 3g.
func (l *log) checkSums(sample []stretch) {
	starts, growing := 0, 0
	for _, s := range sample {
		if s.first && len(s.rows) >= 3 {
			along := func(k int) float64 { return l.gradient(s.rows[k]).Dot(l.gradient(s.rows[0])) }
			starts++
			growing += ones(along(1) > 1.3*along(0) && along(2) > 1.5*along(0) && along(2) < 2*along(1))
		}
	}
	// Few gradients of few coordinates may grow by chance.
	if starts*l.dim >= 8 && 3*growing > 2*starts {
		l.env.WarnOf("summed-gradients", "gradients", "Each run's first gradients grow as a running sum does, so they may not have been cleared between steps. "+
			"If so, they are not the cost's gradients, and the fit means nothing. Clear them before each step, as PyTorch's zero_grad does, and train again.")
	}
}
