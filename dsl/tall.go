package dsl

import "slices"

// tallRows is the length from which a table's sums are taken along its rows, and not along the points.
const tallRows = 128

// A tall sum treats a row times x as the matrix product that it is. Within a sum, a node is shared if it
// depends on the row alone, outer if it does not depend on the row, and otherwise mixed. For each 256 rows:
//
//  1. one tape works out the shared nodes;
//  2. a matrix product gives the linear forms, Σ outer × shared, at every point;
//  3. for each point, a second tape works out the rest, such as a sigmoid of such a form;
//  4. a second product multiplies those by their shared factors, and adds them up.
type tall struct {
	table *table
	outer []int // the registers of the outer nodes

	// The shared tape's inputs are columns. Its outputs are the forms' terms, the sums' factors, and the inner tape's inputs.
	shared                 *tape
	columns                []int
	terms, factors, passed int

	forms [][]coefficient

	inner   *tape
	sources []source // of its inputs
	paired  int      // how many of its first outputs have factors
	sums    []product
}

// A coefficient is k, times an outer node unless that is −1, on one term.
type coefficient struct {
	term, outer int
	k           float64
}

type source struct {
	kind  sourceKind
	index int
}

type sourceKind int

const (
	fromForm sourceKind = iota
	fromShared
	fromOuter
)

// A product is Σ k × an output of the inner tape × a factor, or no factor if that is −1.
type product struct {
	k              float64
	output, factor int
}

// A list numbers nodes as they come.
type list struct {
	nodes  []*node
	places map[*node]int
}

func (l *list) place(n *node) int {
	if _, ok := l.places[n]; !ok {
		if l.places == nil {
			l.places = map[*node]int{}
		}
		l.places[n], l.nodes = len(l.nodes), append(l.nodes, n)
	}
	return l.places[n]
}

// A planner takes some sums apart. The shared nodes that it lists are copies, in the shared tape's graph.
type planner struct {
	*tall
	isShared                    map[*node]bool
	sharing                     *copier
	one                         *node
	outers, terms, factors, fed list
}

// newTall plans the sums of some bodies over a table. It also returns the outer nodes that they use.
func newTall(t *table, bodies []*node) (*tall, []*node) {
	p := &planner{tall: &tall{table: t}, isShared: map[*node]bool{}, sharing: newCopier(newGraph(0))}
	p.one = p.sharing.into.constant(1)
	for _, n := range ordered(bodies, false) {
		p.isShared[n] = n.op == opConst || n.rows != nil && !slices.ContainsFunc(n.args(), func(a *node) bool { return !p.isShared[a] })
	}
	p.sharing.replace = func(n *node) *node {
		if n.op != opColumn {
			return nil
		}
		p.columns = append(p.columns, int(n.k))
		return p.sharing.into.node(term{op: opInput, k: float64(len(p.columns) - 1)})
	}
	inner := newCopier(newGraph(0))
	inner.replace = func(n *node) *node {
		from, ok := p.sourceOf(n)
		if !ok {
			return nil
		}
		p.sources = append(p.sources, from)
		return inner.into.node(term{op: opInput, k: float64(len(p.sources) - 1)})
	}
	p.inner = newTape(inner.all(p.split(bodies)))
	p.shared = newTape(slices.Concat(p.terms.nodes, p.factors.nodes, p.fed.nodes))
	p.tall.terms, p.tall.factors, p.passed = len(p.terms.nodes), len(p.factors.nodes), len(p.fed.nodes)
	return p.tall, p.outers.nodes
}

// peel writes a node as k × a shared factor × the rest. The factor is nil if there is none.
func (p *planner) peel(n *node) (k float64, factor, rest *node) {
	switch {
	case n.rows == nil || p.isShared[n]:
	case scaling(n):
		k, factor, rest = p.peel(n.a)
		return n.k * k, factor, rest
	case n.op == opMul && p.isShared[n.a]:
		return p.peelBeside(n.a, n.b)
	case p.isShared[n.b] && (n.op == opMul || n.op == opGate && finite(n.b)):
		return p.peelBeside(n.b, n.a)
	}
	return 1, nil, n
}

