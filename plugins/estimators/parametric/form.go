package parametric

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/tensors"
)

// A form is the user's formula, compiled with its unknowns as further inputs.
type form struct {
	env      plugin.Env
	formula  problem.Formula
	unknowns []dsl.Unknown
	guess    vec.Row // all their numbers
	gradient *dsl.Func
	linear   bool      // in its sums over tables, so that a minibatch's gradient can be drawn
	jacobian *dsl.Func // for each number, the gradient's derivative by it
}

func newForm(o *options, env plugin.Env, coordinates []string) (*form, error) {
	f := &form{env: env, formula: o.J}
	words := regexp.MustCompile(`[\pL_][\pL\d_]*`).FindAllString(o.J.Source, -1)
	for _, name := range slices.Sorted(maps.Keys(o.Unknown)) {
		switch {
		case slices.Contains([]string{"x", "N", "t", "pi"}, name) || o.J.Tables[name] != nil:
			return nil, plugin.Invalid("unknown", "%s already has a meaning in a formula; choose another name", name)
		case !slices.Contains(words, name):
			return nil, plugin.Invalid("unknown", "J does not use %s%s", name, spell.Suggest(name, words))
		}
		f.unknowns = append(f.unknowns, dsl.Unknown{Name: name, Shape: o.Unknown[name].Shape})
		f.guess = append(f.guess, o.Unknown[name].Data...)
	}
	if n := len(f.guess); n == 0 || n > mostUnknowns {
		return nil, plugin.Invalid("unknown", "holds %d numbers, and must hold from 1 to the limit of %d", n, mostUnknowns)
	}
	taken := slices.Concat(slices.Collect(maps.Keys(o.Unknown)), slices.Collect(maps.Keys(o.J.Params)), slices.Collect(maps.Keys(o.J.Tables)))
	var err error
	if f.formula.Source, err = tensors.InX(o.J.Source, coordinates, taken); err != nil {
		return nil, plugin.Invalid("J", "%w", err)
	}
	scope := dsl.Scope{Var: "x", Dim: len(coordinates), Params: o.J.Params, Tables: o.J.Tables, Columns: o.J.Columns, Unknowns: f.unknowns}
	cost, err := dsl.Compile(f.formula.Source, scope)
	if err != nil {
		return nil, plugin.Invalid("J", "%w", err)
	}
	f.linear = cost.Unbiased()
	env.Await(func() { f.gradient, f.jacobian = cost.Gradient(), cost.Sensitivity().Gradient() })
	return f, nil
}

// names returns a name for each of the unknowns' numbers.
func (f *form) names() (all []string) {
	for _, u := range f.unknowns {
		for k := range u.Size() {
			if len(u.Shape) == 0 {
				all = append(all, u.Name)
			} else {
				all = append(all, fmt.Sprintf("%s[%d]", u.Name, k))
			}
		}
	}
	return all
}

// inputs returns each point, followed by the values of the unknowns.
func inputs(theta vec.Block, values vec.Row) vec.Block {
	in := vec.NewBlock(theta.Dim+len(values), theta.Len)
	in.Rows(0, theta.Dim).Copy(theta)
	for k, v := range values {
		in.Row(theta.Dim + k).Fill(v)
	}
	return in
}

// cost returns the formula at some values, as data.
func (f *form) cost(values vec.Row) *plugin.FittedCost {
	cost := &plugin.FittedCost{Formula: f.formula.Source, Constants: maps.Clone(f.formula.Params)}
	for _, u := range f.unknowns {
		delete(cost.Constants, u.Name)
		cost.Params = append(cost.Params, plugin.Param{Name: u.Name, Value: dsl.Value{Shape: u.Shape, Data: values[:u.Size()]}})
		values = values[u.Size():]
	}
	return cost
}
