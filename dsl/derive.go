package dsl

import (
	"maps"
	"slices"
)

// An adjoint is the derivative of the root by one node. It is gated if it passed a branch: then
// it is 0 on the side not taken, and must stay 0 even where that side's slope is not finite.
type adjoint struct {
	value *node
	gated bool
}

// gradient differentiates in reverse mode. It returns the partial derivatives that are not
// identically zero, by input.
func (g *graph) gradient(root *node) map[int]*node {
	partials := map[int]*node{}
	reach := func(i int, d *node) {
		if old := partials[i]; old != nil {
			d = g.add(old, d)
		}
		partials[i] = d
	}
	zero := g.constant(0)
	adjoints := map[*node]adjoint{root: {value: g.constant(1)}}
	nodes := ordered([]*node{root}, false)
	g.visited += len(nodes)
	for _, n := range slices.Backward(nodes) {
		d, ok := adjoints[n]
		if !ok || !n.varies {
			continue
		}
		send := func(to, share *node, gated bool) {
			if old, ok := adjoints[to]; ok {
				share, gated = g.add(old.value, share), gated || old.gated
			}
			adjoints[to] = adjoint{share, gated}
		}
		times := func(slope *node) *node {
			if d.gated && !isConst(slope) {
				return g.binary(opGate, d.value, slope)
			}
			return g.mul(d.value, slope)
		}
		chain := func(to, slope *node) {
			if to.varies && slope != nil {
				send(to, times(slope), d.gated)
			}
		}
		branch := func(cond, yes, no *node) {
			send(yes, g.choose(cond, d.value, zero), true)
			send(no, g.choose(cond, zero, d.value), true)
		}
		switch one := g.constant(1); n.op {
		case opInput:
			reach(int(n.k), d.value)
		case opSum:
			inner := g.gradient(n.a)
			for _, i := range slices.Sorted(maps.Keys(inner)) {
				reach(i, times(g.node(term{op: opSum, a: inner[i], table: n.table})))
			}
		case opAdd:
			chain(n.a, one)
			chain(n.b, one)
		case opSub:
			chain(n.a, one)
			chain(n.b, g.constant(-1))
		case opAffine:
			chain(n.a, g.constant(n.k))
		case opMul:
			if n.a == n.b { // one share, which a sum cannot split
				chain(n.a, g.scale(2, n.a))
				break
			}
			chain(n.a, n.b)
			chain(n.b, n.a)
		case opGate:
			chain(n.a, n.b)
			send(n.b, g.binary(opGate, n.a, d.value), true)
		case opDiv:
			chain(n.a, g.div(one, n.b))
			chain(n.b, g.scale(-1, g.div(n, n.b)))
		case opPow:
			chain(n.a, g.binary(opGate, n.b, g.pow(n.a, g.sub(n.b, one))))
			chain(n.b, g.binary(opGate, n, g.call("log", n.a)))
		case opMax, opMin:
			// A tie gives each side half, as abs has the slope 0 at 0. Corners that cancel then leave the right slope.
			first := g.binary(opAbove, n.a, n.b)
			if n.op == opMin {
				first = g.affine(-1, first, 1)
			}
			send(n.a, g.binary(opGate, first, d.value), true)
			send(n.b, g.binary(opGate, g.affine(-1, first, 1), d.value), true)
		case opSelect:
			branch(n.a, n.b, n.c)
		case opCall:
			chain(n.a, g.slope(n))
		}
	}
	return partials
}

// dense lists the partial derivatives by each coordinate.
func (g *graph) dense(partials map[int]*node) []*node { return g.between(partials, 0, g.dim) }

// between lists the partial derivatives by the inputs from, …, to−1.
func (g *graph) between(partials map[int]*node, from, to int) []*node {
	all := slices.Repeat([]*node{g.constant(0)}, to-from)
	for i, d := range partials {
		if from <= i && i < to {
			all[i-from] = d
		}
	}
	return all
}

// laplacian sums the unmixed second derivatives, and calls tick after each.
func (g *graph) laplacian(root *node, tick func()) *node {
	var terms []*node
	first := g.gradient(root)
	for _, i := range slices.Sorted(maps.Keys(first)) {
		if i >= g.dim {
			break
		}
		if second := g.gradient(first[i])[i]; second != nil {
			terms = append(terms, second)
		}
		tick()
	}
	return g.total(terms)
}
