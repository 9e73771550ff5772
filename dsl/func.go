// Package dsl compiles qsim's formulas. expr parses the text; this package checks shapes, expands
// vectors into a graph of scalar operations, differentiates that graph exactly, and runs it as a
// tape over blocks of points. docs/expressions.md is the language's specification.
package dsl

import (
	"slices"
	"sync"

	"github.com/qsim-project/qsim/framework/vec"
)

// A Value is a number, a vector or a matrix. A number has no Shape; a matrix lies row by row.
type Value struct {
	Shape []int     `json:"shape,omitempty"`
	Data  []float64 `json:"data"`
}

// A Table holds equally long columns by name, for sums over its rows.
type Table map[string][]float64

// A Scope says which names a formula may use.
type Scope struct {
	Var    string // the argument's name; empty in a constant
	Dim    int    // the argument's length, which formulas see as N
	Params map[string]Value
	Tables map[string]Table
	// Columns gives each table's columns in its file's order, for row(…). Without it, they are in the order of their names.
	Columns map[string][]string
	// Unknowns are params whose values come with each point, after its Dim coordinates and in this order.
	// They hide any of the Params that have their names.
	Unknowns []Unknown
	// Funcs are compiled formulas of the same argument. Each name stands for a number, or for a vector of several outputs.
	Funcs map[string]*Func
}

// An Unknown is a param that a formula can be differentiated by. A number has no Shape.
type Unknown struct {
	Name  string
	Shape []int
}

// Size returns how many numbers the unknown has.
func (u Unknown) Size() int {
	size := 1
	for _, n := range u.Shape {
		size *= n
	}
	return size
}

// A Func maps points to one or more outputs. It is safe for concurrent use.
type Func struct {
	graph   *graph
	outputs []*node
	params  []string
	tape    func() *tape
}

func newFunc(g *graph, outputs []*node, params []string) *Func {
	return &Func{graph: g, outputs: outputs, params: params, tape: sync.OnceValue(func() *tape { return newTape(outputs) })}
}

// Compile compiles a formula whose value is one number. A mistake in it is an [*Error].
func Compile(source string, scope Scope) (*Func, error) {
	return compile(source, scope, (*compiler).number)
}

// CompileAll compiles some formulas, whose values may be arrays. The outputs are all their numbers, in order.
func CompileAll(scope Scope, sources ...string) (*Func, error) {
	c := newCopier(newGraph(scope.Dim))
	var outputs []*node
	for _, source := range sources {
		f, err := compile(source, scope, func(c *compiler, v value) []*node { return c.numeric(v).nodes })
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, c.all(f.outputs)...)
	}
	return newFunc(c.into, outputs, nil), nil
}

// Walls compiles inequalities joined by &&. Each becomes one output, positive where it holds.
func Walls(source string, scope Scope) (*Func, error) {
	return compile(source, scope, (*compiler).walls)
}

// Constant evaluates a formula over params alone.
func Constant(source string, params map[string]Value) (Value, error) {
	var shape []int
	f, err := compile(source, Scope{Params: params}, func(c *compiler, v value) []*node {
		shape = v.shape
		return c.numeric(v).nodes
	})
	if err != nil {
		return Value{}, err
	}
	return Value{Shape: shape, Data: f.At(nil)}, nil
}

// Outputs returns the number of outputs.
func (f *Func) Outputs() int { return len(f.outputs) }

// Params returns the names of the params that the formula uses, in order.
func (f *Func) Params() []string { return slices.Clone(f.params) }

// Work estimates the number of arithmetic operations that one point costs.
func (f *Func) Work() int { return f.tape().work }

// Eval writes output i at each point of x to row i of dst.
func (f *Func) Eval(dst, x vec.Block) { f.tape().run(dst, x, minibatch{}) }

// Estimate is Eval with each sum over a table replaced by a scaled sum over size of its rows,
// which every point draws for itself, with replacement.
func (f *Func) Estimate(dst, x vec.Block, size int, rng *vec.Stream) {
	f.tape().run(dst, x, minibatch{size, rng})
}

// Unbiased reports whether the formula sums over a table and is linear in those sums,
// so that Estimate has the mean that Eval returns.
func (f *Func) Unbiased() bool {
	degree := map[*node]int{} // in the sums, with 2 for anything that is not linear
	top := 0
	for _, n := range ordered(f.outputs, true) {
		a, b, c := degree[n.a], degree[n.b], degree[n.c]
		switch {
		case n.op == opSum:
			degree[n] = a + 1
		case n.op == opAdd || n.op == opSub || n.op == opAffine:
			degree[n] = max(a, b)
		case n.op == opMul || n.op == opGate:
			degree[n] = a + b
		case n.op == opDiv:
			degree[n] = a + 2*b
		case n.op == opSelect:
			degree[n] = max(2*a, b, c)
		default:
			degree[n] = 2 * max(a, b)
		}
		degree[n] = min(degree[n], 2)
		top = max(top, degree[n])
	}
	return top == 1
}

// At returns the outputs at one point.
func (f *Func) At(x []float64) []float64 {
	out := make([]float64, len(f.outputs))
	f.Eval(vec.BlockOf(len(out), 1, out), vec.BlockOf(len(x), 1, x))
	return out
}

// Partial reports whether the formula takes a function that some points may leave undefined, such as a logarithm.
func (f *Func) Partial() bool {
	partial := []string{"log", "log1p", "sqrt", "asin", "acos", "acosh", "atanh"}
	return slices.ContainsFunc(ordered(f.outputs, true), func(n *node) bool {
		return n.varies && (n.op == opPow || n.fn != nil && slices.Contains(partial, n.fn.name))
	})
}

// Fixed returns the outputs if none of them depends on the point, and otherwise nil.
func (f *Func) Fixed() []float64 {
	if slices.ContainsFunc(f.outputs, func(n *node) bool { return n.varies }) {
		return nil
	}
	return f.At(make([]float64, f.graph.inputs))
}

// Gradient returns the partial derivatives of the first output, then those of the second, and so
// on. The gradient of a gradient is therefore the Hessian, row by row.
func (f *Func) Gradient() *Func {
	return f.derive(func(g *graph, out *node) []*node { return g.dense(g.gradient(out)) })
}

// Sensitivity is like Gradient, but differentiates by each number of the scope's Unknowns.
func (f *Func) Sensitivity() *Func {
	return f.derive(func(g *graph, out *node) []*node { return g.between(g.gradient(out), g.dim, g.inputs) })
}

// Laplacian returns the sum of each output's unmixed second derivatives.
func (f *Func) Laplacian() *Func {
	return f.derive(func(g *graph, out *node) []*node { return []*node{g.laplacian(out, func() {})} })
}

// Log returns the logarithm of each output. It cancels an outer exp, so that the logarithm of a
// density stays finite where the density underflows.
func (f *Func) Log() *Func {
	return f.derive(func(g *graph, out *node) []*node { return []*node{g.logOf(out)} })
}

func (f *Func) derive(rule func(*graph, *node) []*node) *Func {
	f.graph.mu.Lock()
	defer f.graph.mu.Unlock()
	var outputs []*node
	for _, out := range f.outputs {
		outputs = append(outputs, rule(f.graph, out)...)
	}
	return newFunc(f.graph, outputs, f.params)
}
