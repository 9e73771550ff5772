package replay

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

// clipping says what to do about gradients that were cut to one length.
//
// A step must never be judged by its own length, since that would select on its noise, and so bias
// the fit. It is judged by the steps before it.
type clipping struct {
	norm      float64 // 0 if no gradient was cut
	selecting bool    // only steps after unclipped ones are kept; otherwise all are, and are marked
}

// A clipHistory says which of a run's latest steps were clipped.
type clipHistory struct {
	bits  uint32
	steps int
}

// calm reports whether the latest steps were nearly all unclipped.
func (h clipHistory) calm() bool {
	return h.steps >= 3 && 15*bits.OnesCount32(h.bits) <= min(h.steps, 32)
}

func (h *clipHistory) add(clipped bool) {
	h.bits, h.steps = h.bits<<1, h.steps+1
	if clipped {
		h.bits++
	}
}

func (c clipping) cuts(g vec.Row) bool { return g.Dot(g) > 0.99*c.norm*c.norm }

// admit reports whether an observation is to be kept.
func (c clipping) admit(o observation, g vec.Row, before *clipHistory) bool {
	if c.norm == 0 {
		return true
	}
	calm := before.calm()
	if before.add(c.cuts(g)); !c.selecting {
		o[clippedAt] = 1
	}
	return calm || !c.selecting
}

// commonLength returns the length at which many of the longest vectors pile up, one after another, or 0.
// Each list is one stretch's lengths.
func commonLength(stretches [][]float64) float64 {
	all := slices.Sorted(slices.Values(slices.Concat(stretches...)))
	const fewest, tolerance = 8, 0.002
	if len(all) < fewest {
		return 0
	}
	for _, top := range []float64{all[len(all)-4], all[len(all)*98/100]} { // a few wild rows may be longer
		at := func(v float64) bool { return math.Abs(v-top) < tolerance*top }
		pile, below, pairs := 0, 0, 0
		for _, lengths := range stretches {
			for k, v := range lengths {
				if at(v) {
					pile++
				} else if v > (1-20*tolerance)*top && v < top {
					below++
				}
				if k > 0 && at(v) && at(lengths[k-1]) {
					pairs++
				}
			}
		}
		if pile >= fewest && pile > below && pairs >= 2 {
			return top
		}
	}
	return 0
}

// checkClipping looks for gradients of equal length, and decides whether enough stretches are free of them.
func (l *log) checkClipping(gradients [][]vec.Row, visible bool) {
	c := clipping{norm: l.ClipNorm}
	if seen := commonLength(lengths(gradients)); visible && seen > 0 {
		c.norm = seen
		l.infer("clip_norm", seen)
	}
	var all, cut, over, calm, calmCut int
	for _, stretch := range gradients {
		var before clipHistory
		for _, g := range stretch {
			cuts := c.cuts(g)
			all, cut, over = all+1, cut+ones(cuts), over+ones(g.Dot(g) > 1.1*c.norm*c.norm)
			calm, calmCut = calm+ones(before.calm()), calmCut+ones(before.calm() && cuts)
			before.add(cuts)
		}
	}
	if c.norm == 0 || visible && (cut == 0 || 2*over > cut) { // none was cut, or they were logged before the cut
		return
	}
	c.selecting = visible && calm >= max(4*trainlog.Fewest, all/20) && 12*calmCut <= calm
	l.clipping = c
	found := fmt.Sprintf("%.0f%% of the gradients have the length %.4g, so they were clipped.", 100*float64(cut)/float64(all), c.norm)
	if !visible {
		found = "The gradients were clipped, and this log does not show which."
	}
	switch {
	case !c.selecting:
		l.traits.Reading.ClipNorm = c.norm
		l.warnUnsound("clipped", "minibatch", "%s No stretch is known to be free of that, so the cost's scale is unknown, and it would come out too flat. "+
			"Log the gradients before they are clipped. Or give the cost's formula (--cost, for the estimator parametric), and set learner.minibatch, so that it can simulate the clipping.", found)
	case math.Abs(l.ClipNorm-c.norm) > 0.02*c.norm:
		l.env.WarnOf("clipped", "clip_norm", "%s Only the steps that follow unclipped ones are used. If that is as you expect, set learner.clip_norm = %.4g.", found, c.norm)
	}
}

func ones(b bool) int {
	if b {
		return 1
	}
	return 0
}

func lengths(stretches [][]vec.Row) (all [][]float64) {
	for _, vectors := range stretches {
		var own []float64
		for _, v := range vectors {
			own = append(own, math.Sqrt(v.Dot(v)))
		}
		all = append(all, own)
	}
	return all
}