func (p *planner) peelBeside(shared, other *node) (k float64, factor, rest *node) {
	if k, factor, rest = p.peel(other); factor == nil {
		return k, p.sharing.copy(shared), rest
	}
	return k, p.sharing.into.mul(factor, p.sharing.copy(shared)), rest
}

// finite reports whether a shared node is surely finite, so that it may be multiplied by 0.
func finite(n *node) bool {
	plain := func(a *node) bool { return a.op == opColumn || a.op == opConst }
	return plain(n) || slices.Contains([]opcode{opAdd, opSub, opMul, opAffine}, n.op) && !slices.ContainsFunc(n.args(), func(a *node) bool { return !plain(a) })
}

// split fills in the sums, and returns the nodes that the inner tape must work out.
// The second product takes every factor with every output that has one, so it is used only if most of those are wanted.
func (p *planner) split(bodies []*node) []*node {
	var paired, factors list
	pairs := 0
	for _, body := range bodies {
		if _, factor, rest := p.peel(body); factor != nil {
			paired.place(rest)
			factors.place(factor)
			pairs++
		}
	}
	const mostProducts = 1 << 13
	all := len(paired.nodes) * len(factors.nodes)
	worthwhile := all <= 4*pairs && all <= mostProducts
	if !worthwhile {
		paired, factors = list{}, list{}
	}
	p.paired, p.factors = len(paired.nodes), factors
	for _, body := range bodies {
		if k, factor, rest := p.peel(body); factor != nil && worthwhile {
			p.sums = append(p.sums, product{k, paired.place(rest), factors.place(factor)})
		} else {
			p.sums = append(p.sums, product{1, paired.place(body), -1})
		}
	}
	return paired.nodes
}

// sourceOf says where the inner tape gets a node from, unless it works that out by itself.
func (p *planner) sourceOf(n *node) (source, bool) {
	switch {
	case n.op == opConst:
		return source{}, false
	case n.rows == nil:
		return source{fromOuter, p.outers.place(n)}, true
	case p.isShared[n]:
		return source{fromShared, p.fed.place(p.sharing.copy(n))}, true
	}
	var parts []part
	// Every form is multiplied by all the terms, so a short one among many others is left to the tape.
	if !p.linear(n, 1, &parts) || len(parts) < 3 || len(p.terms.nodes) > 4*len(parts)+8 {
		return source{}, false
	}
	var form []coefficient
	for _, one := range parts {
		c := coefficient{outer: -1, k: one.k}
		if one.shared == nil {
			c.term = p.terms.place(p.one)
		} else {
			c.term = p.terms.place(p.sharing.copy(one.shared))
		}
		if one.outer != nil {
			c.outer = p.outers.place(one.outer)
		}
		form = append(form, c)
	}
	p.forms = append(p.forms, form)
	return source{fromForm, len(p.forms) - 1}, true
}

// A part of a form is k × shared × outer. Either node may be nil.
type part struct {
	k             float64
	shared, outer *node
}

// linear adds the parts of k × a node, and reports whether that is a linear form.
func (p *planner) linear(n *node, k float64, parts *[]part) bool {
	add := func(one part) bool {
		*parts = append(*parts, one)
		return len(*parts) < 1<<14 && (one.shared == nil || finite(one.shared))
	}
	switch {
	case p.isShared[n]:
		return add(part{k, n, nil})
	case n.rows == nil:
		return add(part{k, nil, n})
	case n.op == opAdd: // its later operand is the shorter, and so fails sooner
		return p.linear(n.b, k, parts) && p.linear(n.a, k, parts)
	case n.op == opSub:
		return p.linear(n.b, -k, parts) && p.linear(n.a, k, parts)
	case n.op == opAffine:
		return p.linear(n.a, k*n.k, parts) && (n.k2 == 0 || add(part{k: k * n.k2}))
	case n.op == opMul && p.isShared[n.a] && n.b.rows == nil:
		return add(part{k, n.a, n.b})
	case n.op == opMul && p.isShared[n.b] && n.a.rows == nil:
		return add(part{k, n.b, n.a})
	}
	return false
}
