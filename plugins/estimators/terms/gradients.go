package terms

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// checkGradients is the first check. It holds one step's gradients against the terms.
func (v *verdict) checkGradients(r *record) {
	// Near a minimum, a gradient is a small difference of parts that are as large as ever, and so is their rounding.
	m := model{precision: r.Precision, floor: resolution * r.FirstLength}
	m.tensors = slices.DeleteFunc(slices.Clone(r.Tensors), func(t tensor) bool { return !t.trained() })
	for k := range r.Terms {
		m.columns = append(m.columns, r.termColumn(k))
		v.Dead[k] = length(r.Tensors, r.termColumn(k)) == 0
	}
	s := m.solve()
	whole := cmp.Or(length(m.tensors, 0), 1)
	v.Residual, v.Tolerance = floats.Norm(s.residuals, 2)/whole, tolerated*floats.Norm(s.sigmas, 2)/whole
	if s.explains() {
		v.accept(r, m, s)
		return
	}
	v.Left = map[string]float64{}
	for i, t := range m.tensors {
		if s.residuals[i] > tolerated*s.sigmas[i] {
			v.Left[t.Name] = s.residuals[i] / whole
		}
	}
	m.floor = floats.Min(s.sigmas)
	for _, suspect := range []func(*record, model) bool{v.stale, v.penalty, v.squash, v.uneven, v.notReplayed} {
		if suspect(r, m) {
			return
		}
	}
	v.warn("unexplained", "The terms leave %s of the gradient unexplained, most of it in %s. The loss has a part that "+
		"is not among the terms, or one of them is not written as the loop computes it.",
		percent(v.Residual), some(largestFirst(v.Left)))
}

// accept takes the weights of a model that explains the gradients.
func (v *verdict) accept(r *record, m model, s solution) {
	v.Explained, v.Weights = true, s.weights
	for k, w := range s.weights {
		if decayed := decayedBy(r, m.tensors, k); decayed != nil && w.Value > errorsOff*w.SE {
			v.warnOfDoubleDecay("the term "+r.Terms[k], decayed)
		}
	}
}

// decayedBy returns the tensors that both a term and the optimiser decay, if all that the term does is decay.
func decayedBy(r *record, tensors []tensor, k int) (both []tensor) {
	term, theta := r.termColumn(k), r.thetaColumn()
	for _, t := range tensors {
		g := t.Products
		if g.length(term) == 0 {
			continue
		} else if !near(g.at(term, theta), g.length(term)*g.length(theta)) {
			return nil
		}
		if t.Decay > 0 {
			both = append(both, t)
		}
	}
	return both
}

func (v *verdict) warnOfDoubleDecay(source string, tensors []tensor) {
	v.warn("double-decay", "Weight decay is applied twice to %s: in the loss by %s, and by the optimiser's "+
		"weight_decay of %s. Keep one of them.", some(names(tensors)), source, number(tensors[0].Decay))
}

// The suspects follow. Each reports whether it accounts for what the terms leave, and if so says how.

func (v *verdict) stale(r *record, _ model) bool {
	if r.Uncleared {
		v.warn("stale-gradients", "Backward adds to the gradients of earlier steps, which were never cleared. "+
			"Call zero_grad once in each step.")
	} else if r.Cleared {
		v.warn("lost-batches", "The gradients are cleared between the %d batches of one step, so that only the "+
			"last counts. Call zero_grad only once in each step.", r.Batches)
	}
	return r.Uncleared || r.Cleared
}

