package replay

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// check looks for the ways in which a log gives a confident wrong answer.
func (l *log) check(env plugin.Env) {
	if l.grad != nil {
		l.checkAlignment(env)
	} else {
		if l.unusedRate != "" {
			env.Warn(
				"unused-rate",
				"The column %q gives other learning rates than learner.step_size, so the gradients have the wrong size. Set step_size = %q.",
				l.unusedRate,
				l.unusedRate,
			)
		}
		if !l.checkGaps(env) {
			l.checkMemory(env)
		}
		l.checkJumps(env)
	}
	l.narrow = l.checkStarts(env)
}

// each visits places that have at least the given number of rows after them, evenly through the
// log but not too many. Each coordinate i is a visit of its own.
func (l *log) each(after int, visit func(r run, k, i int)) {
	stride, n := len(l.theta[0])*len(l.theta)/200_000|1, 0
	for _, r := range l.runs {
		for k := range len(r) - after {
			n++
			if n%stride == 0 {
				for i := range l.theta {
					visit(r, k, i)
				}
			}
		}
	}
}

// signs estimates a correlation from how often two signs agree, which large early moves cannot sway.
type signs struct{ sum, n float64 }

func (s *signs) add(a, b float64) {
	if a*b != 0 {
		s.sum, s.n = s.sum+math.Copysign(1, a*b), s.n+1
	}
}

func (s *signs) correlation() float64 { return math.Sin(math.Pi / 2 * s.sum / s.n) }

// checkAlignment asks whether a logged gradient explains the move after its row, or the one before.
func (l *log) checkAlignment(env plugin.Env) {
	var after, before signs
	l.each(3, func(r run, k, i int) {
		change := l.grad[i][r[k+2]] - l.grad[i][r[k+1]]
		after.add(change, l.move(r, k+2, i)-l.move(r, k+1, i))
		before.add(change, l.move(r, k+1, i)-l.move(r, k, i))
	})
	switch margin := 0.2 + 4/math.Sqrt(after.n); {
	case before.correlation() > math.Abs(after.correlation())+margin:
		l.late = 1
		env.Warn(
			"late-rows",
			"Each logged gradient matches the move before its row, so θ was logged after the update. Each gradient has been paired with the θ of the row before.",
		)
	case after.correlation() < -0.6-margin && before.correlation() < 0.6:
		env.Warn("uphill", "The iterates move along the logged gradients, not against them. If the learner maximises, negate the gradient columns.")
	}
}

// checkGaps warns if the gradient changes much between rows. It reports whether rows skip steps.
func (l *log) checkGaps(env plugin.Env) bool {
	var gaps []float64
	theta, moves := make([][]float64, len(l.theta)), make([][]float64, len(l.theta))
	l.each(1, func(r run, k, i int) {
		gaps, theta[i], moves[i] = append(gaps, l.gap(r, k)), append(theta[i], l.theta[i][r[k]]), append(moves[i], l.move(r, k, i))
	})
	gap, closed := stat.Mean(gaps, nil), 0.0
	for i := range theta {
		if share := stat.Covariance(theta[i], moves[i], nil) / stat.Variance(theta[i], nil); share > closed {
			closed = share
		}
	}
	if gap > 1.5 && closed > 0.1 {
		env.Warn(
			"coarse-log",
			"The log has a row for every %.0f steps, in which a run covers %.0f%% of its way to the minimum. Differences then flatten the cost. Log more often, or log the gradients.",
			gap,
			100*closed,
		)
	}
	return gap > 1.5
}

// checkMemory looks for an optimiser that remembers. Plain SGD's noise is white, so neighbouring
// first and second differences of g have correlations of −1/2 and −2/3. Memory raises both. Without
// noise it shows at the start: momentum gathers speed, and Adam's first step has one size.
func (l *log) checkMemory(env plugin.Env) {
	var first, second, speeding signs
	l.each(5, func(r run, k, i int) {
		var g [4]float64
		for n := range g {
			_, g[n] = l.observation(r, k+n, i)
		}
		first.add(g[1]-g[0], g[2]-g[1])
		second.add(g[2]-2*g[1]+g[0], g[3]-2*g[2]+g[1])
	})
	unit := 0
	for _, r := range l.runs {
		if l.observations(r) > 1 {
			_, g0 := l.observation(r, 0, 0)
			_, g1 := l.observation(r, 1, 0)
			speeding.add(1, math.Abs(g1)-1.3*math.Abs(g0))
			if math.Abs(math.Abs(g0)-1) < 1e-3 {
				unit++
			}
		}
	}
	noise := 3 / math.Sqrt(first.n)
	if l.momentum > 0 && first.correlation() < -0.55-noise {
		env.Warn("optimiser-memory",
			"Undoing a momentum of %v makes the gradients swing back and forth (their changes have a lag-1 correlation of %+.2f, where plain SGD "+
				"gives −0.5), so the recovered cost is distorted. Lower learner.momentum, or leave it out.", l.momentum, first.correlation())
		return
	}
	remembers := second.correlation() < -0.2 && second.correlation() > -0.6+noise && first.correlation() > -0.35+noise
	if remembers || speeding.n >= 20 && speeding.sum > 0.8*speeding.n || 10*unit > 9*len(l.runs) {
		env.Warn(
			"optimiser-memory",
			"The steps remember earlier gradients (their changes have a lag-1 correlation of %+.2f, where plain SGD gives −0.5), so the recovered cost is distorted. For heavy-ball momentum set learner.momentum. For Adam, log the gradients and name them in learner.gradients.",
			first.correlation(),
		)
	}
}

// checkJumps looks for restarts that no column marks.
func (l *log) checkJumps(env plugin.Env) {
	size := func(r run, k int) (sum float64) {
		for i := range l.theta {
			sum += l.velocity(r, k, i) * l.velocity(r, k, i)
		}
		return sum
	}
	var jumps, all float64
	for _, r := range l.runs {
		for k := range len(r) - 1 {
			s := size(r, k)
			all += s
			if k > 0 && k+2 < len(r) && s > 30*(size(r, k-1)+size(r, k+1)) {
				jumps += s
			}
		}
	}
	if jumps > 0.15*all {
		env.Warn(
			"merged-runs",
			"Lone jumps make up %.0f%% of the squared gradients, as when several runs are taken for one. Name the column that tells them apart in learner.run_column.",
			100*jumps/all,
		)
	}
}

// checkStarts warns when the runs all follow one path, and so say nothing about the rest of space.
func (l *log) checkStarts(env plugin.Env) (narrow bool) {
	if len(l.runs) < 10 {
		env.Warn("narrow-log", "The log has only %d run(s), so it shows the cost along few paths. Log many runs from scattered starts.", len(l.runs))
		return true
	}
	starts := make([]float64, len(l.runs))
	for i, column := range l.theta {
		for j, r := range l.runs {
			starts[j] = column[r[0]]
		}
		if stat.StdDev(starts, nil) < 0.2*stat.StdDev(column, nil) && bulk(starts) <= 0.2*bulk(column) {
			env.Warn(
				"narrow-log",
				"All runs start at nearly the same %s, so the log shows the cost along one path. Log runs from scattered starts.",
				l.names[i],
			)
			return true
		}
	}
	return false
}

// bulk returns the width of the middle nine tenths of some values, which a few wild ones cannot sway.
func bulk(values []float64) float64 {
	rng, some := vec.Seed(0).Rand(0, 0), make([]float64, 2000)
	for k := range some {
		some[k] = values[rng.IntN(len(values))]
	}
	slices.Sort(some)
	return some[len(some)*19/20] - some[len(some)/20]
}
