package dsl

import (
	"github.com/expr-lang/expr/ast"

	"github.com/qsim-project/qsim/framework/spell"
)

// Other notations' names for our functions.
var aliases = map[string]string{"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "maximum": "max", "minimum": "min"}

// The least and greatest number of arguments, where they are not both 1.
var arity = map[string][2]int{
	"sum": {1, 2}, "map": {2, 2}, "dot": {2, 2}, "pow": {2, 2}, "mean": {1, 2}, "prod": {1, 1}, "norm": {1, 1}, "len": {1, 1},
	"grad": {1, 1}, "laplacian": {1, 1}, "reshape": {3, 3}, "row": {1, maxSource},
	"min": {1, maxSource}, "max": {1, maxSource}, "logsumexp": {1, maxSource},
}

func (c *compiler) function(at ast.Node, name string, arguments []ast.Node) value {
	if ours, ok := aliases[name]; ok {
		name = ours
	}
	if name == "sum" && c.means[at.Location().From] {
		name = "mean"
	}
	limits, ok := arity[name]
	if functionNamed(name) != nil {
		limits = [2]int{1, 1}
	} else if !ok {
		c.unknownFunction(at, name)
	}
	if len(arguments) < limits[0] || len(arguments) > limits[1] {
		c.fail(at, "%s takes %s, not %d", name, []string{1: "one argument", 2: "two arguments", 3: "three arguments"}[limits[0]], len(arguments))
	}
	if name == "row" {
		return c.row(at, arguments)
	}
	first := c.eval(arguments[0])
	if body, ok := arguments[len(arguments)-1].(*ast.PredicateNode); ok {
		return c.loop(at, name, first, body.Node)
	}
	if name == "reshape" {
		return c.reshape(c.numeric(first), arguments[1], arguments[2])
	}
	if name == "len" && first.table != nil && !first.row {
		return scalar(c.constant(float64(first.table.size())))
	}
	args := []value{c.numeric(first)}
	for _, a := range arguments[1:] {
		args = append(args, c.numeric(c.eval(a)))
	}
	c.spend(at, float64(len(first.nodes)))
	switch name {
	case "len":
		return scalar(c.constant(float64(c.indexed(first).shape[0])))
	case "sum":
		return scalar(c.total(first.nodes))
	case "mean":
		return scalar(c.div(c.total(first.nodes), c.constant(float64(len(first.nodes)))))
	case "prod":
		return c.reduce(at, args, func(n ...*node) *node { return combine(c.mul, n) })
	case "min":
		return c.reduce(at, args, func(n ...*node) *node { return combine(c.op(opMin), n) })
	case "max":
		return c.reduce(at, args, func(n ...*node) *node { return combine(c.op(opMax), n) })
	case "logsumexp":
		return c.reduce(at, args, c.logSumExp)
	case "grad", "laplacian":
		charge := func() {
			c.spend(at, float64(c.visited+c.dim))
			c.visited = 0
		}
		if name == "laplacian" {
			return scalar(c.laplacian(c.number(first)[0], charge))
		}
		defer charge()
		return vector(c.dense(c.gradient(c.number(first)[0])))
	case "pow":
		return c.pairwise(at, c.pow, args[0], args[1])
	case "dot":
		return c.dot(at, args[0], args[1])
	case "norm":
		squares, zero := c.total(c.pairwise(at, c.mul, first, first).nodes), c.constant(0)
		norm := c.choose(c.binary(opEqual, squares, zero), zero, c.call("sqrt", squares)) // the branch gives slope 0 at 0
		c.squares[norm] = squares
		return scalar(norm)
	}
	switch name {
	case "log":
		return c.mapped(first, c.logOf)
	case "log1p":
		return c.mapped(first, c.logOfOnePlus)
	}
	return c.mapped(first, func(a *node) *node { return c.call(name, a) })
}

func (c *compiler) unknownFunction(at ast.Node, name string) {
	_, param := c.scope.Params[name]
	if _, bound := c.names[name]; bound || param || name == c.scope.Var {
		c.fail(at, "%s is not a function; write %s * (…) for a product, or %s[…] for an element", name, name, name)
	}
	var known []string
	for _, f := range functions {
		known = append(known, f.name)
	}
	for n := range arity {
		known = append(known, n)
	}
	c.fail(at, "unknown function %q%s", name, spell.Suggest(name, known))
}

func combine(f func(a, b *node) *node, nodes []*node) *node {
	result := nodes[0]
	for _, n := range nodes[1:] {
		result = f(result, n)
	}
	return result
}

// reduce applies f over the elements of one argument, or across several elementwise.
func (c *compiler) reduce(at ast.Node, args []value, f func(...*node) *node) value {
	if len(args) > 1 {
		return c.broadcast(at, f, args...)
	}
	if len(args[0].nodes) == 0 {
		c.fail(at, "the vector is empty")
	}
	return scalar(f(args[0].nodes...))
}

func (c *compiler) dot(at ast.Node, a, b value) value {
	if len(a.shape) < 2 && len(b.shape) == 2 { // a row vector times a matrix
		transposed := value{shape: []int{b.shape[1], b.shape[0]}, nodes: make([]*node, len(b.nodes))}
		for i, n := range b.nodes {
			transposed.nodes[i%b.shape[1]*b.shape[0]+i/b.shape[1]] = n
		}
		a, b = transposed, a
	}
	if len(b.shape) == 2 || (len(a.shape) == 2 && a.shape[1] != len(b.nodes)) || (len(a.shape) < 2 && len(a.nodes) != len(b.nodes)) {
		c.fail(at, "dot cannot multiply %v by %v", a, b)
	}
	if len(a.shape) < 2 {
		return scalar(c.total(c.pairwise(at, c.mul, a, b).nodes))
	}
	var out []*node
	for i := range a.shape[0] {
		out = append(out, c.dot(at, a.item(i), b).nodes[0])
	}
	return vector(out)
}

func (t *table) size() int {
	if len(t.columns) == 0 {
		return 0
	}
	return len(t.columns[0])
}

// loop is sum, mean or map, with a body. A vector is unrolled; a table stays a loop.
func (c *compiler) loop(at ast.Node, name string, over value, body ast.Node) value {
	with := func(element value) value {
		c.element = append(c.element, element)
		defer func() { c.element = c.element[:len(c.element)-1] }()
		return c.numeric(c.eval(body))
	}
	share := func(count int) float64 {
		if name == "mean" {
			return 1 / float64(count)
		}
		return 1
	}
	if over.table != nil && !over.row && name != "map" {
		if c.open != nil {
			c.fail(at, "sums over tables do not nest; compute the inner one first, with let")
		}
		c.open = over.table
		defer func() { c.open = nil }()
		return c.mapped(with(value{table: over.table, row: true}), func(n *node) *node {
			return c.scale(share(over.table.size()), c.node(term{op: opSum, a: n, table: over.table}))
		})
	}
	var items []value
	for i := range c.indexed(over).shape[0] {
		items = append(items, with(over.item(i)))
	}
	if name == "map" {
		return c.stack(at, items)
	}
	sum := scalar(c.constant(0))
	for _, item := range items {
		sum = c.pairwise(at, c.add, sum, item)
	}
	return c.mapped(sum, func(n *node) *node { return c.scale(share(len(items)), n) })
}

// reshape fills a matrix row by row.
func (c *compiler) reshape(v value, rows, columns ast.Node) value {
	m, n := c.integer(rows), c.integer(columns)
	if m < 1 || n < 1 || float64(m)*float64(n) != float64(len(v.nodes)) {
		c.fail(rows, "%d rows of %d cannot hold %v exactly", m, n, v)
	}
	return value{shape: []int{m, n}, nodes: v.nodes}
}
