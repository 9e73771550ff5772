package replay

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/english"
	"github.com/qsim-project/qsim/internal/linalg"
)

const (
	// nearlyAll is the share of some steps for which a rule must hold. The rest may be restarts, skipped steps or typos.
	nearlyAll = 0.9
	// exactly is the relative error within which two numbers of a log are the same.
	exactly = 0.002
)

// account decides how a gradient is read off each row, and warns if no way accounts for the steps.
func (l *log) account(sample []stretch) error {
	var gaps []float64
	eachPair(sample, func(row, next record) { gaps = append(gaps, next.Step()-row.Step()) })
	if gaps == nil {
		return nil
	}
	l.spacing = linalg.Median(gaps)
	l.findOverrides()
	l.findPeriods(sample)
	if moves := l.findAccumulation(sample); !moves {
		return l.stillError()
	}
	l.describeReading()
	diverged := l.checkDivergence(sample)
	switch {
	case diverged:
	case l.logged:
		l.accountForGradients(sample)
	default:
		l.accountForSteps(sample)
	}
	l.traits.Narrow = diverged || l.checkStarts(sample) // beside runs that diverge, any starts would look close
	if l.WeightDecay > 0 {
		l.Note("the optimiser's own weight decay of %g is no part of the fitted cost, so the learner settles nearer to 0 than that cost's minimum", l.WeightDecay)
	}
	if l.env.Given("epoch_length") {
		l.traits.Reading.Epochs = &plugin.Epochs{Length: l.EpochLength, DropLast: l.DropLast, Start: l.EpochStart}
	}
	if l.accumulate.merged || !l.logged && l.span() > 1 { // a row is then no one batch, and its noise must show any epochs
		l.traits.Reading.Epochs = nil
	}
	return nil
}

// span returns how many updates usually lie between two rows.
func (l *log) span() float64 { return max(1, l.count(l.spacing)) }

// describeReading tells the estimators how g stands to ∇J.
func (l *log) describeReading() {
	r, kind := &l.traits.Reading, l.Kind()
	if r.Minibatch = l.Minibatch; l.logged {
		return
	}
	_, plain := l.Plain(l.span())
	r.ScaleUnknown, r.Averaged = kind.Adaptive, !kind.Adaptive && (l.span() == 1 || plain)
	if !kind.DecaysApart {
		r.Decay = l.WeightDecay
	}
}

func (l *log) stillError() error {
	const text = "the weights never change within a run, so the log shows no learning. A history that keeps one array without a copy " +
		"holds its last values in every row: log a copy of the weights at each step, and check that the optimiser holds them"
	if l.env.Follow {
		return plugin.StartAgain{Reason: text}
	}
	return plugin.Invalid("file", text)
}

// findPeriods finds the coordinates that are angles: they fill one turn, and leap across nearly all of it.
func (l *log) findPeriods(sample []stretch) {
	low, high, longest := make(vec.Row, l.Dim), make(vec.Row, l.Dim), make(vec.Row, l.Dim)
	low.Fill(math.Inf(1))
	high.Fill(math.Inf(-1))
	eachPair(sample, func(row, next record) {
		for i, v := range l.Theta(row) {
			low[i], high[i], longest[i] = min(low[i], v), max(high[i], v), max(longest[i], math.Abs(v-l.Theta(next)[i]))
		}
	})
	l.periods = make(vec.Row, l.Dim)
	for i, name := range l.Columns {
		for _, turn := range []float64{2 * math.Pi, 360} {
			if high[i]-low[i] <= turn*(1+exactly) && longest[i] > turn*(1-10*exactly) {
				l.periods[i] = turn
				l.Note("%s wraps round as an angle does, so its steps are taken the short way round a turn of %.4g", name, turn)
			}
		}
	}
}

// An accumulation says that the weights move only after every few rows, as when each row is a micro-batch.
type accumulation struct {
	rows, last float64 // how many steps make an update, and one that ends it
	merged     bool    // only those that end one are read
}

