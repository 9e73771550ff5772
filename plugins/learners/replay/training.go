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
		all[s.rows[0].Run()] = true
		if l.swingsOut(s.rows) {
			diverged[s.rows[0].Run()] = true
		}
	}
	if 4*len(diverged) <= len(all) {
		return false
	}
	l.env.WarnOf("diverged", "file", "The training diverged in %d%% of the runs: the steps swing back and forth, and keep growing. "+
		"Their last rows swamp all the others, so the fit means little. Lower the learning rate, and train again.", 100*len(diverged)/len(all))
	return true
}

// swingsOut reports whether the moves between some rows grow up to the last, and mostly turn back on each other.
func (l *log) swingsOut(rows []record) bool {
	third := (len(rows) - 1) / 3
	if third < 4 {
		return false
	}
	lengths := l.lengths(rows)
	for k := range lengths {
		if rate := rows[k].Rate(); rate > 0 { // a warm-up lengthens the moves too
			lengths[k] /= rate
		}
	}
	early, middle, late := median(lengths[:third]), median(lengths[third:2*third]), median(lengths[2*third:])
	if !(late > 10*early && late > 3*middle && slices.Min(lengths[len(lengths)-3:]) > late) {
		return false
	}
	var points []vec.Row
	for _, row := range rows[2*third:] {
		points = append(points, l.Theta(row))
	}
	moves, turns := differences(points), 0
	for k := 1; k < len(moves); k++ {
		turns += ones(moves[k].Dot(moves[k-1]) < 0)
	}
	return 3*turns > 2*(len(moves)-1)
}

// checkSums looks for logged gradients that were never cleared. A run's first ones are then about g, 2g, 3g and 4g.
// Gradients also grow as a learner leaves a hilltop, but there each gain is larger than the one before.
func (l *log) checkSums(sample []stretch) {
	const fewestRuns = 5 // in fewer, the gradients may grow by chance
	var speeding []float64
	starts := 0
	for _, s := range sample {
		if !s.first || len(s.rows) < 4 {
			continue
		}
		starts++
		g := l.Gradient(s.rows[0])
		times := func(k int) float64 { return l.Gradient(s.rows[k]).Dot(g) / g.Dot(g) }
		if times(1) > 1.5 && times(2) > 1.8 {
			speeding = append(speeding, (times(3)-times(2))/(times(1)-1))
		}
	}
	if starts >= fewestRuns && 3*len(speeding) > 2*starts && median(speeding) < 1.3 {
		l.env.WarnOf("summed-gradients", "gradients", "Each run's first gradients grow as a running sum does, so they may not have been cleared between steps. "+
			"If so, they are not the cost's gradients, and the fit means nothing. Clear them before each step, as PyTorch's zero_grad does, and train again.")
	}
}