func (v *verdict) penalty(r *record, m model) bool {
	for _, p := range []struct {
		column     int
		name, form string
		slope      float64
	}{{r.thetaColumn(), "an L2 penalty", "Σθ²", 2}, {r.signColumn(), "an L1 penalty", "Σ|θ|", 1}} {
		m.suspect = p.column
		s := m.solve()
		var touched, decayed []tensor
		var coefficient, largest float64
		for i, t := range m.tensors {
			if s.suspects[i] == 0 {
				continue
			}
			if touched = append(touched, t); t.Decay > 0 {
				decayed = append(decayed, t)
			}
			if size := t.Products.length(p.column) / s.sigmas[i]; size > largest {
				coefficient, largest = s.suspects[i], size
			}
		}
		if !s.explains() || touched == nil {
			continue
		}
		v.accept(r, m, s)
		v.warn("hidden-term", "The loss has %s of %s %s on %s, which is not among the terms. Take it out, or add it to them.",
			p.name, number(coefficient/p.slope), p.form, some(names(touched)))
		if p.column == r.thetaColumn() && decayed != nil {
			v.warnOfDoubleDecay(p.name, decayed)
		}
		return true
	}
	return false
}

func (v *verdict) squash(r *record, m model) bool {
	plain := m.columns
	for j, one := range r.Squashed {
		k := slices.Index(r.Terms, one.Term)
		m.columns = slices.Clone(plain)
		m.columns[k] = r.squashedColumn(j)
		if s := m.solve(); s.explains() {
			v.accept(r, m, s)
			v.Weights[k] = unknown()
			v.warn("squashed-output", "The loss applies a %s to the model's output before it takes %s, which the term "+
				"itself does not. Give the loss the raw logits.", one.By, one.Term)
			return true
		}
	}
	return false
}

// uneven gives each tensor weights of its own.
func (v *verdict) uneven(r *record, m model) (found bool) {
	byTensor := make([][]estimate, len(r.Terms))
	for i := range m.tensors {
		alone := m
		alone.tensors = m.tensors[i : i+1]
		s := alone.solve()
		if !s.explains() {
			return false
		}
		for k, w := range s.weights {
			byTensor[k] = append(byTensor[k], w)
		}
	}
	agreed := slices.Clone(v.Weights)
	for k, term := range r.Terms {
		expected, isExpected := r.Expected[term]
		usual := surest(byTensor[k], func(w estimate) bool { return isExpected && !w.misses(expected) })
		isOdd := func(w estimate) bool { return w.differs(byTensor[k][usual], slack) }
		var odd []string
		for i, w := range byTensor[k] {
			if isOdd(w) {
				odd = append(odd, m.tensors[i].Name)
			}
		}
		if odd == nil {
			agreed[k] = byTensor[k][usual]
			continue
		}
		first := surest(byTensor[k], isOdd)
		found = true
		v.warn("uneven-term", "%s weighs %s in %s, but %s in %s. In all, it is off in %s. "+
			"Look for a detach or a hook between them.", term, byTensor[k][first], m.tensors[first].Name,
			byTensor[k][usual], m.tensors[usual].Name, some(odd))
	}
	if found {
		v.Explained, v.Weights = true, agreed
	}
	return found
}

// surest returns the index of the estimate with the least error, among those preferred if there are any.
func surest(all []estimate, preferred func(estimate) bool) (best int) {
	among := slices.ContainsFunc(all, func(e estimate) bool { return e.known() && preferred(e) })
	least := math.Inf(1)
	for i, e := range all {
		if e.SE < least && (!among || preferred(e)) {
			best, least = i, e.SE
		}
	}
	return best
}

func (v *verdict) notReplayed(r *record, _ model) bool {
	if r.Strayed != "" {
		v.warn("not-replayed", "The terms do not get from %s the output that the loop got, so they cannot be weighed. "+
			"Either the dropout masks or other random draws cannot be had again, or record is not given the batch that "+
			"the loop used. Put any noise or augmentation into the batch.", r.Strayed)
	} else if r.Unseen != "" {
		v.warn("not-replayed", "The loop's forward pass could not be seen, so its dropout masks and its autocast cannot "+
			"be had again, and the terms cannot be weighed. Give Audit the very model that the loop calls: "+
			"the one that torch.compile returned, if it is compiled.")
	}
	v.Blind = r.Strayed+r.Unseen != ""
	return v.Blind
}
