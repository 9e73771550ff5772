package infer

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// In shuffled epochs every example comes once, so the noise of an epoch's steps adds up to nothing.
// With `left` batches to go, a step's noise r is expected to be minus the noise so far, over left. What is left,
//
//	e = r + (the sum of r so far) / left,  with the variance (left − 1)/left of r's,
//
// is unpredictable. That is a linear filter, so least squares is fair once gradients and regressors have been through it.
// An epoch's last batch is then known in advance, and says nothing.
//
// Noise that is drawn afresh, such as dropout's, does not cancel. The two together are like that of an epoch
// which stops short in a larger pool of batches. So `left` counts from the size of pool that the residuals show.

// longestFilter is the most rows that the filter adds up. The bias of longer epochs is spread too thinly to matter.
const longestFilter = 1024

// fewestEpochs is the least number from which their sums are judged.
const fewestEpochs = 6

// Shuffled reports whether the rows are known to come in shuffled epochs.
func (d Data) Shuffled() bool { return d.pool > 0 }

// place returns how many steps of its epoch come before a row.
func (d Data) place(j int) int {
	steps := d.Reading.Epochs.Steps()
	return ((d.Step[j]-d.Reading.Epochs.Start)%steps + steps) % steps
}

// epochs returns the rows of each epoch, or nil if there are none.
func (d Data) epochs() []span {
	if !d.Shuffled() {
		return nil
	}
	first := 0
	return spans(d.Len(), func(j int) bool {
		if !d.follows(j) || d.place(j) <= d.place(j-1) || j-first == longestFilter {
			first = j
		}
		return first == j
	})
}

// epochFilter returns each row's share of the sum so far, which is 0 where a sum begins, and its weight.
// A log that begins inside an epoch lacks part of the sum. Its rows are then a smaller sample of the same batches,
// and keep some bias. After each gap in a run that would add up, so such rows get no weight, if enough others are left.
func (d Data) epochFilter() (carry, weight vec.Row) {
	weight = Ones(d.Len()).Row(0)
	if !d.Shuffled() {
		return nil, weight
	}
	carry = make(vec.Row, d.Len())
	epochs, whole := d.epochs(), 0
	gapped := func(epoch span) bool {
		j := epoch.lo
		return j > 0 && d.Run[j] == d.Run[j-1] && !d.follows(j) && d.place(j) >= d.spacing(j)
	}
	for _, epoch := range epochs {
		if !gapped(epoch) {
			whole += epoch.hi - epoch.lo
		}
	}
	for _, epoch := range epochs {
		for j := epoch.lo; j < epoch.hi; j++ {
			left := max(d.pool-float64(j-epoch.lo), 0.05)
			if j > epoch.lo {
				carry[j] = 1 / left
			}
			weight[j] = left / max(left-1, 0.5) // the cancelling is never exact, since θ moves
			if d.place(j)+d.spacing(j) >= d.Reading.Epochs.Steps() || gapped(epoch) && 4*whole > d.Len() {
				weight[j] = 0
			}
		}
	}
	return carry, weight
}

func filterEpochs(values, carry vec.Row) {
	sum := 0.0
	for j, share := range carry {
		if share == 0 {
			sum = 0
		}
		v := values[j]
		values[j] += share * sum
		sum += v
	}
}

// findEpochs returns the epochs that a model's residuals show, or nil.
//
// It tests whether the residuals add up to less over stretches that begin at one phase than over those
// that begin at the others. Noise that cancels for any other reason does so at every phase alike.
func (d Data) findEpochs(predicted vec.Block) *plugin.Epochs {
	const (
		mostRows = 1 << 13
		mostDims = 8
		longest  = 600
	)
	residuals := EstimateNoise(d, predicted, true).Whitened(linalg.Difference(d.Grad, predicted))
	sums := newRunningSums(d.Slice(0, min(d.Len(), mostRows)), residuals.Rows(0, min(residuals.Dim, mostDims)))
	leastFactor := 1.1               // by which the sums must be smaller
	if d.dependence(residuals) > 1 { // a model's own error, along a path that rings, has a slight rhythm too
		leastFactor = 2
	}
	var best *plugin.Epochs
	least := math.Log(FalseAlarms)
	for length := 3; length <= min(longest, sums.longest); length++ {
		// A short last batch has more noise than the others cancel, so the sums are also tried without it.
		for _, summed := range []int{length, length - 1} {
			phase, logFactor, p := sums.quietest(length, summed)
			tries := float64(2 * length * length)
			if phase > 1 { // a counter starts at 0 or 1, unless the log began inside an epoch
				tries *= float64(length)
			}
			if logP := math.Log(p*tries + 1e-300); logFactor > math.Log(leastFactor) && logP < least {
				least, best = logP, &plugin.Epochs{Length: float64(length * sums.spacing), Start: phase * sums.spacing}
			}
		}
	}
	return best
}

// runningSums hold the sums of the residuals, and of their squares, before each row.
type runningSums struct {
	residuals              vec.Block
	squares                vec.Row
	stretches              []span
	steps                  []int
	spacing, longest, runs int
}

