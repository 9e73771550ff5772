// Package problem holds what the host and the plugins both compute with: costs, Markov decision
// processes, killed diffusions, laws and kernels.
package problem

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Spec describes a problem as data. It is what travels to a learner or an active sampler.
type Spec struct {
	Dim     int                  `json:"dim"`  // 0 if only the learner knows it
	Beta    float64              `json:"beta"` // 0 until it has been chosen
	J       string               `json:"J,omitempty"`
	A       string               `json:"A,omitempty"`
	Kappa   string               `json:"kappa,omitempty"`
	Domain  string               `json:"domain,omitempty"`
	Params  map[string]dsl.Value `json:"params,omitempty"`
	Data    map[string]dsl.Table `json:"data,omitempty"`
	MDP     *MDP                 `json:"mdp,omitempty"`
	Restart LawSpec              `json:"restart"`

	// A plugin refuses a spec with a field that its kit does not know. So these are set only where they are needed.

	Columns map[string][]string `json:"columns,omitempty"` // the order of each table's columns
	// Support is inequalities, written like Domain. If it is set, J holds only where they do, as a fitted J does.
	Support string `json:"support,omitempty"`
}

// A Cost is a function J with its gradient. It is safe for concurrent use.
type Cost interface {
	// Value writes J at each point of x.
	Value(dst vec.Row, x vec.Block)
	// Gradient writes ∇J at each point of x.
	Gradient(dst, x vec.Block)
}

// A Problem is a compiled Spec. What the spec leaves out is nil.
type Problem struct {
	Spec    Spec
	Cost    Cost // from J, or from an MDP that has costs
	Restart *Law

	J, A, Kappa *dsl.Func
	Walls       *dsl.Func // one output for each wall of the domain, positive inside
	Support     *dsl.Func // likewise

	// Moving is set if J depends on t, the learner's step. It takes t as one more coordinate. J and Cost are those at step 0.
	Moving *dsl.Func
	moving formulaCost
}

// A KeyError is a mistake that belongs to one key of a scenario.
type KeyError struct {
	Key string
	Err error
}

func (e *KeyError) Error() string { return e.Key + ": " + e.Err.Error() }
func (e *KeyError) Unwrap() error { return e.Err }

// New compiles a spec. An error is a [*KeyError].
func New(spec Spec) (*Problem, error) {
	p := &Problem{Spec: spec}
	for _, f := range []struct {
		key, source string
		into        **dsl.Func
		compile     func(string, dsl.Scope) (*dsl.Func, error)
	}{
		{"J", spec.J, &p.J, dsl.Compile}, {"A", spec.A, &p.A, dsl.Compile},
		{"kappa", spec.Kappa, &p.Kappa, dsl.Compile}, {"domain", spec.Domain, &p.Walls, dsl.Walls},
		{"support", spec.Support, &p.Support, dsl.Walls},
	} {
		if f.source == "" {
			continue
		}
		var err error
		scope := spec.scope()
		if f.key == "J" {
			scope.Params = map[string]dsl.Value{"t": {Data: []float64{0}}}
			maps.Copy(scope.Params, spec.Params)
		}
		if *f.into, err = f.compile(f.source, scope); err == nil && slices.Contains((*f.into).Params(), "t") && spec.Params["t"].Data == nil {
			scope.Unknowns = []dsl.Unknown{{Name: "t"}}
			if p.Moving, err = dsl.Compile(f.source, scope); err == nil {
				p.moving = formulaCost{p.Moving, p.Moving.Gradient()}
			}
		}
		if err != nil {
			return nil, &KeyError{"problem." + f.key, err}
		}
	}
	switch {
	case spec.MDP != nil && spec.MDP.Cost != nil:
		p.Cost = spec.MDP.prepare()
	case p.J != nil:
		p.Cost = formulaCost{p.J, p.J.Gradient()}
	}
	if spec.Dim > 0 {
		var err error
		p.Restart, err = NewLaw(spec.Restart, spec.Dim)
		if e, ok := errors.AsType[*KeyError](err); ok {
			return nil, &KeyError{"restart." + e.Key, e.Err}
		}
	}
	return p, nil
}

// At returns the problem with the Cost that it has at one of the learner's steps.
func (p *Problem) At(step int) *Problem {
	if p.Moving == nil {
		return p
	}
	then := *p
	then.Cost = costAt{p.moving, float64(step)}
	return &then
}

type costAt struct {
	formulaCost
	step float64
}

func (c costAt) timed(x vec.Block) vec.Block {
	in := vec.NewBlock(x.Dim+1, x.Len)
	in.Rows(0, x.Dim).Copy(x)
	in.Row(x.Dim).Fill(c.step)
	return in
}

func (c costAt) Value(dst vec.Row, x vec.Block) { c.formulaCost.Value(dst, c.timed(x)) }
func (c costAt) Gradient(dst, x vec.Block)      { c.formulaCost.Gradient(dst, c.timed(x)) }

// Thinned returns a stand-in that is cheap to search, whose J takes only a sample of each long table.
func (p *Problem) Thinned() *Problem {
	const rows = 1024
	if p.J == nil || p.J.Rows() <= rows {
		return p
	}
	thin := *p
	thin.J = p.J.Thinned(rows)
	thin.Cost = formulaCost{thin.J, thin.J.Gradient()}
	return &thin
}

func (s Spec) scope() dsl.Scope {
	return dsl.Scope{Var: "x", Dim: s.Dim, Params: s.Params, Tables: s.Data, Columns: s.Columns}
}

// Supports reports, for each point, whether it lies within the problem's support. Without one, all do.
func (p *Problem) Supports(x vec.Block) []bool {
	inside := slices.Repeat([]bool{true}, x.Len)
	if p.Support == nil {
		return inside
	}
	margins := vec.NewBlock(p.Support.Outputs(), x.Len)
	p.Support.Eval(margins, x)
	for i := range margins.Dim {
		for j, margin := range margins.Row(i) {
			inside[j] = inside[j] && margin > 0
		}
	}
	return inside
}

type formulaCost struct{ value, gradient *dsl.Func }

func (f formulaCost) Value(dst vec.Row, x vec.Block) { f.value.Eval(vec.BlockOf(1, x.Len, dst), x) }
func (f formulaCost) Gradient(dst, x vec.Block)      { f.gradient.Eval(dst, x) }

// A Formula is an expression together with the params and tables that it uses, and no others.
type Formula struct {
	Source string               `json:"source"`
	Params map[string]dsl.Value `json:"params,omitempty"`
	// Only an option of the type "cost" may use tables.
	Tables  map[string]dsl.Table `json:"tables,omitempty"`
	Columns map[string][]string  `json:"columns,omitempty"` // the order of each table's columns
}

// Compile compiles the formula as a function of the named vector.
func (f Formula) Compile(variable string, dim int) (*dsl.Func, error) {
	return dsl.Compile(f.Source, dsl.Scope{Var: variable, Dim: dim, Params: f.Params, Tables: f.Tables, Columns: f.Columns})
}

// PerCoordinate returns dim values from a setting that has one value for all, or one for each.
func PerCoordinate(values []float64, dim int) ([]float64, error) {
	if len(values) != 1 && len(values) != dim {
		return nil, fmt.Errorf("has %d values, but the problem has %d coordinates; give one value, or one for each", len(values), dim)
	}
	all := make([]float64, dim)
	for i := range all {
		all[i] = values[i%len(values)]
	}
	return all, nil
}
