package replay

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
	"github.com/qsim-project/qsim/plugins/internal/optimiser"
)

// accountForSteps is for a log with no gradients. Any optimiser can be undone on any steps, so the test of a reading
// is whether what it leaves is a smooth field plus unpredictable noise.
func (l *log) accountForSteps(sample []stretch) {
	if l.UnusedRate != "" {
		l.warnUnscaled("unused-rate", "step_size",
			"The column %q gives other learning rates than learner.step_size, so the gradients have the wrong size. Set step_size = %[1]q.", l.UnusedRate)
	}
	if l.PerEpoch && l.UpdatesPerRow == 0 {
		l.warnUnscaled("unknown-scale", "updates_per_row", "Each row of the log is an epoch, and nothing counts the updates within one. So the cost's scale is unknown: "+
			"it would come out too steep, by the number of updates in an epoch. Set learner.updates_per_row to that number.")
	}
	l.checkPauses(sample)
	if l.Kind().Adaptive {
		l.checkClipping(l.gradients(sample), false)
		return
	}
	if l.checkAdaptive(sample) || l.checkJumps(sample) {
		return
	}
	m := l.chooseReading(sample)
	if l.checkClipping(l.gradients(sample), l.span() == 1); l.clipping.norm == 0 && m != nil && !l.checkMemory(sample, m) {
		l.checkDampening(sample)
	}
	l.checkGaps(sample)
}

// checkPauses warns if the weights often stand still between moves that are far longer than their rounding.
// A step that was skipped then looks just like a gradient of 0.
func (l *log) checkPauses(sample []stretch) {
	const (
		most = 0.05 // of the steps
		long = 10   // times the rounding
	)
	pauses, all := 0, 0
	for _, s := range sample {
		still := 0
		for k, row := range s.rows[:len(s.rows)-1] {
			if !l.accumulate.keeps(row) || row.Rate() == 0 {
				continue
			}
			length := floats.Norm(l.move(row, s.rows[k+1]), 2)
			if all++; length == 0 {
				still++
				continue
			} else if still > 0 && length > long*rounding(l.Theta(row)) {
				pauses += still
			}
			still = 0
		}
	}
	if share := float64(pauses) / float64(all); share > most && l.UpdatesPerRow == 0 {
		l.warnUnscaled("unknown-scale", "updates_per_row", "In %.0f%% of the steps the weights do not move at all, so the cost's scale is unknown. "+
			"If those updates were skipped, log a learning rate of 0 for them. If their gradients were 0, set learner.updates_per_row = 1.", 100*share)
	}
}

// chooseReading tries the other ways in which loggers and optimisers keep the rate, and returns a pilot fit to the best.
func (l *log) chooseReading(sample []stretch) *infer.Model {
	m := infer.Pilot(l.data(sample))
	if m == nil || l.span() > 1 {
		return m
	}
	undecided := l.Velocity == "" && l.Momentum > 0 && (l.WeightDecay > 0 || slices.Min(m.Rate) < slices.Max(m.Rate))
	for _, other := range []struct {
		applies bool
		change  func(*log)
		note    string
	}{
		{undecided, func(l *log) { l.Velocity = "keras" }, "the steps show that the momentum is kept as Keras keeps it"},
		{true, func(l *log) { l.rateShift = -1 }, "each step fits the learning rate of the row before, so that is the one used"},
		{true, func(l *log) { l.rateShift = 1 }, "each step fits the learning rate of the next row, so that is the one used"},
	} {
		tried := *l
		if other.change(&tried); other.applies && l.rateShift == 0 && m != nil && m.Prefers(tried.data(sample)) {
			*l = tried
			l.Note("%s", other.note)
			m = infer.Pilot(l.data(sample))
		}
	}
	if undecided && l.Velocity == "" {
		l.Note(`the momentum is taken to be PyTorch's or optax's; if it was Keras's, set learner.velocity = "keras"`)
	}
	return m
}

// checkAdaptive warns if the runs begin as an adaptive optimiser's do.
func (l *log) checkAdaptive(sample []stretch) bool {
	for _, kind := range optimiser.Kinds() {
		starts, matching := 0, 0
		for _, s := range sample {
			if s.first && len(s.rows) > 1 {
				starts, matching = starts+1, matching+ones(l.isFirstStep(kind, l.move(s.rows[0], s.rows[1]), s.rows[0].Rate()))
			}
		}
		if float64(matching) > nearlyAll*float64(starts) {
			l.warnUnsound("optimiser-memory", "optimizer", "Each run's first step has the same size in every coordinate, as that of Adam and its kin has, so the steps are not gradients. "+
				"Set learner.optimizer, perhaps to %q, and give the cost's formula (--cost, for the estimator parametric). Or log the gradients.", kind.Name)
			return true
		}
	}
	return false
}

