package regress

import (
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/vec"
)

// In shuffled epochs every example comes once, so the noise of an epoch's steps adds up to nothing.
// A step's noise then depends on the steps before it, which also moved θ, and least squares is biased.
// The remedy is an instrument: θ from more than an epoch earlier, which that noise cannot have touched.

// EpochLag returns a number of rows that is more than an epoch, or 0 if the rows show no epochs.
// It is given a model's residuals, and how many numbers that model fitted.
func (d Data) EpochLag(standard vec.Block, fitted float64) int {
	spans := d.unbroken()
	// A supple model can hide most of the cancelling, so a little is enough where the gradients have an epoch's rhythm.
	// The rhythm alone is no proof, since momentum makes one too.
	for _, epoch := range d.rhythms(spans) {
		if c := cancellingOver(standard, spans, epoch); c.left < min(0.85, c.byChance(0.01)) {
			return (4*epoch + 2) / 3 // an epoch and a third, rounded up
		}
	}
	// Over two thirds of an epoch, wherever it begins, half of the variance is left.
	// Fitting also makes residuals cancel: each number that was fitted can take up one sum.
	for length := 4; length <= d.Len()/8; length += (length + 2) / 3 {
		c := cancellingOver(standard, spans, length)
		if c.stretches >= 8 && c.left < (1-fitted/(c.stretches*c.dim))*min(0.5, c.byChance(1e-4)) {
			return 2 * length
		}
	}
	return 0
}

// A cancelling is what comes of adding up residuals over stretches of one length.
type cancelling struct {
	left           float64 // the variance of the sums, as a share of what independent residuals would give
	stretches, dim float64
}

func cancellingOver(standard vec.Block, spans []span, length int) cancelling {
	var sums, squares, count float64
	for _, s := range spans {
		for lo := s.lo; lo+length <= s.hi; lo += length {
			for i := range standard.Dim {
				part := standard.Row(i)[lo : lo+length]
				sums, squares = sums+part.Sum()*part.Sum(), squares+part.Dot(part)
			}
			count++
		}
	}
	return cancelling{sums / squares, count, float64(standard.Dim)}
}

// byChance returns the share that independent residuals go below with some probability.
func (c cancelling) byChance(probability float64) float64 {
	freedom := c.stretches * min(c.dim, 3) // the coordinates may move together
	return distuv.ChiSquared{K: freedom}.Quantile(probability) / freedom
}

// unbroken returns the spans of rows that follow each other, with none missing.
func (d Data) unbroken() (all []span) {
	for j := range d.Len() {
		if j == 0 || d.Run[j] != d.Run[j-1] || d.Step[j]-d.Step[j-1] > max(1, int(d.spacing(j-1))) {
			all = append(all, span{j, j})
		}
		all[len(all)-1].hi++
	}
	return all
}

// spacing returns the number of updates from a row to the next.
func (d Data) spacing(j int) float64 {
	if d.Updates[j] > 1 {
		return d.Updates[j]
	}
	return 1
}

// SkipsSteps reports whether most rows lie several updates apart. Shuffled epochs may then bias a fit, and yet not show.
func (d Data) SkipsSteps() bool {
	return 2*len(Where(d.Len(), func(j int) bool { return d.spacing(j) > 1 })) > d.Len()
}

// Lasting tallies the part of a model's error that outlasts an epoch. The rows hold its residuals, and have a Lag.
//
// Over a stretch of that length most of the noise cancels, and an error does not. So the stretches' mean
// residuals are multiplied in pairs. Neighbours share an epoch, and are not paired.
func (d Data) Lasting(predicted vec.Block, noise Noise) (t Tally) {
	const together = 16 // the stretches that make one cell
	plain := noise.uncorrelated()
	residuals, signal := plain.Standard(d.Grad), Squares(plain.Standard(predicted))
	for _, s := range d.unbroken() {
		for lo := s.lo; lo+d.Lag <= s.hi; lo += together * d.Lag {
			n := min(together, (s.hi-lo)/d.Lag)
			means, signals, odd := vec.NewBlock(residuals.Dim, n), make([]float64, n), make([]bool, n)
			for k := range n {
				mean := func(values vec.Row) float64 { return values[lo+k*d.Lag:][:d.Lag].Sum() / float64(d.Lag) }
				for i := range means.Dim {
					means.Row(i)[k] = mean(residuals.Row(i))
				}
				signals[k], odd[k] = mean(signal), k%2 == 1
			}
			t = t.plus(tally(means, vec.NewBlock(means.Dim, n), signals, odd))
		}
	}
	t.Variance *= 2 // the noise of the odd stretches cancels that of the even ones, so their pairs say the same
	return t
}

// WithEarlier sets Earlier to θ from lag rows before, or to a run's first θ, which no noise has touched.
func (d Data) WithEarlier(lag int) Data {
	var from []int
	for _, run := range d.runs() {
		for j := run.lo; j < run.hi; j++ {
			from = append(from, max(run.lo, j-lag))
		}
	}
	d.Earlier, d.Lag = d.Theta.Pick(from), lag
	return d
}

// NoteEpochs says that the rows' dependence has been allowed for.
func (r *Report) NoteEpochs(lag int) {
	r.Note("The noise cancels over about %d rows, as it does in shuffled epochs. That would bias the fit, so each row was weighed by where the learner was %d rows before.", lag*3/4, lag)
}
