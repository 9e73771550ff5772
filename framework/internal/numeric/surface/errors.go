package surface

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Errors follow by the delta method. The params' covariance is a sum of outer products f fᵀ. Each f
// is one independent way in which the params may be off, and it changes whatever is derived from
// them. The squares of those changes add up to that figure's variance.

// nudge is the share of each f by which the params are moved, to measure the change.
const nudge = 1.0 / 64

func (s *Surface) prepareErrors() error {
	n, factor := len(s.estimates), s.fit.Factor
	if covariance := s.fit.Covariance; len(covariance) > 0 {
		if len(covariance) != n || checkMatrix("", covariance, n) != nil {
			return fmt.Errorf("the covariance must be %d by %[1]d, since the params have %[1]d numbers", n)
		}
		values, vectors := eigen(mat.NewSymDense(n, slices.Concat(covariance...)))
		factor = nil
		for k, v := range vectors {
			floats.Scale(math.Sqrt(max(0, values[k])), v)
			factor = append(factor, v)
		}
	}
	if err := checkMatrix("the factor", factor, n); err != nil {
		return err
	}
	s.factor = linalg.Points(n, factor...)
	if s.factor.Len == 0 {
		return nil
	}
	scope := s.scope
	for _, p := range s.fit.Params {
		scope.Unknowns = append(scope.Unknowns, dsl.Unknown{Name: p.Name, Shape: p.Shape})
	}
	loose, err := dsl.Compile(s.fit.Formula, scope)
	if err != nil {
		return fmt.Errorf("the formula cannot be differentiated by its params: %w", err)
	}
	s.looseValue, s.looseGradient = loose, loose.Gradient()
	return nil
}

// eigen returns a symmetric matrix's eigenvalues, ascending, and their vectors. It returns none for one that is not finite.
func eigen(m *mat.SymDense) (values []float64, vectors [][]float64) {
	if !linalg.Finite(m) {
		return nil, nil
	}
	values, columns := linalg.Eigen(m)
	return values, linalg.RowsOf(columns.T())
}

// HasErrors reports whether the fit says how far its params may be off. If not, every error is NaN.
func (s *Surface) HasErrors() bool { return s.factor.Len > 0 }

// ParamErrors returns the standard error of each of the params' numbers.
func (s *Surface) ParamErrors() []float64 { return s.sizes(s.factor) }

// sizes returns the standard error of each figure, given a row of its changes.
func (s *Surface) sizes(changes vec.Block) []float64 {
	out := slices.Repeat([]float64{math.NaN()}, changes.Dim)
	for i := 0; s.HasErrors() && i < changes.Dim; i++ {
		out[i] = math.Sqrt(changes.Row(i).Dot(changes.Row(i)))
	}
	return out
}

// changes calls visit for each point z, with the change in each of f's outputs for each way in which
// the params may be off. If drift is not empty, it says how far the point moves along with them.
func (s *Surface) changes(f *dsl.Func, outputs int, z, drift vec.Block, visit func(j int, changes vec.Block)) {
	ways, dim := s.factor.Len, s.scope.Dim
	if ways == 0 {
		for j := range z.Len {
			visit(j, vec.NewBlock(outputs, 0))
		}
		return
	}
	// Each point takes one column for each way, and a last one for the estimates themselves.
	width := ways + 1
	group := max(1, min(z.Len, vec.Width/width))
	in, out := vec.NewBlock(dim+len(s.estimates), group*width), vec.NewBlock(outputs, group*width)
	for i, estimate := range s.estimates {
		for row := range slices.Chunk(in.Row(dim+i), width) {
			row[:ways].Affine(nudge, s.factor.Row(i), estimate)
			row[ways] = estimate
		}
	}
	for lo := 0; lo < z.Len; lo += group {
		n := min(group, z.Len-lo)
		for k := range n {
			for i := range dim {
				row := in.Row(i)[k*width:][:width]
				row.Fill(z.Row(i)[lo+k])
				if drift.Len > 0 {
					row[:ways].AddScaled(row, nudge, drift.Row(i))
				}
			}
		}
		f.Eval(out.Slice(0, n*width), in.Slice(0, n*width))
		for k := range n {
			changes := vec.NewBlock(outputs, ways)
			for i := range outputs {
				row := out.Row(i)[k*width:][:width]
				changes.Row(i).Affine(1/nudge, row, -row[ways]/nudge)
			}
			visit(lo+k, changes)
		}
	}
}

// CostErrors returns the standard error of J(x) − J(origin) at each point.
func (s *Surface) CostErrors(x vec.Block, origin []float64) vec.Row {
	return s.costErrors(s.project(x), s.project(linalg.Points(x.Dim, origin)))
}

func (s *Surface) costErrors(z, origin vec.Block) vec.Row {
	var base vec.Row
	s.changes(s.looseValue, 1, origin, vec.Block{}, func(_ int, changes vec.Block) { base = changes.Row(0) })
	out := make(vec.Row, z.Len)
	s.changes(s.looseValue, 1, z, vec.Block{}, func(j int, changes vec.Block) {
		changes.Row(0).Sub(changes.Row(0), base)
		out[j] = s.sizes(changes)[0]
	})
	return out
}

// GradientChanges returns how ∇J moves with each way in which the params may be off. It has a row for each point and then coordinate.
func (s *Surface) GradientChanges(x vec.Block) vec.Block {
	out := vec.NewBlock(x.Len*x.Dim, s.factor.Len)
	s.changes(s.looseGradient, s.scope.Dim, s.project(x), vec.Block{}, func(j int, changes vec.Block) {
		out.Rows(j*x.Dim, (j+1)*x.Dim).Copy(s.liftVectors(changes))
	})
	return out
}

// GradientErrors returns the standard error of each coordinate of ∇J at each point.
func (s *Surface) GradientErrors(x vec.Block) vec.Block {
	out := vec.NewBlock(x.Dim, x.Len)
	s.changes(s.looseGradient, s.scope.Dim, s.project(x), vec.Block{}, func(j int, changes vec.Block) {
		out.SetPoint(j, s.sizes(s.liftVectors(changes)))
	})
	return out
}
