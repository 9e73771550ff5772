// Package matrix multiplies matrices whose rows are up to 256 long, at close to the processor's peak.
// Each kernel has a plain Go form that gives the same bits.
package matrix

//go:generate go run -C ../../framework/internal/tools ./asmgen -pkg matrix -out ../../../internal/matrix/kernels_amd64.s -stubs ../../../internal/matrix/kernels_amd64.go

import (
	"math"
	"unsafe"

	"github.com/qsim-project/qsim/framework/vec"
)

const (
	tile  = 4  // rows that a kernel takes at once
	strip = 32 // numbers of each row that the multiplication takes at once
	lanes = 8  // partial sums of one product
	// A panel's rows lie a little further apart than their length, so that they fall into different sets of the cache.
	stride = vec.Width + strip
)

func tiles(rows int) int { return (rows + tile - 1) / tile }

// aligned returns n numbers that begin on a cache line.
func aligned(n int) []float64 {
	data := make([]float64, n+lanes)
	skip := int(-uintptr(unsafe.Pointer(&data[0])) % 64 / 8)
	return data[skip:][:n]
}

// A Panel is some rows of vec.Width numbers.
type Panel struct {
	Rows int
	data []float64
}

// NewPanel returns rows of zeros.
func NewPanel(rows int) Panel { return Panel{rows, aligned(tiles(rows) * tile * stride)} }

// Row returns a row.
func (p Panel) Row(i int) vec.Row { return p.data[i*stride:][:vec.Width] }

// SetColumn sets one number of each row.
func (p Panel) SetColumn(j int, values []float64) {
	for i, v := range values {
		p.data[i*stride+j] = v
	}
}

// First returns a view of the first rows.
func (p Panel) First(rows int) Panel { return Panel{rows, p.data} }

// From returns a view of the rows from one on, which is a multiple of 4.
func (p Panel) From(row int) Panel { return Panel{p.Rows - row, p.data[row*stride:]} }

// Weights are a matrix, laid out to multiply a panel.
type Weights struct {
	columns int
	data    []float64
}

// NewWeights returns a matrix of zeros.
func NewWeights(rows, columns int) Weights {
	return Weights{columns, make([]float64, tiles(rows)*tile*columns)}
}

// Set sets one weight.
func (w Weights) Set(row, column int, v float64) {
	w.data[(row/tile*w.columns+column)*tile+row%tile] = v
}

// Multiply sets at least the first n numbers of each row of p to a weighted sum of x's rows.
// It takes the rows of weights from first on, which is a multiple of 4.
func (p Panel) Multiply(w Weights, first int, x Panel, n int) {
	size := tile * w.columns
	for from := 0; from < n; from += strip {
		for t := range tiles(p.Rows) {
			dst, weights, rows := p.data[t*tile*stride+from:], w.data[(first/tile+t)*size:][:size], x.data[from:w.columns*stride]
			if !multiply(dst, weights, rows) {
				multiplyPlainly(dst, weights, rows)
			}
		}
	}
}

func multiplyPlainly(dst, weights, x []float64) {
	for m := range tile {
		sums := dst[m*stride:][:strip]
		clear(sums)
		for k := range len(weights) / tile {
			weight := weights[k*tile+m]
			for j, v := range x[k*stride:][:strip] {
				sums[j] = math.FMA(weight, v, sums[j])
			}
		}
	}
}

// Products are the running dot products of each of some rows with each of some others.
type Products struct {
	across int // tiles
	data   []float64
}

// NewProducts returns products of 0.
func NewProducts(rows, columns int) Products {
	return Products{tiles(columns), aligned(tiles(rows) * tiles(columns) * tile * tile * lanes)}
}

// Clear sets those of the first rows to 0.
func (p Products) Clear(rows int) { clear(p.data[:tiles(rows)*p.across*tile*tile*lanes]) }

// Add adds the products of the first n numbers of a's rows with those of b's. It overwrites up to seven numbers beyond them.
// The rows of a count from first, which is a multiple of 4.
func (p Products) Add(first int, a, b Panel, n int) {
	whole := (n + lanes - 1) / lanes * lanes
	for _, panel := range []Panel{a, b} {
		for i := 0; i < panel.Rows && whole > n; i++ {
			clear(panel.Row(i)[n:whole])
		}
	}
	for k := 0; k < tiles(b.Rows) && n > 0; k++ {
		for t := range tiles(a.Rows) {
			sums := p.data[((first/tile+t)*p.across+k)*tile*tile*lanes:][:tile*tile*lanes]
			rows, others := a.data[t*tile*stride:][:tile*stride], b.data[k*tile*stride:][:tile*stride]
			if !addProducts(sums, rows, others, whole) {
				addProductsPlainly(sums, rows, others, whole)
			}
		}
	}
}

func addProductsPlainly(sums, a, b []float64, n int) {
	for i := range tile * tile {
		partial, other := (*[lanes]float64)(sums[i*lanes:]), b[i%tile*stride:][:n]
		for j, v := range a[i/tile*stride:][:n] {
			partial[j%lanes] = math.FMA(v, other[j], partial[j%lanes])
		}
	}
}

// At returns the product of one row with one other.
func (p Products) At(row, column int) (sum float64) {
	for _, v := range p.data[(((row/tile*p.across+column/tile)*tile+row%tile)*tile+column%tile)*lanes:][:lanes] {
		sum += v
	}
	return sum
}
