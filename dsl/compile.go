package dsl

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/qsim-project/qsim/framework/spell"
)

// A value is what a piece of a formula stands for: an array of nodes, or a table, or its row.
type value struct {
	at      ast.Node
	shape   []int
	nodes   []*node
	truth   bool
	margins []*node // for inequalities joined by &&: each is positive where one holds
	table   *table
	row     bool
}

func scalar(n *node) value       { return value{nodes: []*node{n}} }
func vector(nodes []*node) value { return value{shape: []int{len(nodes)}, nodes: nodes} }

func (v value) String() string {
	switch {
	case v.row:
		return "a row of the table " + v.table.name
	case v.table != nil:
		return "the table " + v.table.name
	case v.truth:
		return "a condition"
	case len(v.shape) == 2:
		return fmt.Sprintf("a %d×%d matrix", v.shape[0], v.shape[1])
	case len(v.shape) == 1:
		return fmt.Sprintf("a vector of %d", v.shape[0])
	}
	return "a number"
}

// A compiler turns expr's tree into a graph. It reports a mistake by panicking with an *Error,
// which compile recovers.
type compiler struct {
	*graph
	text
	scope   Scope
	names   map[string]value // let bindings, and what has been looked up
	element []value          // what # means, innermost last
	open    *table           // the table being summed over
	used    map[string]bool
	steps   int
}

func compile(source string, scope Scope, finish func(*compiler, value) []*node) (f *Func, err error) {
	t, tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	defer func() {
		if r := recover(); r != nil {
			e, ok := r.(*Error)
			if !ok {
				panic(r)
			}
			err = e
		}
	}()
	g := newGraph(scope.Dim)
	c := &compiler{graph: g, text: t, scope: scope, names: map[string]value{}, used: map[string]bool{}}
	c.bindUnknowns()
	outputs := finish(c, c.eval(tree))
	return newFunc(g, outputs, slices.Sorted(maps.Keys(c.used))), nil
}

// bindUnknowns makes each number of each unknown an input, after the coordinates.
func (c *compiler) bindUnknowns() {
	c.inputs = c.dim
	for _, u := range c.scope.Unknowns {
		v := value{shape: u.Shape}
		for range u.Size() {
			v.nodes = append(v.nodes, c.node(term{op: opInput, k: float64(c.inputs)}))
			c.inputs++
		}
		c.names[u.Name] = v
	}
}

func (c *compiler) fail(at ast.Node, format string, args ...any) value {
	panic(c.errorf(at.Location().From, format, args...))
}

// spend counts work against the limit on a formula's expanded size.
func (c *compiler) spend(at ast.Node, steps float64) {
	if float64(c.steps)+steps > maxSteps {
		c.fail(at, "the formula expands to more than the limit of %d operations; long sums belong in a [data] table", maxSteps)
	}
	c.steps += int(steps)
}

func (c *compiler) numeric(v value) value {
	if v.table != nil || v.truth {
		advice := ""
		if v.truth {
			advice = "; write (condition ? 1 : 0)"
		}
		c.fail(v.at, "this is %v, where a number is needed%s", v, advice)
	}
	return v
}

func (c *compiler) condition(v value) value {
	if !v.truth {
		c.fail(v.at, "this is %v, where a condition such as x > 0 is needed", v)
	}
	return v
}

func (c *compiler) number(v value) []*node {
	if len(c.numeric(v).nodes) != 1 {
		c.fail(v.at, "this is %v, where one number is needed; add it up with sum(…), or pick an element with […]", v)
	}
	return v.nodes
}

func (c *compiler) walls(v value) []*node {
	if v.margins == nil {
		c.fail(v.at, "write one or more inequalities joined by &&, such as 0 < x < 1")
	}
	return v.margins
}

func (c *compiler) integer(n ast.Node) int { return c.whole(n, c.number(c.eval(n))[0]) }

// whole returns the value of the node that n has given, which must be a constant whole number.
func (c *compiler) whole(n ast.Node, k *node) int {
	if !isConst(k) || k.k != math.Trunc(k.k) || math.Abs(k.k) > 1e15 {
		c.fail(n, "this must be a whole number that does not depend on the point")
	}
	return int(k.k)
}

func (c *compiler) eval(n ast.Node) value {
	v := c.dispatch(n)
	v.at = n
	c.spend(n, 1)
	return v
}

