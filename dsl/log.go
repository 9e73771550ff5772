package dsl

import "math"

// logOf returns ln n. Sums, products and ratios of exponentials stay in log space. So the logarithm
// of a mixture or a sigmoid is finite, with its derivatives, where that rounds to 0.
func (g *graph) logOf(n *node) *node {
	if e := g.exponent(n); e != nil {
		return e
	}
	return g.call("log", n)
}

// logOfOnePlus is logOf for ln(1 + n).
func (g *graph) logOfOnePlus(n *node) *node {
	if sum := g.affine(1, n, 1); n.varies && g.exponent(sum) != nil {
		return g.exponent(sum)
	}
	return g.call("log1p", n)
}

// exponent returns the e for which n is exp(e) by its form, or nil.
func (g *graph) exponent(n *node) (e *node) {
	if known, ok := g.exponents[n]; ok {
		return known
	}
	both := func() bool { return g.exponent(n.a) != nil && g.exponent(n.b) != nil }
	switch {
	case isConst(n) && n.k > 0:
		e = g.constant(math.Log(n.k))
	case isCall(n, "exp"):
		e = n.a
	case isCall(n, "cosh"):
		e = g.affine(1, g.logSumExp(n.a, g.scale(-1, n.a)), -math.Ln2)
	case g.logit(n) != nil:
		e = g.scale(-1, g.call("softplus", g.scale(-1, g.logit(n))))
	case scaling(n) && n.k > 0 && g.exponent(n.a) != nil:
		e = g.affine(1, g.exponent(n.a), math.Log(n.k))
	case n.op == opAffine && n.k > 0 && n.k2 > 0 && g.exponent(n.a) != nil:
		e = g.affine(1, g.call("softplus", g.affine(1, g.exponent(n.a), math.Log(n.k/n.k2))), math.Log(n.k2))
	case n.op == opPow && g.exponent(n.a) != nil:
		e = g.mul(n.b, g.exponent(n.a))
	case n.op == opAdd && both():
		e = g.logSumExp(g.exponent(n.a), g.exponent(n.b))
	case n.op == opMul && both():
		e = g.add(g.exponent(n.a), g.exponent(n.b))
	case n.op == opDiv && both():
		e = g.sub(g.exponent(n.a), g.exponent(n.b))
	}
	g.exponents[n] = e
	return e
}

func isCall(n *node, name string) bool { return n.op == opCall && n.fn.name == name }

// logit returns the z for which n is sigmoid(z) by its form, or nil.
func (g *graph) logit(n *node) *node {
	switch {
	case isCall(n, "sigmoid"):
		return n.a
	case n.op == opAffine && n.k == -1 && n.k2 == 1 && g.logit(n.a) != nil: // 1 − p
		return g.scale(-1, g.logit(n.a))
	case n.op != opDiv || n.b.op != opAffine || n.b.k != 1 || n.b.k2 != 1 || !isCall(n.b.a, "exp"):
	case n.a == n.b.a: // exp(z) / (1 + exp(z))
		return n.a.a
	case isConst(n.a) && n.a.k == 1: // 1 / (1 + exp(−z))
		return g.scale(-1, n.b.a.a)
	}
	return nil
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
