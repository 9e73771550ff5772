// Package linalg holds the small pieces of linear algebra and of order statistics that the host and the plugins share.
package linalg

import (
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
)

// cached is how many points of a block are worked on at once, so that they stay in the cache.
const cached = 4 * vec.Width

// Points makes a block of some points of dim coordinates.
func Points(dim int, points ...[]float64) vec.Block {
	out := vec.NewBlock(dim, len(points))
	for j, p := range points {
		out.SetPoint(j, p)
	}
	return out
}

// Multiply returns a matrix times each point.
func Multiply(m mat.Matrix, x vec.Block) vec.Block {
	rows, _ := m.Dims()
	out := vec.NewBlock(rows, x.Len)
	for lo := 0; lo < x.Len; lo += cached {
		hi := min(x.Len, lo+cached)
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
	for lo := 0; lo < a.Len; lo += cached {
		hi := min(a.Len, lo+cached)
		for i := range a.Dim {
			sums := out.RawRowView(i)
			for k := range sums {
				sums[k] += a.Row(i)[lo:hi].Dot(b.Row(k)[lo:])
			}
		}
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

// Difference returns a − b for each pair of points.
func Difference(a, b vec.Block) vec.Block {
	out := vec.NewBlock(a.Dim, a.Len)
	for i := range a.Dim {
		out.Row(i).Sub(a.Row(i), b.Row(i))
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

// FromRows makes a matrix of one or more rows.
func FromRows(rows ...[]float64) *mat.Dense {
	m := mat.NewDense(len(rows), len(rows[0]), nil)
	for i, row := range rows {
		m.SetRow(i, row)
	}
	return m
}

// RowsOf returns the rows of a matrix.
func RowsOf(m mat.Matrix) (rows [][]float64) {
	n, _ := m.Dims()
	for i := range n {
		rows = append(rows, mat.Row(nil, i, m))
	}
	return rows
}
