package dsl

import "github.com/qsim-project/qsim/framework/vec"

func newGraph(dim int) *graph {
	return &graph{dim: dim, inputs: dim, nodes: map[term]*node{}, squares: map[*node]*node{}, exponents: map[*node]*node{}}
}

// A copier builds nodes of one graph again in another.
type copier struct {
	into   *graph
	copies map[*node]*node
	// replace, if it is set, may return a node to stand for one that would be copied.
	replace func(*node) *node
}

func newCopier(into *graph) *copier { return &copier{into: into, copies: map[*node]*node{}} }

func (c *copier) copy(n *node) *node {
	if n == nil || c.copies[n] != nil {
		return c.copies[n]
	}
	var made *node
	if c.replace != nil {
		made = c.replace(n)
	}
	if made == nil {
		t := n.term
		t.a, t.b, t.c = c.copy(n.a), c.copy(n.b), c.copy(n.c)
		made = c.into.node(t)
	}
	c.copies[n] = made
	return made
}

func (c *copier) all(nodes []*node) (copies []*node) {
	for _, n := range nodes {
		copies = append(copies, c.copy(n))
	}
	return copies
}

// Rows returns how many rows the tables have that the formula sums over.
func (f *Func) Rows() (rows int) {
	counted := map[*table]bool{}
	for _, n := range ordered(f.outputs, true) {
		if n.op == opSum && n.varies && !counted[n.table] {
			rows, counted[n.table] = rows+n.table.size(), true
		}
	}
	return rows
}

// Thinned returns a cheap stand-in for the formula. Each sum over a longer table takes a fixed sample of so many rows, and is scaled up.
func (f *Func) Thinned(rows int) *Func {
	c, samples := newCopier(newGraph(f.graph.dim)), map[*table]*table{}
	c.into.inputs = f.graph.inputs
	c.replace = func(n *node) *node {
		if n.table == nil || n.table.size() <= rows {
			return nil
		}
		if samples[n.table] == nil {
			samples[n.table] = n.table.sample(rows)
		}
		made := c.into.node(term{op: n.op, a: c.copy(n.a), k: n.k, table: samples[n.table]})
		if n.op == opSum {
			return c.into.scale(float64(n.table.size())/float64(rows), made)
		}
		return made
	}
	return newFunc(c.into, c.all(f.outputs), f.params)
}

// sample returns one row at random from each of some equal stretches.
func (t *table) sample(rows int) *table {
	part, rng := &table{name: t.name, names: t.names, columns: make([][]float64, len(t.columns))}, vec.Seed(0).Rand(0, 0)
	for k := range rows {
		lo, hi := k*t.size()/rows, (k+1)*t.size()/rows
		row := lo + rng.IntN(hi-lo)
		for i, column := range t.columns {
			part.columns[i] = append(part.columns[i], column[row])
		}
	}
	return part
}
