package dsl

import (
	"slices"

	"github.com/expr-lang/expr/ast"
)

// broadcast applies f to matching elements. One element stands for any shape, and a vector for
// each row of a matrix.
func (c *compiler) broadcast(at ast.Node, f func(...*node) *node, args ...value) value {
	widest := slices.MaxFunc(args, func(a, b value) int { return 3*(len(a.nodes)-len(b.nodes)) + len(a.shape) - len(b.shape) })
	for _, v := range args {
		if len(v.nodes) == 0 {
			c.fail(at, "the vector is empty")
		}
		if len(v.nodes) != 1 && !slices.Equal(v.shape, widest.shape) && !slices.Equal(v.shape, widest.shape[1:]) {
			c.fail(at, "the shapes do not match: %v and %v", value{shape: v.shape}, value{shape: widest.shape})
		}
	}
	c.spend(at, float64(len(widest.nodes)))
	out := value{shape: widest.shape, nodes: make([]*node, len(widest.nodes))}
	operands := make([]*node, len(args))
	for i := range out.nodes {
		for j, v := range args {
			operands[j] = v.nodes[i%len(v.nodes)]
		}
		out.nodes[i] = f(operands...)
	}
	return out
}

func (c *compiler) pairwise(at ast.Node, f func(a, b *node) *node, a, b value) value {
	return c.broadcast(at, func(n ...*node) *node { return f(n[0], n[1]) }, a, b)
}

func (c *compiler) mapped(v value, f func(*node) *node) value {
	return c.broadcast(v.at, func(n ...*node) *node { return f(n[0]) }, v)
}

func (c *compiler) op(code opcode) func(a, b *node) *node {
	return func(a, b *node) *node { return c.binary(code, a, b) }
}

func (c *compiler) not(n *node) *node { return c.affine(-1, n, 1) }

func truth(v value, margins []*node) value {
	v.truth, v.margins = true, margins
	return v
}

func (c *compiler) unary(n *ast.UnaryNode) value {
	switch v := c.eval(n.Node); n.Operator {
	case "+":
		return c.numeric(v)
	case "-":
		return c.mapped(c.numeric(v), func(a *node) *node { return c.scale(-1, a) })
	default:
		return truth(c.mapped(c.condition(v), c.not), nil)
	}
}

func (c *compiler) operator(n *ast.BinaryNode) value {
	if n.Operator == ".." {
		return c.span(n)
	}
	a, b := c.eval(n.Left), c.eval(n.Right)
	numbers := func(f func(a, b *node) *node) value { return c.pairwise(n, f, c.numeric(a), c.numeric(b)) }
	switch n.Operator {
	case "+":
		return numbers(c.add)
	case "-":
		return numbers(c.sub)
	case "*":
		return numbers(c.mul)
	case "/":
		return numbers(c.div)
	case "^", "**":
		return numbers(c.pow)
	case "%":
		return numbers(func(a, b *node) *node { return c.sub(a, c.mul(b, c.call("floor", c.binary(opDiv, a, b)))) })
	case "<", "<=", ">", ">=":
		if n.Operator[0] == '<' {
			a, b = b, a
		}
		code := map[int]opcode{1: opLess, 2: opLessEq}[len(n.Operator)]
		return truth(numbers(func(a, b *node) *node { return c.binary(code, b, a) }), numbers(c.sub).nodes)
	case "==":
		return truth(numbers(c.op(opEqual)), nil)
	case "!=":
		return truth(numbers(func(a, b *node) *node { return c.not(c.binary(opEqual, a, b)) }), nil)
	case "&&", "and":
		var margins []*node
		if a.margins != nil && b.margins != nil {
			c.spend(n, float64(len(a.margins)+len(b.margins)))
			margins = slices.Concat(a.margins, b.margins)
		}
		return truth(c.pairwise(n, func(a, b *node) *node { return c.choose(a, b, a) }, c.condition(a), c.condition(b)), margins)
	case "||", "or":
		return truth(c.pairwise(n, func(a, b *node) *node { return c.choose(a, a, b) }, c.condition(a), c.condition(b)), nil)
	}
	return c.fail(n, "the operator %s has no meaning in a formula", n.Operator)
}

