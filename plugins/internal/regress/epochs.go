package regress

import (
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/vec"
)

// In shuffled epochs every example comes once, so the noise of an epoch's steps adds up to nothing.
// A step's noise then depends on the steps before it, which also moved θ, and least squares is biased.
// The remedy is an instrument: θ from more than an epoch earlier, which that noise cannot have touched.

// EpochLag returns a number of rows that is more than an epoch, or 0 if the residuals show no epochs.
// Over a stretch of two thirds of an epoch, they add up to half the variance that independent ones would.
func (d Data) EpochLag(standard vec.Block) int {
	for length := 4; length <= d.Len()/8; length += (length + 2) / 3 {
		var sums, squares, count float64
		for _, s := range d.unbroken() {
			for lo := s.lo; lo+length <= s.hi; lo += length {
				for i := range standard.Dim {
					part := standard.Row(i)[lo : lo+length]
					sums, squares = sums+part.Sum()*part.Sum(), squares+part.Dot(part)
				}
				count++
			}
		}
		freedom := count * float64(min(standard.Dim, 3)) // the coordinates may move together
		if count >= 8 && sums/squares < min(0.5, distuv.ChiSquared{K: freedom}.Quantile(1e-4)/freedom) {
			return 2 * length
		}
	}
	return 0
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
