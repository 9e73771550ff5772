package regress

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
)

// Foreseen returns, for each row, where the learner would be if it had followed a model from more than lag
// rows before, and so met none of the noise since. It reports whether that could be worked out.
//
// The optimiser need not be known. Along a short stretch, each coordinate's steps Δθ are close to
// Δθ ← μΔθ − r·g, even for Adam. So μ and r are fitted to the stretch, and the model follows that rule.
// Where steps were not all logged, it takes those of plain descent.
func (d Data) Foreseen(lag int, gradients func(vec.Block) vec.Block) (vec.Block, bool) {
	foreseen := vec.NewBlock(d.Theta.Dim, d.Len())
	var stretches []span
	var firsts []int // the first row that each stretch serves
	for _, s := range d.unbroken() {
		for lo := s.lo; lo < s.hi; lo += lag {
			stretches, firsts = append(stretches, span{max(s.lo, lo-lag), min(s.hi, lo+lag)}), append(firsts, lo)
		}
	}
	x, steps := vec.NewBlock(d.Theta.Dim, len(stretches)), vec.NewBlock(d.Theta.Dim, len(stretches))
	responses := make([][]response, len(stretches))
	for c, s := range stretches {
		x.SetPoint(c, d.Theta.Point(s.lo))
		for i := range x.Dim {
			responses[c] = append(responses[c], d.response(i, s))
			if j := s.lo; j > 0 && d.Run[j-1] == d.Run[j] && d.Step[j-1] == d.Step[j]-1 {
				steps.Row(i)[c] = d.Theta.Row(i)[j] - d.Theta.Row(i)[j-1]
			}
		}
	}
	for k := range 2 * lag {
		g := gradients(x)
		for c, s := range stretches {
			j := s.lo + k
			if j >= firsts[c] && j < s.hi {
				foreseen.SetPoint(j, x.Point(c))
			}
			for i := 0; i < x.Dim && j+1 < s.hi; i++ {
				if d.Step[j+1] > d.Step[j]+1 {
					x.Row(i)[c] -= d.Rate[j] * d.spacing(j) * g.Row(i)[c]
					continue
				}
				r, step := responses[c][i], &steps.Row(i)[c]
				*step = r.momentum*(*step) - r.rate*d.pace(j)*g.Row(i)[c]
				x.Row(i)[c] += *step
			}
		}
	}
	return foreseen, foreseen.NonFinite() < 0
}

// A response is the μ and r of one coordinate along one stretch. r is in units of the learning rate.
type response struct{ momentum, rate float64 }

// pace returns a row's learning rate, or 1 if that is not known.
func (d Data) pace(j int) float64 {
	if d.Rate[j] > 0 {
		return d.Rate[j]
	}
	return 1
}

// response regresses a coordinate's steps on the step before, and on the gradient.
func (d Data) response(i int, s span) response {
	theta := d.Theta.Row(i)
	var bb, bg, gg, bs, gs float64 // sums of products of the step before, the gradient's pull, and the step
	for j := s.lo + 1; j+1 < s.hi; j++ {
		before, pull, step := theta[j]-theta[j-1], -d.pace(j)*d.Grad.Row(i)[j], theta[j+1]-theta[j]
		bb, bg, gg = bb+before*before, bg+before*pull, gg+pull*pull
		bs, gs = bs+before*step, gs+pull*step
	}
	momentum := min(0.99, max(0, (bs*gg-gs*bg)/(bb*gg-bg*bg)))
	rate := max(0, (gs-momentum*bg)/gg)
	if math.IsNaN(rate) { // too short a stretch, or a coordinate at rest
		return response{}
	}
	return response{momentum, rate}
}
