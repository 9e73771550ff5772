package infer

import (
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Stack returns the rows of some blocks as one.
func Stack(blocks ...vec.Block) vec.Block {
	rows, n := 0, 0
	for _, b := range blocks {
		rows, n = rows+b.Dim, max(n, b.Len)
	}
	all := vec.NewBlock(rows, n)
	rows = 0
	for _, b := range blocks {
		if b.Dim > 0 {
			all.Rows(rows, rows+b.Dim).Copy(b)
		}
		rows += b.Dim
	}
	return all
}

// rowOf returns a block of one row, with a value for each of n points.
func rowOf(n int, value func(j int) float64) vec.Block {
	b := vec.NewBlock(1, n)
	for j := range n {
		b.Row(0)[j] = value(j)
	}
	return b
}

// Ones returns a block of one row of ones.
func Ones(n int) vec.Block { return rowOf(n, func(int) float64 { return 1 }) }

// gram returns the products of a block's rows with each other.
func gram(x vec.Block) *mat.SymDense {
	sums := make([]float64, x.Dim*x.Dim)
	for lo := 0; lo < x.Len; lo += vec.Width { // a part that stays in cache
		part := x.Slice(lo, min(x.Len, lo+vec.Width))
		for i := range x.Dim {
			for k := i; k < x.Dim; k++ {
				sums[i*x.Dim+k] += part.Row(i).Dot(part.Row(k))
			}
		}
	}
	return mat.NewSymDense(x.Dim, sums)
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

// Whitening returns a matrix W that gives the points the second moments I, and its inverse. Each
// coordinate's moment is first raised by a share of itself, and to at least its floor.
func Whitening(x vec.Block, share float64, floor []float64) (w, inverse *mat.Dense) {
	moments := linalg.Products(x, x)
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
	values, vectors := linalg.Eigen(moments)
	w, inverse = mat.NewDense(x.Dim, x.Dim, nil), mat.NewDense(x.Dim, x.Dim, nil)
	for k, value := range values {
		for i := range size {
			w.Set(k, i, vectors.At(i, k)/(size[i]*math.Sqrt(value)))
			inverse.Set(i, k, vectors.At(i, k)*size[i]*math.Sqrt(value))
		}
	}
	return w, inverse
}
