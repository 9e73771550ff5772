// Package vec holds blocks of points, arithmetic on their rows, and seeded random streams.
//
// Every operation has a plain Go form and, on amd64, a vector form that gives the same bits
// (a NaN's payload aside). The build tag purego leaves the vector forms out.
package vec

//go:generate go run -C ../internal/tools ./asmgen -pkg vec -out ../../vec/kernels_amd64.s -stubs ../../vec/kernels_amd64.go

// Width is the number of points that share a random stream and are worked on together.
// It is part of what a seed means: changing it changes every sample.
const Width = 256

// A Block is Len points in Dim dimensions. It lies as one [Row] per coordinate,
// so that each operation runs over many points at once.
type Block struct {
	Dim, Len int
	stride   int
	data     []float64
}

// NewBlock returns n points at the origin.
func NewBlock(dim, n int) Block { return BlockOf(dim, n, make([]float64, dim*n)) }

// BlockOf views data, which holds one row after another, as a Block.
func BlockOf(dim, n int, data []float64) Block {
	return Block{Dim: dim, Len: n, stride: n, data: data[:dim*n]}
}

// Row returns coordinate i of every point.
func (b Block) Row(i int) Row { return b.data[i*b.stride:][:b.Len:b.Len] }

// Slice returns a view of the points lo, …, hi−1.
func (b Block) Slice(lo, hi int) Block {
	if lo < 0 || hi < lo || hi > b.Len {
		panic("vec: slice out of range")
	}
	return Block{Dim: b.Dim, Len: hi - lo, stride: b.stride, data: b.data[min(lo, len(b.data)):]}
}

// Rows returns a view of the coordinates lo, …, hi−1.
func (b Block) Rows(lo, hi int) Block {
	return Block{Dim: hi - lo, Len: b.Len, stride: b.stride, data: b.data[min(lo*b.stride, len(b.data)):]}
}

// Point returns a copy of point j.
func (b Block) Point(j int) []float64 {
	p := make([]float64, b.Dim)
	for i := range p {
		p[i] = b.Row(i)[j]
	}
	return p
}

// SetPoint overwrites point j.
func (b Block) SetPoint(j int, p []float64) {
	for i, v := range p {
		b.Row(i)[j] = v
	}
}

// Copy overwrites b with src, which has the same shape.
func (b Block) Copy(src Block) {
	for i := range b.Dim {
		copy(b.Row(i), src.Row(i))
	}
}

// Pick returns a new block of the points at the given indices.
func (b Block) Pick(indices []int) Block {
	out := NewBlock(b.Dim, len(indices))
	for i := range b.Dim {
		dst, src := out.Row(i), b.Row(i)
		for j, k := range indices {
			dst[j] = src[k]
		}
	}
	return out
}

// Flat returns a copy of the rows, one after another: the inverse of [BlockOf].
func (b Block) Flat() []float64 {
	out := NewBlock(b.Dim, b.Len)
	out.Copy(b)
	return out.data
}

// NonFinite returns the index of a point that holds a NaN or an infinity, or −1.
func (b Block) NonFinite() int {
	for i := range b.Dim {
		row := b.Row(i)
		if s := row.Sum(); s-s == 0 {
			continue
		}
		for j, v := range row {
			if v-v != 0 {
				return j
			}
		}
	}
	return -1
}