// span is a..b, with both ends included.
func (c *compiler) span(n *ast.BinaryNode) value {
	lo, hi := c.integer(n.Left), c.integer(n.Right)
	c.spend(n, float64(max(0, hi-lo+1)))
	var nodes []*node
	for i := lo; i <= hi; i++ {
		nodes = append(nodes, c.constant(float64(i)))
	}
	return vector(nodes)
}

func (c *compiler) conditional(n *ast.ConditionalNode) value {
	cond := c.condition(c.eval(n.Cond))
	// A side that is never taken need not make sense, as in # > 0 ? x[# - 1] : 0.
	if len(cond.nodes) == 1 && isConst(cond.nodes[0]) {
		switch cond.nodes[0].k {
		case 1:
			return c.eval(n.Exp1)
		case 0:
			return c.eval(n.Exp2)
		}
	}
	return c.broadcast(n.Cond, func(a ...*node) *node { return c.choose(a[0], a[1], a[2]) },
		cond, c.numeric(c.eval(n.Exp1)), c.numeric(c.eval(n.Exp2)))
}

func (c *compiler) array(n *ast.ArrayNode) value {
	var items []value
	for _, item := range n.Nodes {
		items = append(items, c.eval(item))
	}
	return c.stack(n, items)
}

// stack makes a vector of numbers, or a matrix of vectors.
func (c *compiler) stack(at ast.Node, items []value) value {
	out := vector(nil)
	for _, v := range items {
		if len(c.numeric(v).shape) > 1 || len(v.nodes) != len(items[0].nodes) || len(v.nodes) == 0 {
			c.fail(v.at, "a list holds numbers, or vectors of one length")
		}
		c.spend(at, float64(len(v.nodes)))
		out.nodes = append(out.nodes, v.nodes...)
	}
	out.shape[0] = len(items)
	if len(out.nodes) > len(items) {
		out.shape = append(out.shape, len(items[0].nodes))
	}
	return out
}

// item returns element i of a vector, or row i of a matrix.
func (v value) item(i int) value {
	size := len(v.nodes) / v.shape[0]
	return value{at: v.at, shape: v.shape[1:], nodes: v.nodes[i*size : (i+1)*size]}
}

func (c *compiler) indexed(v value) value {
	if len(c.numeric(v).shape) == 0 {
		c.fail(v.at, "this is a number, where a vector is needed")
	}
	return v
}

func (c *compiler) member(n *ast.MemberNode) value {
	v := c.eval(n.Node)
	if name, ok := n.Property.(*ast.StringNode); ok {
		if !v.row {
			c.fail(n, "%v has no column %q here; read a column inside a sum, as in sum(table, .%s)", v, name.Value, name.Value)
		}
		return scalar(c.column(n, v.table, name.Value))
	}
	index := c.number(c.eval(n.Property))[0]
	if index.rows != nil && !index.varies {
		return c.pickByRow(n.Property, c.indexed(v), index)
	}
	size, i := c.indexed(v).shape[0], c.whole(n.Property, index)
	if i < 0 || i >= size {
		c.fail(n.Property, "index %d is outside %v: indices start at 0, so the last is %d", i, v, size-1)
	}
	return v.item(i)
}

func (c *compiler) slice(n *ast.SliceNode) value {
	v := c.indexed(c.eval(n.Node))
	size := v.shape[0]
	end := func(at ast.Node, missing int) int {
		if at == nil {
			return missing
		}
		i := c.integer(at)
		if i < 0 {
			return i + size
		}
		return i
	}
	lo, hi := end(n.From, 0), end(n.To, size)
	if lo < 0 || hi > size || lo >= hi {
		c.fail(n, "the slice %d:%d is empty or outside %v: indices start at 0", lo, hi, v)
	}
	width := len(v.nodes) / size
	return value{shape: append([]int{hi - lo}, v.shape[1:]...), nodes: v.nodes[lo*width : hi*width]}
}
