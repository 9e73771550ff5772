package surface

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A region is a [plugin.Region] whose points have been through its metric.
type region struct {
	plugin.Region
	measured vec.Block
}

func (r region) measure(z vec.Block) vec.Block {
	if r.Metric == nil {
		return z
	}
	return linalg.Multiply(linalg.FromRows(r.Metric...), z)
}

func (s *Surface) readSupport() error {
	dim := s.scope.Dim
	if len(s.fit.Support) == 0 {
		return errors.New("it has no support; give some of the observed points, and a radius around them")
	}
	for _, given := range s.fit.Support {
		if err := cmp.Or(checkMatrix("the support's points", given.Points, dim), checkMatrix("the support's metric", given.Metric, dim)); err != nil {
			return err
		} else if !(given.Radius > 0) && len(given.Points) > 0 {
			return errors.New("the support's radius must be above 0")
		}
		if len(given.Metric) == 0 {
			given.Metric = nil
		}
		r := region{Region: given}
		r.measured = r.measure(linalg.Points(dim, r.Points...))
		s.support = append(s.support, r)
	}
	// The first region gives the lengths against which a step is small or large.
	first := s.support[0]
	points := linalg.Points(dim, first.Points...)
	s.centre, s.extent = make(vec.Row, dim), make(vec.Row, dim)
	for i := range dim {
		unit := make([]float64, dim)
		unit[i] = 1
		step := vec.Row(first.measure(linalg.Points(dim, unit)).Flat())
		low, high := points.Row(i).Min(), points.Row(i).Max()
		s.centre[i], s.extent[i] = (low+high)/2, max(high-low, first.Radius/math.Sqrt(step.Dot(step)))
		if !(s.extent[i] > 0 && s.extent[i] < math.Inf(1)) {
			s.extent[i] = 1
		}
	}
	return nil
}

// Supports reports, for each point, whether the data bear the fit out there.
func (s *Surface) Supports(x vec.Block) []bool {
	z := s.project(x)
	inside := s.supports(z)
	if p := s.fit.Projection; p != nil {
		nearest, squares := s.lift(z), make(vec.Row, x.Len)
		for i := range x.Dim {
			squares.AddSquaredDiff(squares, 1, x.Row(i), nearest.Row(i))
		}
		for j, square := range squares {
			inside[j] = inside[j] && square <= p.Reach*p.Reach
		}
	}
	return inside
}

func (s *Surface) supports(z vec.Block) []bool {
	inside := slices.Repeat([]bool{true}, z.Len)
	for _, r := range s.support {
		measured, squares := r.measure(z), make(vec.Row, r.measured.Len)
		for j := range inside {
			squares.Fill(0)
			for i := range measured.Dim {
				squares.AddSquared(squares, r.measured.Row(i), measured.Row(i)[j])
			}
			inside[j] = inside[j] && squares.Min() <= r.Radius*r.Radius
		}
	}
	return inside
}

// Inside returns those of the regions' own points that lie in the support.
func (s *Surface) Inside() vec.Block { return s.lift(s.inside()) }

func (s *Surface) inside() vec.Block {
	var all [][]float64
	for _, r := range s.support {
		all = append(all, r.Points...)
	}
	z := linalg.Points(s.scope.Dim, all...)
	return z.Pick(Where(s.supports(z)))
}

// Where returns the indices of the flags that are set.
func Where(flags []bool) (indices []int) {
	for j, set := range flags {
		if set {
			indices = append(indices, j)
		}
	}
	return indices
}

// Problem returns a problem whose cost is the fit, held to its support, and some points in that.
// Its β, its drift A and its tables are those of the given spec.
func (s *Surface) Problem(given problem.Spec) (*problem.Problem, vec.Block, error) {
	inside := s.inside()
	switch {
	case s.fit.Projection != nil:
		return nil, inside, fmt.Errorf("the fit was made in %d of the %d directions, so it has no Gibbs law", s.scope.Dim, given.Dim)
	case inside.Len == 0:
		return nil, inside, errors.New("the data support the fit nowhere")
	}
	spec := problem.Spec{Dim: given.Dim, Beta: given.Beta, J: s.fit.Formula, A: given.A, Data: s.scope.Tables, Columns: s.scope.Columns}
	spec.Params = map[string]dsl.Value{}
	maps.Copy(spec.Params, given.Params)
	maps.Copy(spec.Params, s.scope.Params)
	spec.Restart.Mean = inside.Point(inside.Len - 1)
	var bindings, walls []string
	for k, r := range s.support {
		name, point := fmt.Sprint("support", k), "x"
		if r.Metric != nil {
			spec.Params[name+"_metric"] = matrixValue(r.Metric)
			point = name + "_x"
			bindings = append(bindings, fmt.Sprintf("let %s = dot(%s_metric, x); ", point, name))
		}
		var points [][]float64
		for j := range r.measured.Len {
			points = append(points, r.measured.Point(j))
		}
		spec.Params[name] = matrixValue(points)
		walls = append(walls, fmt.Sprintf("min(map(%s, sum((%s - #)^2))) < %.17e", name, point, r.Radius*r.Radius))
	}
	spec.Support = strings.Join(bindings, "") + strings.Join(walls, " && ")
	p, err := problem.New(spec)
	if err != nil {
		err = errors.New(err.Error()) // no key of the scenario is at fault
	}
	return p, inside, err
}

func matrixValue(rows [][]float64) dsl.Value {
	return dsl.Value{Shape: []int{len(rows), len(rows[0])}, Data: slices.Concat(rows...)}
}