func (c *compiler) dispatch(n ast.Node) value {
	switch n := n.(type) {
	case *ast.IntegerNode:
		return scalar(c.constant(float64(n.Value)))
	case *ast.FloatNode:
		return scalar(c.constant(n.Value))
	case *ast.IdentifierNode:
		return c.lookup(n)
	case *ast.PointerNode:
		if n.Name != "" || len(c.element) == 0 {
			c.fail(n, "only a bare # is known, as the current element of a sum")
		}
		return c.element[len(c.element)-1]
	case *ast.VariableDeclaratorNode:
		return c.let(n)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.operator(n)
	case *ast.ConditionalNode:
		return c.conditional(n)
	case *ast.ArrayNode:
		return c.array(n)
	case *ast.MemberNode:
		return c.member(n)
	case *ast.SliceNode:
		return c.slice(n)
	case *ast.BuiltinNode:
		return c.function(n, n.Name, n.Arguments)
	case *ast.CallNode:
		if name, ok := n.Callee.(*ast.IdentifierNode); ok {
			return c.function(n, name.Value, n.Arguments)
		}
		return c.fail(n, "there are no methods; write sum(x) in place of x.sum()")
	case *ast.SequenceNode:
		return c.fail(n, "a semicolon may only follow a let; what stands before this one would be ignored")
	}
	return c.fail(n, "%v has no meaning in a formula, which holds only numbers", n)
}

func (c *compiler) lookup(n *ast.IdentifierNode) value {
	name := n.Value
	if v, ok := c.names[name]; ok {
		return v
	}
	var v value
	if f, ok := c.scope.Funcs[name]; ok {
		if v = vector(newCopier(c.graph).all(f.outputs)); len(v.nodes) == 1 {
			v.shape = nil
		}
	} else if p, ok := c.scope.Params[name]; ok && name != c.scope.Var {
		c.used[name], v.shape = true, p.Shape
		for _, k := range p.Data {
			v.nodes = append(v.nodes, c.constant(k))
		}
	} else if t, ok := c.scope.Tables[name]; ok {
		v.table = &table{name: name, names: slices.Sorted(maps.Keys(t)), order: c.scope.Columns[name]}
		for _, column := range v.table.names {
			v.table.columns = append(v.table.columns, t[column])
		}
	} else {
		v = c.builtinName(n)
	}
	c.names[name] = v
	return v
}

func (c *compiler) builtinName(n *ast.IdentifierNode) value {
	switch name := n.Value; {
	case name == c.scope.Var:
		x := make([]*node, c.dim)
		for i := range x {
			x[i] = c.node(term{op: opInput, k: float64(i)})
		}
		return vector(x)
	case name == "N" && c.scope.Var != "":
		return scalar(c.constant(float64(c.dim)))
	case name == "pi" || name == "π":
		return scalar(c.constant(math.Pi))
	case name == "t":
		return c.fail(n, "t is the learner's step, which only problem.J may use")
	case name == "e":
		return c.fail(n, `unknown name "e"; write exp(a) in place of e^a`)
	case c.scope.Var != "" && (name == "x" || name == "u"):
		return c.fail(n, "unknown name %q; this formula's argument is %s", name, c.scope.Var)
	case len(name) > 1 && name[:1] == c.scope.Var && name[1] >= '0' && name[1] <= '9':
		return c.fail(n, "unknown name %q; write %s[%s], counting from 0", name, name[:1], name[1:])
	}
	known := slices.Concat(slices.Collect(maps.Keys(c.names)), slices.Collect(maps.Keys(c.scope.Params)), slices.Collect(maps.Keys(c.scope.Tables)))
	advice := spell.Suggest(n.Value, append(known, "pi"))
	if advice == "" {
		advice = "; define it in [params] or, for a coordinate, write x[0], x[1] and so on"
	}
	return c.fail(n, "unknown name %q%s", n.Value, advice)
}

func (c *compiler) let(n *ast.VariableDeclaratorNode) value {
	bound := c.eval(n.Value)
	outer, shadows := c.names[n.Name]
	c.names[n.Name] = bound
	v := c.eval(n.Expr)
	delete(c.names, n.Name)
	if shadows {
		c.names[n.Name] = outer
	}
	return v
}