// checkMemory warns if the gradients remember the one before, and reports whether they do.
func (l *log) checkMemory(sample []stretch, m *infer.Model) bool {
	switch kept := m.Memory(); {
	case kept > 0:
		momentum := math.Pow(min(1, l.Momentum+kept), 1/l.span())
		l.infer("momentum", momentum)
		l.warnUnsound("optimiser-memory", "momentum", "The steps remember earlier gradients, so the cost would be distorted, and perhaps many times too steep. "+
			"For SGD, set learner.momentum, which looks like %.2f, with nesterov or dampening if they were used. "+
			`For Adam, set learner.optimizer = "adam". If the weights are a running average, log the plain ones. Or log the gradients.`, momentum)
		return true
	case kept < 0 && l.Momentum > 0 && l.span() == 1 && l.overshoots(sample):
		l.warnUnsound("optimiser-memory", "momentum", "Undoing a momentum of %v makes the gradients swing back and forth, so the cost would be distorted. "+
			"Lower learner.momentum, or leave it out. If the momentum was Nesterov's, set learner.nesterov.", l.Momentum)
		return true
	case l.Momentum == 0 && l.span() > 5:
		l.traits.Caveat = "This log cannot show whether the optimiser had momentum. If it had, the cost is too steep: set learner.momentum."
		l.Note("this log cannot show whether the optimiser had momentum; if it had, set learner.momentum, or the cost comes out too steep")
	}
	return false
}

// overshoots tells too high a momentum from noise on the weights, which also makes the gradients swing.
// In the first case alone, the plain steps keep a share of the one before, and of no earlier one.
func (l *log) overshoots(sample []stretch) bool {
	plain := *l
	plain.Momentum, plain.Dampening, plain.Nesterov = 0, 0, false
	steps := infer.Pilot(plain.data(sample))
	return steps != nil && !steps.NoisyWeights() && steps.ForgetsAtOnce()
}

// checkDampening uses PyTorch's habit of taking a run's first gradient whole, and damping the later ones.
func (l *log) checkDampening(sample []stretch) {
	const enough = 8 // numbers; one run's two gradients may differ by chance, if they have few coordinates
	if l.Momentum == 0 || l.Nesterov || l.span() > 1 {
		return
	}
	var ratios []float64
	for _, s := range sample {
		if !s.first || len(s.rows) < 3 || s.rows[0].Step() > 1 {
			continue
		}
		first := l.move(s.rows[0], s.rows[1])
		first.Affine(1/s.rows[0].Rate(), first, 0)
		first.AddScaled(first, -l.WeightDecay, l.Theta(s.rows[0]))
		if g := l.gradients([]stretch{{rows: s.rows[:3]}})[0]; len(g) == 1 && first.Dot(first) > 0 {
			ratios = append(ratios, floats.Norm(g[0], 2)/floats.Norm(first, 2))
		}
	}
	// A log that begins after the first update has 1 + μ gradients in its first step.
	least := 0.8 / (1 + l.Momentum)
	if len(ratios)*l.Dim < enough {
		l.Note("this log cannot show whether the momentum was damped; if it was, set learner.dampening, or the cost comes out too flat")
	} else if ratio := linalg.Median(ratios); ratio < least && (len(ratios) >= enough || ratio < least/2) {
		dampening := 1 - ratio*(1-l.Dampening)
		l.infer("dampening", dampening)
		l.warnUnsound("optimiser-memory", "dampening", "A run's second gradient comes out only %.2g times the size of its first, as it does if the momentum is damped. "+
			"The cost would then be too flat by that factor. Set learner.dampening, which looks like %.2f.", ratio, dampening)
	}
}

// checkGaps warns if the gradient changes much between rows.
func (l *log) checkGaps(sample []stretch) {
	const most = 0.1 // of its way, that a run may cover between rows
	closed := 0.0
	for i := 0; i < l.Dim && l.span() > 1; i++ {
		var theta, moves []float64
		eachPair(sample, func(row, next record) {
			theta, moves = append(theta, l.Theta(row)[i]), append(moves, l.Theta(row)[i]-l.Theta(next)[i])
		})
		if share := stat.Covariance(theta, moves, nil) / stat.Variance(theta, nil); share > closed {
			closed = share
		}
	}
	found := fmt.Sprintf("The log has a row for every %.0f steps, in which a run covers %.0f%% of its way to the minimum.", l.span(), 100*closed)
	switch {
	case closed <= most:
	case l.traits.Reading.Averaged:
		l.env.WarnOf("coarse-log", "file", "%s Differences then flatten the cost. Log more often, log the gradients, or give the cost's formula (--cost, for the estimator parametric).", found)
	default:
		l.warnUnscaled("coarse-log", "file", "%s Momentum can then be undone only roughly. Log every step, or log the gradients.", found)
	}
}

// checkJumps warns of restarts that no column marks, and reports whether there are any.
// A lone jump moves θ and leaves it there. A mistyped cell gives two jumps in a row, and is left to the estimators.
func (l *log) checkJumps(sample []stretch) bool {
	const (
		lone = 30   // times the squares of the moves on either side
		most = 0.15 // of all the squared moves
	)
	var jumps, all float64
	for _, s := range sample {
		var squares vec.Row
		for k := 1; k < len(s.rows); k++ {
			if move := l.move(s.rows[k-1], s.rows[k]); l.accumulate.keeps(s.rows[k-1]) {
				squares = append(squares, move.Dot(move))
			}
		}
		all += squares.Sum()
		for k := 1; k+1 < len(squares); k++ {
			// Coarsely rounded weights stand still between their moves, which is no restart.
			if around := squares[k-1] + squares[k+1]; squares[k] > lone*around && around > 0 {
				jumps += squares[k]
			}
		}
	}
	if jumps > most*all {
		l.warnUnsound("merged-runs", "run_column",
			"Lone jumps make up %.0f%% of the squared steps, as when several runs are taken for one. Name the column that tells them apart in learner.run_column.",
			100*jumps/all)
	}
	return jumps > most*all
}
