package dsl

import "math"

// logOf returns ln n. Sums and products of exponentials stay in log space, so that the logarithm of
// a mixture is finite, with its derivatives, where the mixture underflows.
func (g *graph) logOf(n *node) *node {
	if e := g.exponent(n); e != nil {
		return e
	}
	return g.call("log", n)
}

// exponent returns the e for which n is exp(e) by its form, or nil.
func (g *graph) exponent(n *node) (e *node) {
	if known, ok := g.exponents[n]; ok {
		return known
	}
	switch {
	case n.op == opCall && n.fn.name == "exp":
		e = n.a
	case scaling(n) && n.k > 0 && g.exponent(n.a) != nil:
		e = g.affine(1, g.exponent(n.a), math.Log(n.k))
	case n.op != opAdd && n.op != opMul || g.exponent(n.a) == nil || g.exponent(n.b) == nil:
	case n.op == opAdd:
		e = g.logSumExp(g.exponent(n.a), g.exponent(n.b))
	default:
		e = g.add(g.exponent(n.a), g.exponent(n.b))
	}
	g.exponents[n] = e
	return e
}

func (g *graph) logSumExp(terms ...*node) *node {
	// Any shift gives the same value. The floor of the largest term has no derivative to carry.
	shift := g.call("floor", combine(func(a, b *node) *node { return g.binary(opMax, a, b) }, terms))
	var scaled []*node
	for _, t := range terms {
		scaled = append(scaled, g.call("exp", g.sub(t, shift)))
	}
	return g.add(shift, g.call("log", g.total(scaled)))
}