func newRunningSums(d Data, residuals vec.Block) *runningSums {
	n := d.Len()
	s := &runningSums{residuals: vec.NewBlock(residuals.Dim, n+1), squares: make(vec.Row, n+1), steps: d.Step, spacing: d.usualSpacing(), runs: d.Runs()}
	for i := range residuals.Dim {
		floats.CumSum(s.residuals.Row(i)[1:], residuals.Row(i)[:n])
	}
	floats.CumSum(s.squares[1:], Squares(residuals)[:n])
	s.stretches = spans(n, func(j int) bool { return !d.follows(j) })
	for _, stretch := range s.stretches {
		s.longest = max(s.longest, stretch.hi-stretch.lo)
	}
	return s
}

func (s *runningSums) phase(j, length int) int {
	return (s.steps[j]/s.spacing%length + length) % length
}

// quietest returns the phase at which sums of some rows are smallest, in epochs of some length.
// With it come the logarithm of how much smaller they are than at all phases, and the p-value of Student's test.
func (s *runningSums) quietest(length, summed int) (phase int, logFactor, p float64) {
	n := len(s.squares) - summed
	sizes, scales := make(vec.Row, n), make(vec.Row, n)
	for i := range s.residuals.Dim {
		sizes.AddSquaredDiff(sizes, 1, s.residuals.Row(i)[summed:], s.residuals.Row(i))
	}
	scales.Sub(s.squares[summed:], s.squares)
	scales.AtLeast(scales, 1e-13*s.squares[len(s.squares)-1]+1e-300) // less than that is rounding
	sizes.Div(sizes, scales)
	sizes.AtLeast(sizes, 1e-6)
	sizes.Log(sizes)
	totals, counts := make(vec.Row, length), make(vec.Row, length)
	for _, stretch := range s.stretches {
		for j, at := stretch.lo, s.phase(stretch.lo, length); j+summed <= stretch.hi; j++ {
			totals[at] += sizes[j]
			counts[at]++
			if at++; at == length {
				at = 0
			}
		}
	}
	// A model's own error makes sums larger. So they must also be smaller than those of independent noise, which are χ².
	half := float64(s.residuals.Dim) / 2
	overall := min(totals.Sum()/counts.Sum(), mathext.Digamma(half)-math.Log(half))
	for at, count := range counts { // one stretch in each run could cancel by straddling a change of cost
		if drop := overall - totals[at]/count; count >= max(fewestEpochs, 1.5*float64(s.runs)) && drop > logFactor {
			phase, logFactor = at, drop
		}
	}
	if logFactor == 0 {
		return 0, 0, 1
	}
	own := pick(sizes, s.starts(length, phase, summed))
	t := logFactor / stat.StdErr(stat.StdDev(own, nil), float64(len(own)))
	return phase, logFactor, distuv.StudentsT{Sigma: 1, Nu: float64(len(own) - 1)}.CDF(-t)
}

// starts returns the rows at one phase, from which some rows follow with none missing.
func (s *runningSums) starts(length, phase, following int) (rows []int) {
	for _, stretch := range s.stretches {
		first := stretch.lo + (phase-s.phase(stretch.lo, length)+length)%length
		for j := first; j+following <= stretch.hi; j += length {
			rows = append(rows, j)
		}
	}
	return rows
}

// inEpochs returns the rows with their epochs, given a model's predictions. If the learner has not told of any, it looks for them.
// Only a model that was fitted through the filter can show the pool. Any other is biased, and so leaves less cancelling.
func (d Data) inEpochs(predicted vec.Block) Data {
	if d.Reading.Epochs == nil {
		d.Reading.Epochs = d.findEpochs(predicted)
	}
	if d.Reading.Epochs == nil || d.Reading.Epochs.Steps() < 2*d.usualSpacing() {
		return d
	}
	filtered := d.Shuffled()
	d.pool = d.Reading.Epochs.Length / float64(d.usualSpacing())
	if !filtered {
		return d
	}
	// The sum of m of the pool's batches has the share 1 − (m − 1)/(pool − 1) of the variance of independent ones.
	residuals, sizes := linalg.Difference(d.Grad, predicted), Squares(predicted)
	rows := d.Reading.Epochs.Steps() / d.usualSpacing()
	m := min(rows-1, longestFilter)
	var shares, signals []float64
	for _, epoch := range d.epochs() {
		if epoch.hi-epoch.lo >= m && m > 1 {
			own, sums := residuals.Slice(epoch.lo, epoch.lo+m), 0.0
			for i := range own.Dim {
				sums += own.Row(i).Sum() * own.Row(i).Sum()
			}
			shares, signals = append(shares, sums/max(Squares(own).Sum(), 1e-300)), append(signals, sizes[epoch.lo])
		}
	}
	// Where the gradients are small, so is the model's own error, which would pass for noise that does not cancel.
	calm := linalg.Median(signals)
	if shares = pick(shares, Where(len(shares), func(k int) bool { return signals[k] <= calm })); len(shares) >= fewestEpochs {
		mean, sd := stat.MeanStdDev(shares, nil)
		shown := 1 + float64(m-1)/max(1-mean, 1e-6)
		if declared := 1 - float64(m-1)/(d.pool-1); math.Abs(mean-declared) > 2*stat.StdErr(sd, float64(len(shares))) {
			d.pool = max(shown, float64(m)+0.05)
		}
	}
	return d
}
