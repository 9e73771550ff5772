package terms

import (
	"cmp"
	"math"
	"slices"
)

// checkStep is the second check. It follows one step's gradients through the optimiser, to the weights.
func (v *verdict) checkStep(r *record) {
	if v.checkRanks(r) {
		v.checkHanded(r)
	}
	v.checkRates(r)
	v.checkHeld(r)
	v.checkMoves(r)
}

// handed returns the tensors whose gradients were seen as the optimiser got them, and the length of those.
func handed(r *record) (tensors []tensor, whole float64) {
	for _, t := range r.Tensors {
		if t.Handed != nil && t.held() {
			tensors, whole = append(tensors, t), math.Hypot(whole, t.Handed.length(0))
		}
	}
	return tensors, whole
}

func (t tensor) handedRounding(whole float64) float64 {
	return tolerated * (resolution*whole + t.Roundoff*t.Handed.length(0))
}

func (v *verdict) checkRanks(r *record) (agree bool) {
	tensors, whole := handed(r)
	apart := slices.DeleteFunc(tensors, func(t tensor) bool { return t.Apart <= t.handedRounding(whole) })
	if len(apart) > 0 {
		v.warn("ranks-apart", "The ranks' gradients are not averaged: each rank steps with its own, in %s. Call the model "+
			"through its DistributedDataParallel, and keep a step's last batch out of no_sync.", some(names(apart)))
	}
	return len(apart) == 0
}

// checkHanded asks whether the optimiser got the recorded gradient g, times min(1, clip_norm / |g|).
func (v *verdict) checkHanded(r *record) {
	tensors, whole := handed(r)
	var product, square, norm, modelNorm float64
	for _, t := range tensors {
		product += t.Handed.at(0, 1)
		square += t.Handed.at(1, 1)
		norm = math.Hypot(norm, t.Norm)
	}
	if square == 0 {
		return
	}
	for _, t := range r.Tensors {
		modelNorm = math.Hypot(modelNorm, t.Norm)
	}
	factor := product / square
	bent := slices.DeleteFunc(tensors, func(t tensor) bool {
		return distance(t.Handed, 1, factor) <= t.handedRounding(whole)
	})
	clip := cmp.Or(r.ClipNorm, math.Inf(1))
	clipped := func(norm float64) bool { return near(factor, min(1, clip/(norm/factor+1e-6))) } // as PyTorch does it
	switch {
	case whole == 0:
		v.warn("gradients-altered", "The optimiser gets no gradients: they are cleared between backward and its step. "+
			"Call zero_grad before backward.")
	case len(bent) > 0:
		v.warn("gradients-altered", "The gradients change between record and the step, and not by one factor, as "+
			"clipping by their norm would have it. That shows in %s.", some(names(bent)))
	case clipped(norm) || clipped(modelNorm):
		v.Clipped = near(factor, 1) && near(modelNorm, clip)
	case r.Scale <= 1 && likeAScaler(1/factor):
		v.warn("gradients-altered", "The optimiser gets 1/%s of the gradients that were recorded. %s.", number(1/factor), scalerHint)
	case r.Scale > 1 && (near(modelNorm*r.Scale, clip) || r.ClipNorm == 0 && factor < slack):
		v.warn("wrong-clipping", "The gradients are clipped while the scaler's factor of %s is still on them, so the "+
			"optimiser gets a norm of only %s. Call scaler.unscale_ before clipping.", number(r.Scale), number(norm))
	case near(factor, 1):
		v.warn("wrong-clipping", "The gradients are not clipped: the optimiser gets a norm of %s, where clip_norm is %s. "+
			"Clip after backward, and before the step.", number(norm), number(clip))
	case factor < 0 || factor > 1 || named(factor, r.Factors) != "":
		v.warn("gradients-altered", "The optimiser gets %s times the gradients that were recorded%s. "+
			"If the loop rescales them on purpose, record the step's last batch after that.",
			number(factor), prefixed(": that is ", named(factor, r.Factors)))
	case r.ClipNorm == 0:
		v.warn("wrong-clipping", "The gradients are cut to a norm of %s before the step, and no clipping was declared. "+
			"If that is meant, give Audit clip_norm=%[1]s.", number(norm))
	default:
		v.warn("wrong-clipping", "The gradients are clipped to a norm of %s, where clip_norm is %s.", number(norm), number(clip))
	}
}

// distance returns |x₀ − factor × xₖ|.
func distance(g gram, k int, factor float64) float64 {
	return math.Sqrt(max(0, g.at(0, 0)-2*factor*g.at(0, k)+factor*factor*g.at(k, k)))
}

func (v *verdict) checkRates(r *record) {
	if r.Rates == nil {
		return
	}
	for group := range min(len(r.Rates.Used), len(r.Rates.Meant)) {
		used, meant := r.Rates.Used[group], r.Rates.Meant[group]
		if near(used, meant) || math.Abs(used-meant) < 1e-12 {
			continue
		}
		hint := ""
		if changes, due := r.Rates.Changes, r.Rates.MeantChanges; changes > 2*due {
			hint = " It changes more often than the schedule: is the scheduler stepped at each batch, and meant for each epoch?"
		} else if 2*changes < due {
			hint = " It changes less often than the schedule: is the scheduler stepped at each epoch, or never?"
		}
		v.warn("off-schedule", "The learning rate is %s at step %d, where the schedule gives %s.%s",
			number(used), r.Step, number(meant), hint)
		return
	}
}

func (v *verdict) checkHeld(r *record) {
	var left []tensor
	for _, t := range r.Tensors {
		if !t.held() && t.Still != nil && *t.Still && t.Products.length(0) > 0 {
			left = append(left, t)
		}
	}
	if left != nil {
		v.warn("not-trained", "The optimiser does not hold %s, so the gradients there move nothing. Make the optimiser "+
			"once the model has all its layers, or freeze these with requires_grad_(False).", some(names(left)))
	}
}

// checkMoves holds each tensor's step Δ against the one that was meant, M.
func (v *verdict) checkMoves(r *record) {
	const step, meant, theta = 0, 1, 2
	var off []tensor
	sum := gram{{0}, {0, 0}, {0, 0, 0}}
	for _, t := range r.Tensors {
		if t.Moved == nil {
			continue
		}
		v.Followed = true
		// θ is rounded by each of a step's few operations, and so is the optimiser's state, on which M rests.
		rounding := t.Roundoff*(3*t.Moved.length(theta)+20*t.Moved.length(meant)) + slack/10*t.Moved.length(meant)
		if distance(t.Moved, meant, 1) <= rounding {
			continue
		}
		off = append(off, t)
		for i, row := range t.Moved {
			for j := range row {
				sum[i][j] += row[j]
			}
		}
	}
	if off == nil {
		return
	}
	gap := distance(sum, meant, 1)
	shrinking := (sum.at(meant, theta) - sum.at(step, theta)) / sum.length(theta) // the part of M − Δ along θ
	switch where := some(names(off)); {
	case sum.length(step) == 0:
		v.warn("wrong-step", "The step leaves %s unmoved, against the gradients and the optimiser's settings.", where)
	case near(shrinking, gap):
		v.warn("wrong-step", "Beyond the optimiser's own step, a decay shrinks %s by a share of %s in each step.",
			where, number(shrinking/sum.length(theta)))
	default:
		v.warn("wrong-step", "The step in %s is not the one that the gradients and the optimiser's settings call for: it "+
			"is %s times as long, and lies %s away. Is the optimiser stepped twice, or does something else change the weights?",
			where, number(sum.length(step)/sum.length(meant)), percent(gap/sum.length(meant)))
	}
}
