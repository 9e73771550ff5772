package regress

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
)

// This file has the linear algebra on blocks of points.

// Multiply returns a matrix times each point.
func Multiply(m mat.Matrix, x vec.Block) vec.Block {
	rows, _ := m.Dims()
	out := vec.NewBlock(rows, x.Len)
	for lo := 0; lo < x.Len; lo += 4 * vec.Width { // a part that stays in cache
		hi := min(x.Len, lo+4*vec.Width)
		for k := range rows {
			sum := out.Row(k)[lo:hi]
			for i := range x.Dim {
				if weight := m.At(k, i); weight != 0 {
					sum.AddScaled(sum, weight, x.Row(i)[lo:])
				}
			}
		}
	}
	return out
}

// Products returns Σ a bᵀ over the pairs of points.
func Products(a, b vec.Block) *mat.Dense {
	out := mat.NewDense(a.Dim, b.Dim, nil)
	for lo := 0; lo < a.Len; lo += 4 * vec.Width {
		hi := min(a.Len, lo+4*vec.Width)
		for i := range a.Dim {
			sums := out.RawRowView(i)
			for k := range sums {
				sums[k] += a.Row(i)[lo:hi].Dot(b.Row(k)[lo:])
			}
		}
	}
	return out
}

// Difference returns a − b for each pair of points.
func Difference(a, b vec.Block) vec.Block {
	out := vec.NewBlock(a.Dim, a.Len)
	for i := range a.Dim {
		out.Row(i).Sub(a.Row(i), b.Row(i))
	}
	return out
}

// midpoints returns (a + b)/2 for each pair of points.
func midpoints(a, b vec.Block) vec.Block {
	out := vec.NewBlock(a.Dim, a.Len)
	for i := range a.Dim {
		out.Row(i).Add(a.Row(i), b.Row(i))
		out.Row(i).Affine(0.5, out.Row(i), 0)
	}
	return out
}

// Shifted returns each point less a centre.
func Shifted(x vec.Block, centre []float64) vec.Block {
	out := vec.NewBlock(x.Dim, x.Len)
	for i, c := range centre {
		out.Row(i).Affine(1, x.Row(i), -c)
	}
	return out
}

// Scaled returns each point times a factor of its own.
func Scaled(x vec.Block, factors vec.Row) vec.Block {
	out := vec.NewBlock(x.Dim, x.Len)
	for i := range x.Dim {
		out.Row(i).Mul(x.Row(i), factors)
	}
	return out
}

// Squares returns the squared length of each point.
func Squares(x vec.Block) vec.Row { return SquaredDistances(x, make([]float64, x.Dim)) }

// SquaredDistances returns the squared distance from each point to one.
func SquaredDistances(x vec.Block, to []float64) vec.Row {
	out := make(vec.Row, x.Len)
	for i, v := range to {
		out.AddSquared(out, x.Row(i), v)
	}
	return out
}

// Moments returns the mean and the standard deviation of each coordinate.
func Moments(x vec.Block) (mean, sd vec.Row) {
	for i := range x.Dim {
		m, s := stat.PopMeanStdDev(x.Row(i), nil)
		if x.Row(i).Min() == x.Row(i).Max() { // rounding would give it some spread
			m, s = x.Row(i)[0], 0
		}
		mean, sd = append(mean, m), append(sd, s)
	}
	return mean, sd
}

// Eigen returns the eigenvalues of a symmetric matrix, ascending, and its eigenvectors as columns.
// If the matrix is not finite, neither are they.
func Eigen(m mat.Matrix) (values []float64, vectors *mat.Dense) {
	n, _ := m.Dims()
	symmetric := mat.NewSymDense(n, mat.DenseCopyOf(m).RawMatrix().Data)
	vectors = mat.NewDense(n, n, nil)
	var e mat.EigenSym
	if size := mat.Norm(symmetric, 1); size-size != 0 || !e.Factorize(symmetric, true) {
		return slices.Repeat([]float64{math.NaN()}, n), vectors
	}
	e.VectorsTo(vectors)
	return e.Values(nil), vectors
}

// Whitening returns a matrix W that gives the points the second moments I, and its inverse. Each
// coordinate's moment is first raised by a share of itself, and to at least its floor.
func Whitening(x vec.Block, share float64, floor []float64) (w, inverse *mat.Dense) {
	moments := Products(x, x)
	size := make([]float64, x.Dim)
	for i := range size {
		size[i] = math.Sqrt(max(moments.At(i, i)/float64(x.Len), floor[i], 1e-200))
	}
	moments.Apply(func(i, k int, v float64) float64 {
		if i == k {
			return 1 + share
		}
		return v / float64(x.Len) / (size[i] * size[k])
	}, moments)
	values, vectors := Eigen(moments)
	w, inverse = mat.NewDense(x.Dim, x.Dim, nil), mat.NewDense(x.Dim, x.Dim, nil)
	for k, value := range values {
		for i := range size {
			w.Set(k, i, vectors.At(i, k)/(size[i]*math.Sqrt(value)))
			inverse.Set(i, k, vectors.At(i, k)*size[i]*math.Sqrt(value))
		}
	}
	return w, inverse
}

// RowsOf returns the rows of a matrix.
func RowsOf(m mat.Matrix) (rows [][]float64) {
	n, _ := m.Dims()
	for i := range n {
		rows = append(rows, mat.Row(nil, i, m))
	}
	return rows
}