func (a accumulation) ends(row record) bool  { return math.Mod(row.Step()-a.last, a.rows) == 0 }
func (a accumulation) keeps(row record) bool { return !a.merged || a.ends(row) }

// findAccumulation looks for one, and reports whether the weights move at all.
func (l *log) findAccumulation(sample []stretch) (moves bool) {
	const fewestMoves = 8 // fewer could keep to a rhythm by chance
	var steps []float64
	eachPair(sample, func(row, next record) {
		if !slices.Equal(l.Theta(row), l.Theta(next)) {
			steps = append(steps, row.Step())
		}
	})
	rows := 0.0
	for _, step := range steps { // the greatest common divisor of the gaps
		for gap := math.Abs(step - steps[0]); gap >= 1; {
			rows, gap = gap, math.Mod(rows, gap)
		}
	}
	if rows > l.spacing && len(steps) >= fewestMoves && l.UpdatesPerRow == 0 {
		l.accumulate = accumulation{rows: rows, last: steps[0], merged: !l.logged}
		l.infer("accumulation", rows)
		l.Note("the weights move only once in %v steps, as when gradients accumulate over micro-batches, so those count as one update; "+
			"if they moved at every step and were only logged less often, set learner.updates_per_row = 1", rows)
	}
	return steps != nil
}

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
	l.warnUnsound("training-diverged", "file", "The training diverged in %d%% of the runs: the steps swing back and forth, and keep growing. "+
		"Their last rows swamp all the others, so no fit is given. Lower the learning rate, and train again.", 100*len(diverged)/len(all))
	return true
}

// swingsOut reports whether the moves between some rows grow up to the last, and mostly turn back on each other.
func (l *log) swingsOut(rows []record) bool {
	third := (len(rows) - 1) / 3
	if third < 4 {
		return false
	}
	var lengths []float64
	var before vec.Row
	turns, highest := 0, 0.0
	for k, row := range rows[:len(rows)-1] {
		move := l.move(row, rows[k+1])
		if lengths = append(lengths, floats.Norm(move, 2)); row.Rate() > 0 { // a warm-up lengthens the moves too
			highest = max(highest, row.Rate())
			lengths[k] /= highest
		}
		turns += ones(k > 2*third && move.Dot(before) < 0)
		before = move
	}
	early, middle, late := linalg.Median(lengths[:third]), linalg.Median(lengths[third:2*third]), linalg.Median(lengths[2*third:])
	grows := late > 10*early && late > 3*middle && slices.Min(lengths[len(lengths)-3:]) > late
	return grows && 3*turns > 2*(len(lengths)-2*third-1)
}

// checkStarts reports whether the runs lie along too few paths for a sampler's draws to show the cost. It warns if they all follow one.
func (l *log) checkStarts(sample []stretch) (narrow bool) {
	const (
		manyPaths = 10
		alike     = 0.2 // the starts' spread, as a share of all the rows'
	)
	if len(l.Runs) < 3 {
		l.env.WarnOf("narrow-log", "file", "The log has only %s, so it shows the cost along few paths. Log many runs from scattered starts.",
			english.CountOf(len(l.Runs), "run"))
		return true
	}
	var starts, all vec.Row // the spread of each coordinate
	for i := range l.Dim {
		var first, every []float64
		for _, s := range sample {
			if s.first {
				first = append(first, l.Theta(s.rows[0])[i])
			}
			for _, row := range s.rows {
				every = append(every, l.Theta(row)[i])
			}
		}
		// A few wild rows cannot sway the width of the middle half, and a short first rush cannot hide in the deviation.
		middle := linalg.Quantile(every, 0.95) - linalg.Quantile(every, 0.05)
		starts, all = append(starts, stat.StdDev(first, nil)), append(all, min(stat.StdDev(every, nil), middle))
	}
	if floats.Norm(starts, 2) < alike*floats.Norm(all, 2) {
		l.env.WarnOf("narrow-log", "file", "All runs start at nearly the same point, so the log shows the cost along one path. Log runs from scattered starts.")
		return true
	}
	return len(l.Runs) < manyPaths
}
