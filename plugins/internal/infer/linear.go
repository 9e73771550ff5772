package infer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A Basis is some functions of θ. A linear model of the cost is a weighted sum of them.
type Basis interface {
	Size() int
	// Slopes calls visit for each coordinate. It lists the functions that depend on that coordinate,
	// and gives a row of their derivatives by it at each row. Visit may overwrite them.
	Slopes(d Data, visit func(coordinate int, functions []int, slopes vec.Block))
}

// Predict returns the gradient of a weighted sum of a basis at each point.
func Predict(b Basis, weights []float64, d Data) vec.Block {
	g := vec.NewBlock(d.Theta.Dim, d.Len())
	for lo := 0; lo < d.Len(); lo += vec.Width {
		hi := min(d.Len(), lo+vec.Width)
		b.Slopes(d.Slice(lo, hi), func(i int, functions []int, slopes vec.Block) {
			sum := g.Row(i)[lo:hi]
			for k, f := range functions {
				sum.AddScaled(sum, weights[f], slopes.Row(k))
			}
		})
	}
	return g
}

// standardSlopes is Basis.Slopes in the units of each row's noise, for one part of the rows after another.
// Correlated noise mixes the coordinates, so every function then has a slope in each.
func standardSlopes(b Basis, d Data, noise Noise, visit func(part span, i int, functions []int, slopes vec.Block)) {
	for _, part := range noise.parts() {
		rows, own := d.Slice(part.lo, part.hi), noise.Slice(part.lo, part.hi)
		if diagonal, ok := noise.Whiten.(*mat.DiagDense); ok {
			b.Slopes(rows, func(i int, functions []int, slopes vec.Block) {
				own.weigh(slopes)
				for k := range functions {
					slopes.Row(k).Affine(diagonal.At(i, i), slopes.Row(k), 0)
				}
				visit(part, i, functions, slopes)
			})
			continue
		}
		size, n := b.Size(), rows.Len()
		all := vec.NewBlock(d.Theta.Dim, size*n)
		b.Slopes(rows, func(i int, functions []int, slopes vec.Block) {
			own.weigh(slopes)
			for k, f := range functions {
				copy(all.Row(i)[f*n:], slopes.Row(k))
			}
		})
		all = noise.Whitened(all)
		for i := range d.Theta.Dim {
			visit(part, i, upTo(size), vec.BlockOf(size, n, all.Row(i)))
		}
	}
}

// Equations are the normal equations of the regression of the gradients on those of a basis.
type Equations struct {
	Gram  *mat.SymDense // the products of the functions' gradients with each other,
	Right vec.Row       // with the observed ones,
	Total float64       // and of those with themselves
	Count float64       // how many numbers were observed
}

// NewEquations adds up the equations over some rows.
func NewEquations(b Basis, d Data, noise Noise) Equations {
	size := b.Size()
	gram, y := make([]float64, size*size), noise.Standard(d.Grad)
	e := Equations{Gram: mat.NewSymDense(size, gram), Right: make(vec.Row, size), Total: Squares(y).Sum(), Count: float64(y.Dim * y.Len)}
	standardSlopes(b, d, noise, func(part span, i int, functions []int, slopes vec.Block) {
		for k, f := range functions {
			row := slopes.Row(k)
			e.Right[f] += row.Dot(y.Row(i)[part.lo:])
			for l := k; l < len(functions); l++ {
				gram[f*size+functions[l]] += row.Dot(slopes.Row(l))
			}
		}
	})
	return e
}

// Among returns the equations of some of the functions.
func (e Equations) Among(functions []int) Equations {
	gram := mat.NewSymDense(len(functions), nil)
	gram.SubsetSym(e.Gram, functions)
	return Equations{gram, pick(e.Right, functions), e.Total, e.Count}
}

// A Solution is the weights that fit best.
type Solution struct {
	Weights vec.Row
	Misses  float64 // the sum of the squared residuals, plus any penalty
	LogDet  float64 // of the equations' matrix

	freedom        float64 // once it has been asked for
	gram           *mat.SymDense
	penalty, scale vec.Row
	factor         mat.Cholesky // of that matrix, scaled to a diagonal of 1
}

// Solve minimises the squared residuals plus Σ penalty·weight². The penalty may be nil.
func (e Equations) Solve(penalty []float64) *Solution {
	size := len(e.Right)
	s := &Solution{gram: e.Gram, penalty: make(vec.Row, size), scale: make(vec.Row, size)}
	copy(s.penalty, penalty)
	scaled := mat.NewSymDense(size, nil)
	for i := range size {
		s.scale[i] = 1 / math.Sqrt(max(e.Gram.At(i, i)+s.penalty[i], 1e-300))
		s.LogDet -= 2 * math.Log(s.scale[i])
		for k := range i {
			scaled.SetSym(k, i, e.Gram.At(k, i)*s.scale[i]*s.scale[k])
		}
	}
	// Functions that are all but alike get the least extra penalty that tells them apart.
	for jitter, done := 1e-14, false; !done; jitter *= 100 {
		for i := range size {
			scaled.SetSym(i, i, 1+jitter)
		}
		if jitter > 1 { // the equations are not finite
			scaled = mat.NewSymDense(size, nil)
			for i := range size {
				scaled.SetSym(i, i, 1)
			}
		}
		done = s.factor.Factorize(scaled)
	}
	s.LogDet += s.factor.LogDet()
	s.Weights = s.Divide(e.Right)
	s.Misses = max(e.Total-s.Weights.Dot(e.Right), RoundingShare*e.Total, 1e-300)
	return s
}

