package replay

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/english"
)

// A stretch is some consecutive rows of one run.
type stretch struct {
	rows  []record
	first bool // it begins the run
}

// sample returns stretches from all through the log, with a bounded number of rows in all.
func (l *log) sample() (all []stretch, _ error) {
	budget := max(200, 400_000/l.Dim)
	length := min(1024, budget/4)
	share := float64(budget) / float64(max(1, l.Rows()))
	credit := [2]float64{1, 1} // for stretches that begin a run, and for the others
	for _, r := range l.Runs {
		for lo := 0; lo < r.Len(); lo += length {
			kind := min(lo, 1)
			if credit[kind] += share; credit[kind] < 1 {
				continue
			}
			credit[kind] = min(1, credit[kind]-1)
			rows, err := l.Records(r, lo, min(r.Len(), lo+length))
			if err != nil {
				return nil, err
			}
			all = append(all, stretch{rows, lo == 0})
		}
	}
	return all, nil
}

// check looks for the ways in which a log gives a confident wrong answer, and decides how to read it.
func (l *log) check(sample []stretch) {
	var gaps []float64
	for _, s := range sample {
		for k := 1; k < len(s.rows); k++ {
			gaps = append(gaps, s.rows[k].Step()-s.rows[k-1].Step())
		}
	}
	if l.spacing = 1; gaps == nil {
		return
	}
	l.spacing = median(gaps)
	usual := l.updates(record{0, 0}, record{0, l.spacing})
	l.traits.Reading.Minibatch = l.Minibatch
	diverged := l.checkDivergence(sample)
	if !l.Logged {
		l.checkSteps(sample, usual)
	} else if !diverged {
		l.checkAgreement(sample, usual)
		l.checkSums(sample)
		l.checkClipping(l.gradients(sample), true)
	}
	l.traits.Narrow = diverged || l.checkStarts(sample) // beside runs that diverge, any starts would look close
	if l.WeightDecay > 0 {
		l.Note("the optimiser's own weight decay of %g is no part of the fitted cost, so the learner settles nearer to 0 than that cost's minimum", l.WeightDecay)
	}
}

// checkSteps checks a log whose gradients are read off its steps, which are usually so many updates apart.
func (l *log) checkSteps(sample []stretch, usual float64) {
	reading, sgd := &l.traits.Reading, l.Optimizer == "sgd"
	reading.ScaleUnknown, reading.Averaged = !sgd, sgd && (usual == 1 || l.Momentum == 0 || l.forgets(usual))
	if l.Optimizer != "adamw" {
		reading.Decay = l.WeightDecay
	}
	if l.UnusedRate != "" {
		l.env.WarnOf("unused-rate", "step_size",
			"The column %q gives other learning rates than learner.step_size, so the gradients have the wrong size. Set step_size = %[1]q.", l.UnusedRate)
	}
	if l.PerEpoch && l.UpdatesPerRow == 0 {
		l.env.WarnOf("unknown-scale", "updates_per_row", "Each row of the log is an epoch, and nothing counts the updates within one. So the cost's scale is unknown: "+
			"it comes out too steep, by the number of updates in an epoch. Set learner.updates_per_row to that number.")
	}
	if l.Momentum > 0 && usual == 1 {
		l.chooseVelocity(sample)
		l.checkDampening(sample)
	}
	gradients := l.gradients(sample)
	l.checkClipping(gradients, sgd && usual == 1)
	if sgd {
		l.checkMemory(sample, gradients, usual)
		l.checkGaps(sample, usual)
		l.checkJumps(gradients)
	}
}

// gradients undoes the optimiser on each stretch. A row that gives no gradient begins a new stretch.
func (l *log) gradients(sample []stretch) (all [][]vec.Row) {
	for _, s := range sample {
		u, found := l.newUndoer(), []vec.Row(nil)
		for _, row := range s.rows {
			if o, reason := u.push(row); o != nil {
				found = append(found, slices.Clone(l.g(o)))
			} else if reason != "" && !l.Logged {
				all, found = append(all, found), nil
			}
		}
		all = append(all, found)
	}
	return all
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// checkGaps warns if the gradient changes much between rows.
func (l *log) checkGaps(sample []stretch, usual float64) {
	if usual < 1.5 {
		return
	}
	closed := 0.0
	for i := range l.Dim {
		var theta, moves []float64
		for _, s := range sample {
			for k := 1; k < len(s.rows); k++ {
				theta, moves = append(theta, l.Theta(s.rows[k-1])[i]), append(moves, l.Theta(s.rows[k-1])[i]-l.Theta(s.rows[k])[i])
			}
		}
		if share := stat.Covariance(theta, moves, nil) / stat.Variance(theta, nil); share > closed {
			closed = share
		}
	}
	found := fmt.Sprintf("The log has a row for every %.0f steps, in which a run covers %.0f%% of its way to the minimum.", usual, 100*closed)
	switch {
	case closed <= 0.1:
	case l.traits.Reading.Averaged:
		l.env.WarnOf("coarse-log", "file", "%s Differences then flatten the cost. Log more often, log the gradients, or give the cost's formula (--cost, for the estimator parametric).", found)
	default:
		l.env.WarnOf("coarse-log", "file", "%s Momentum can then be undone only roughly. Log every step, or log the gradients.", found)
	}
}

// checkJumps looks for restarts that no column marks.
func (l *log) checkJumps(gradients [][]vec.Row) {
	var jumps, all float64
	for _, g := range gradients {
		for k := range g {
			size := g[k].Dot(g[k])
			all += size
			if k > 0 && k+1 < len(g) && size > 30*(g[k-1].Dot(g[k-1])+g[k+1].Dot(g[k+1])) {
				jumps += size
			}
		}
	}
	if jumps > 0.15*all {
		l.env.WarnOf("merged-runs", "run_column",
			"Lone jumps make up %.0f%% of the squared gradients, as when several runs are taken for one. Name the column that tells them apart in learner.run_column.",
			100*jumps/all)
	}
}

// checkStarts warns when the runs all follow one path, and so say nothing about the rest of space.
func (l *log) checkStarts(sample []stretch) (narrow bool) {
	if len(l.Runs) < 10 {
		l.env.WarnOf("narrow-log", "file", "The log has only %s, so it shows the cost along few paths. Log many runs from scattered starts.",
			english.CountOf(len(l.Runs), "run"))
		return true
	}
	for i, name := range l.Columns {
		var starts, all []float64
		for _, s := range sample {
			if s.first {
				starts = append(starts, l.Theta(s.rows[0])[i])
			}
			for _, row := range s.rows {
				all = append(all, l.Theta(row)[i])
			}
		}
		if len(starts) >= 8 && stat.StdDev(starts, nil) < 0.2*stat.StdDev(all, nil) && bulk(starts) <= 0.2*bulk(all) {
			l.env.WarnOf("narrow-log", "file", "All runs start at nearly the same %s, so the log shows the cost along one path. Log runs from scattered starts.", name)
			return true
		}
	}
	return false
}

// bulk returns the width of the middle nine tenths of some values, which a few wild ones cannot sway.
func bulk(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)*19/20] - values[len(values)/20]
}
