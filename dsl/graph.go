package dsl

import (
	"math"
	"sync"
)

type opcode uint8

const (
	opConst  opcode = iota // k
	opInput                // coordinate k of the point
	opColumn               // column k of the table's current row
	opSum                  // Σ a over the table's rows
	opAdd
	opSub
	opMul
	opDiv
	opAffine // k a + k2
	opGate   // a b, but 0 where a is 0 even if b is not finite
	opPow
	opMax
	opMin
	opLess // comparisons give 1, 0, or NaN if an operand is NaN
	opLessEq
	opEqual
	opAbove  // 1 if a > b, ½ if they tie, and otherwise 0
	opSelect // a ? b : c
	opCall   // fn(a)

	// The tape adds these.
	opAddScaled  // a + k b
	opMulAffine  // k a b + k2
	opAddProduct // a + k b c
	opMulAdd     // a b + c
)

// A term is an operation on nodes. Equal terms share one node.
type term struct {
	op      opcode
	a, b, c *node
	k, k2   float64
	fn      *function
	table   *table
}

type node struct {
	term
	id     int
	varies bool   // depends on the point
	rows   *table // depends on this table's current row
	depth  int    // how many table sums must finish, one after another, before it is known
}

type table struct {
	name    string
	names   []string // of the columns
	order   []string // of the file's columns, including any that hold no numbers
	columns [][]float64
}

// A graph builds nodes, folding constants and sharing subexpressions. It never drops an operand,
// as x·0 → 0 would, since that could swallow a NaN.
type graph struct {
	mu        sync.Mutex
	dim       int
	inputs    int // the coordinates, and then the numbers of the unknowns
	nodes     map[term]*node
	count     int
	visited   int             // nodes that differentiation has passed over
	squares   map[*node]*node // a norm's sum of squares
	exponents map[*node]*node
}

func (g *graph) node(t term) *node {
	if t.op != opConst && t.op != opSum && t.a != nil && isConst(t.a) && isConst(t.b) && isConst(t.c) {
		return g.constant(fold(t))
	}
	if n, ok := g.nodes[t]; ok {
		return n
	}
	g.count++
	n := &node{term: t, id: g.count, varies: t.op == opInput}
	for _, arg := range n.args() {
		n.varies, n.depth = n.varies || arg.varies, max(n.depth, arg.depth)
		if arg.rows != nil {
			n.rows = arg.rows
		}
	}
	switch t.op {
	case opColumn:
		n.rows = t.table
	case opSum:
		n.rows, n.depth = nil, n.depth+1
	}
	g.nodes[t] = n
	return n
}

func (t *term) args() []*node {
	all := []*node{t.a, t.b, t.c}
	for len(all) > 0 && all[len(all)-1] == nil {
		all = all[:len(all)-1]
	}
	return all
}

func isConst(n *node) bool { return n == nil || n.op == opConst }

// scaling reports whether n is k·a for a modest k, which can move past a product harmlessly.
func scaling(n *node) bool {
	return n.op == opAffine && n.k2 == 0 && math.Abs(n.k) > 1e-30 && math.Abs(n.k) < 1e30
}

func (g *graph) constant(k float64) *node { return g.node(term{op: opConst, k: k}) }

func (g *graph) binary(op opcode, a, b *node) *node { return g.node(term{op: op, a: a, b: b}) }

func (g *graph) choose(cond, yes, no *node) *node {
	return g.node(term{op: opSelect, a: cond, b: yes, c: no})
}

func (g *graph) call(name string, a *node) *node {
	return g.node(term{op: opCall, a: a, fn: functionNamed(name)})
}

func (g *graph) affine(k float64, a *node, shift float64) *node {
	if scaling(a) {
		k, a = k*a.k, a.a
	}
	if k == 1 && shift == 0 {
		return a
	}
	return g.node(term{op: opAffine, a: a, k: k, k2: shift})
}

func (g *graph) scale(k float64, a *node) *node { return g.affine(k, a, 0) }

func (g *graph) add(a, b *node) *node {
	switch {
	case isConst(a):
		return g.affine(1, b, a.k)
	case isConst(b):
		return g.affine(1, a, b.k)
	case a == b:
		return g.scale(2, a)
	case a.id > b.id:
		a, b = b, a
	}
	return g.binary(opAdd, a, b)
}

func (g *graph) sub(a, b *node) *node {
	if isConst(a) || isConst(b) || scaling(b) {
		return g.add(a, g.scale(-1, b))
	}
	return g.binary(opSub, a, b)
}

func (g *graph) mul(a, b *node) *node {
	switch {
	case isConst(a):
		return g.scale(a.k, b)
	case isConst(b):
		return g.scale(b.k, a)
	case scaling(a):
		return g.scale(a.k, g.mul(a.a, b))
	case scaling(b):
		return g.scale(b.k, g.mul(a, b.a))
	case a.id > b.id:
		a, b = b, a
	}
	return g.binary(opMul, a, b)
}

func (g *graph) div(a, b *node) *node {
	if !isConst(a) && isConst(b) && math.Abs(b.k) > 1e-300 && math.Abs(b.k) < 1e300 {
		return g.scale(1/b.k, a)
	}
	return g.binary(opDiv, a, b)
}

// pow turns small whole powers into products. An even power of a norm avoids the square root,
// so that it has derivatives at the origin.
func (g *graph) pow(a, b *node) *node {
	switch k := b.k; {
	case !isConst(b) || isConst(a):
	case k == 0.5:
		return g.call("sqrt", a)
	case k != math.Trunc(k) || k == 0 || math.Abs(k) > 64:
	case k < 0:
		return g.div(g.constant(1), g.pow(a, g.constant(-k)))
	case k == 1:
		return a
	case int(k)%2 == 1:
		return g.mul(a, g.pow(a, g.constant(k-1)))
	case g.squares[a] != nil:
		return g.pow(g.squares[a], g.constant(k/2))
	default:
		half := g.pow(a, g.constant(k/2))
		return g.mul(half, half)
	}
	return g.binary(opPow, a, b)
}

func (g *graph) total(terms []*node) *node {
	sum := g.constant(0)
	for _, t := range terms {
		sum = g.add(sum, t)
	}
	return sum
}

// ordered lists the nodes that the roots depend on, operands first.
func ordered(roots []*node, intoSums bool) []*node {
	var list []*node
	seen := map[*node]bool{}
	var visit func(*node)
	visit = func(n *node) {
		if n == nil || seen[n] {
			return
		}
		seen[n] = true
		if n.op != opSum || intoSums {
			visit(n.a)
			visit(n.b)
			visit(n.c)
		}
		list = append(list, n)
	}
	for _, r := range roots {
		visit(r)
	}
	return list
}