// factorise returns a Gram matrix in a form that can divide.
func factorise(gram *mat.SymDense) *Solution {
	return Equations{Gram: gram, Right: make(vec.Row, gram.SymmetricDim())}.Solve(nil)
}

// RoundingShare is the share of the squared gradients below which a sum of squared residuals is only rounding.
const RoundingShare = 1e-11

// Divide returns the inverse of the equations' matrix times a vector.
func (s *Solution) Divide(v vec.Row) vec.Row {
	out := make(vec.Row, len(v))
	out.Mul(v, s.scale)
	root, x := s.factor.RawU().(*mat.TriDense).RawTriangular(), blas64.Vector{N: len(out), Data: out, Inc: 1}
	blas64.Trsv(blas.Trans, root, x) // the factor's own method takes x for a matrix, which is several times slower
	blas64.Trsv(blas.NoTrans, root, x)
	out.Mul(out, s.scale)
	return out
}

// divideEach is Divide for each column of a matrix.
func (s *Solution) divideEach(m mat.Matrix) *mat.Dense {
	out := mat.DenseCopyOf(m)
	scale := func(i, _ int, v float64) float64 { return v * s.scale[i] }
	out.Apply(scale, out)
	s.factor.SolveTo(out, out) // its error says only that the matrix is ill-conditioned
	out.Apply(scale, out)
	return out
}

// Freedom returns how many weights were fitted, in effect. One that a penalty holds back counts as less than one.
func (s *Solution) Freedom() float64 {
	if s.freedom == 0 {
		s.freedom = s.Leverage(s)
	}
	return s.freedom
}

// Leverage returns the variance of this solution's predictions, summed over the rows of another, in units of the noise.
func (s *Solution) Leverage(other *Solution) float64 { return s.divideEach(other.gram).Trace() }

// Ways is how many independent groups the rows are dealt into, to find the errors.
// With the estimates themselves, they fill one block of the host's.
const Ways = vec.Width - 1

// Together returns how many consecutive rows are dealt to a group together.
// An error of the model repeats along a run, and so it adds up within a group as it should.
// But with few runs, a few first steps may decide the fit, and they must not all fall in one group.
func (d Data) Together() int {
	const manyRuns = 20
	if d.Runs() < manyRuns {
		return 1
	}
	return max(1, min(16, d.Len()/Ways))
}

// Errors returns a factor of the weights' covariance, given the residuals.
//
// Each group of rows pulls the weights its own way. The outer products of those pulls add up to the
// covariance, whatever the noise's size and shape (White's sandwich). A penalty stands for doubt
// about the cost's own shape, which adds a pull of its own to each group.
func (s *Solution) Errors(b Basis, d Data, residuals vec.Block, noise Noise) (factor [][]float64) {
	r := noise.Standard(residuals)
	pulls, stretch := vec.NewBlock(b.Size(), Ways), d.Together()
	standardSlopes(b, d, noise, func(part span, i int, functions []int, slopes vec.Block) {
		for k, f := range functions {
			sums := pulls.Row(f)
			for from := part.lo; from < part.hi; {
				group := from / stretch
				to := min(part.hi, (group+1)*stretch)
				sums[group%Ways] += r.Row(i)[from:to].Dot(slopes.Row(k)[from-part.lo:])
				from = to
			}
		}
	})
	count := float64(r.Dim * r.Len)
	free := float64(len(Where(b.Size(), func(f int) bool { return s.penalty[f] == 0 })))
	widen, variance := math.Sqrt(count/max(1, count-free)), Squares(r).Sum()/count
	doubt := make(vec.Row, Ways)
	for f, penalty := range s.penalty {
		row := pulls.Row(f)
		vec.Seed(0).Stream(f, 0).Normal(doubt)
		row.Affine(widen, row, 0)
		row.AddScaled(row, math.Sqrt(penalty*variance/Ways), doubt)
	}
	for way := range Ways {
		factor = append(factor, s.Divide(pulls.Point(way)))
	}
	return Compress(factor)
}

// Compress returns a factor of the same covariance, with no more rows than columns.
func Compress(factor [][]float64) [][]float64 {
	rows, columns := len(factor), len(factor[0])
	if rows <= columns {
		return factor
	}
	var qr mat.QR
	var r mat.Dense
	qr.Factorize(mat.NewDense(rows, columns, slices.Concat(factor...)))
	qr.RTo(&r)
	return linalg.RowsOf(r.Slice(0, columns, 0, columns))
}
