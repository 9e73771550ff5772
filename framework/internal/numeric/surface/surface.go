// Package surface works with a fitted cost, given as data. It evaluates the cost, carries the errors
// of its parameters through to whatever is derived from it, and finds its minima.
//
// Exported methods take the learner's points x. If the fit has a projection, the formula and the
// support see the projected point, which is called z here.
package surface

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A Surface is a compiled fit. It is safe for concurrent use.
type Surface struct {
	fit             *plugin.FittedCost
	scope           dsl.Scope // in z, with the params at their estimates
	value, gradient *dsl.Func
	support         []region
	centre, extent  vec.Row // of the support, in each coordinate of z

	estimates vec.Row   // all the params' numbers
	factor    vec.Block // a point for each independent way in which they may be off; empty if that is unknown
	// The cost and its gradient again, with the params as further inputs.
	looseValue, looseGradient *dsl.Func
}

// New checks and compiles a fit of dim coordinates. Its formula may use the tables, whose columns have the given order.
func New(fit *plugin.FittedCost, dim int, tables map[string]dsl.Table, columns map[string][]string) (*Surface, error) {
	s := &Surface{fit: fit, scope: dsl.Scope{Var: "x", Dim: dim, Tables: tables, Columns: columns, Params: map[string]dsl.Value{}}}
	if err := checkMatrix("undetermined", fit.Undetermined, dim); err != nil {
		return nil, err
	}
	for _, m := range fit.Minima {
		if len(m.At) != dim || len(m.AtSE) != dim || len(m.Curvatures) != len(m.CurvaturesSE) {
			return nil, fmt.Errorf("each of its minima must have a place of %d numbers, and an error for each figure", dim)
		}
	}
	if p := fit.Projection; p != nil {
		if len(p.Centre) != dim || len(p.Axes) == 0 || checkMatrix("", p.Axes, dim) != nil {
			return nil, fmt.Errorf("the projection needs a centre and some axes, each of %d numbers", dim)
		}
		s.scope.Dim = len(p.Axes)
	}
	if err := cmp.Or(s.readParams(), s.readSupport()); err != nil {
		return nil, err
	}
	var err error
	if s.value, err = dsl.Compile(fit.Formula, s.scope); err != nil {
		return nil, fmt.Errorf("the formula %.80q: %w", fit.Formula, err)
	}
	s.gradient = s.value.Gradient()
	return s, s.prepareErrors()
}

func checkMatrix(name string, rows [][]float64, width int) error {
	if slices.ContainsFunc(rows, func(row []float64) bool { return len(row) != width }) {
		return fmt.Errorf("each row of %s must have %d numbers", name, width)
	}
	return nil
}

func (s *Surface) readParams() error {
	maps.Copy(s.scope.Params, s.fit.Constants)
	for _, p := range s.fit.Params {
		if _, taken := s.scope.Params[p.Name]; taken {
			return fmt.Errorf("two of its params or constants are named %q", p.Name)
		}
		s.scope.Params[p.Name] = p.Value
		s.estimates = append(s.estimates, p.Data...)
	}
	for name, v := range s.scope.Params {
		sized := len(v.Shape) <= 2 && !slices.ContainsFunc(v.Shape, func(n int) bool { return n < 1 || n > len(v.Data) })
		if !sized || (dsl.Unknown{Shape: v.Shape}).Size() != len(v.Data) {
			return fmt.Errorf("%s has the shape %v, but %d numbers", name, v.Shape, len(v.Data))
		}
	}
	return nil
}

// Value writes J at each point.
func (s *Surface) Value(dst vec.Row, x vec.Block) {
	s.value.Eval(vec.BlockOf(1, x.Len, dst), s.project(x))
}

// Gradient writes ∇J at each point.
func (s *Surface) Gradient(dst, x vec.Block) {
	g := vec.NewBlock(s.scope.Dim, x.Len)
	s.gradient.Eval(g, s.project(x))
	dst.Copy(s.liftVectors(g))
}

// project returns z for each x.
func (s *Surface) project(x vec.Block) vec.Block {
	p := s.fit.Projection
	if p == nil {
		return x
	}
	return linalg.Multiply(linalg.FromRows(p.Axes...), linalg.Shifted(x, p.Centre))
}

// liftVectors takes directions in z to directions in x.
func (s *Surface) liftVectors(v vec.Block) vec.Block {
	p := s.fit.Projection
	if p == nil {
		return v
	}
	out := vec.NewBlock(len(p.Centre), v.Len)
	for k, axis := range p.Axes {
		for i, weight := range axis {
			out.Row(i).AddScaled(out.Row(i), weight, v.Row(k))
		}
	}
	return out
}

// lift returns, for each z, the x in the projection's own space that goes to it.
func (s *Surface) lift(z vec.Block) vec.Block {
	if s.fit.Projection == nil {
		return z
	}
	return linalg.Shifted(s.liftVectors(z), floats.ScaleTo(make([]float64, len(s.fit.Projection.Centre)), -1, s.fit.Projection.Centre))
}

// longestText is the most characters that a formula may have, to be worth showing.
const longestText = 600

// Text returns the formula in a form that a scenario can take as J, or "" if that would be long.
func (s *Surface) Text() string {
	text := s.fit.Text
	if text == "" {
		for _, name := range s.value.Params() {
			text += fmt.Sprintf("let %s = %s; ", name, literal(s.scope.Params[name]))
		}
		text += strings.TrimSpace(s.fit.Formula)
	}
	withheld := !slices.ContainsFunc(s.fit.Params, func(p plugin.Param) bool { return !p.Undetermined }) && len(s.fit.Params) > 0
	if len(text) > longestText || s.fit.Projection != nil || withheld {
		return ""
	}
	return text
}

func literal(v dsl.Value) string {
	if len(v.Shape) == 0 {
		return strconv.FormatFloat(v.Data[0], 'g', 7, 64)
	}
	var items []string
	for item := range slices.Chunk(v.Data, len(v.Data)/v.Shape[0]) {
		items = append(items, literal(dsl.Value{Shape: v.Shape[1:], Data: item}))
	}
	return "[" + strings.Join(items, ", ") + "]"
}
