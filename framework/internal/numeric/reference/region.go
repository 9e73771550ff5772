package reference

import (
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// A region is the cells of a lattice that particles at some points can reach.
type region struct {
	*Lattice
	*problem.Diffusion
	x      vec.Block
	walls  vec.Block
	slopes vec.Block // of each wall along each axis
	inside []bool
}

func newRegion(d *problem.Diffusion, box [][2]float64, cells int, near vec.Block) *region {
	r := &region{Lattice: NewLattice(box, cells), Diffusion: d}
	r.x, r.inside = r.Centres(), make([]bool, len(r.Mass))
	if d.Walls != nil {
		r.walls = vec.NewBlock(d.Walls.Outputs(), r.x.Len)
		d.Walls.Eval(r.walls, r.x)
		r.slopes = vec.NewBlock(r.walls.Dim*r.x.Dim, r.x.Len)
		d.Walls.Gradient().Eval(r.slopes, r.x)
	}
	var open []int
	for j := range near.Len {
		cell := 0
		for axis, edges := range r.Edges {
			k, _ := slices.BinarySearch(edges, near.Row(axis)[j])
			cell += r.Stride(axis) * max(0, min(k-1, cells-1))
		}
		open = append(open, cell)
	}
	for len(open) > 0 {
		cell := open[len(open)-1]
		open = open[:len(open)-1]
		if !r.inside[cell] && !slices.ContainsFunc(r.walls.Point(cell), func(v float64) bool { return !(v > 0) }) {
			r.inside[cell] = true
			r.neighbours(cell, func(axis, other int) {
				if other >= 0 && r.open(cell, axis, other) == 1 {
					open = append(open, other)
				}
			})
		}
	}
	return r
}

// open returns the share of the way from a cell to its neighbour that is free of walls.
// A wall that is thinner than a cell shows in slopes that point towards it from both sides.
func (r *region) open(cell, axis, other int) float64 {
	share, way := 1.0, r.x.Row(axis)[other]-r.x.Row(axis)[cell]
	for wall := range r.walls.Dim {
		f, slope := r.walls.Row(wall), r.slopes.Row(wall*r.x.Dim+axis)
		if f[other] <= 0 {
			share = min(share, f[cell]/(f[cell]-f[other]))
		} else if here, there := -f[cell]/(slope[cell]*way), f[other]/(slope[other]*way); here > 0 && there > 0 && here+there < 1 {
			share = min(share, here)
		}
	}
	return share
}

// neighbours visits the cell on each side along each axis. Beyond the lattice, other is −1.
func (r *region) neighbours(cell int, visit func(axis, other int)) {
	for axis := range r.Edges {
		for _, side := range [2]int{-1, 1} {
			if k := r.Place(cell, axis) + side; k >= 0 && k < r.Cells() {
				visit(axis, cell+side*r.Stride(axis))
			} else {
				visit(axis, -1)
			}
		}
	}
}

// span returns the first and last places along an axis that the region has.
func (r *region) span(axis int) (lo, hi int) {
	lo, hi = r.Cells(), -1
	for cell, in := range r.inside {
		if in {
			lo, hi = min(lo, r.Place(cell, axis)), max(hi, r.Place(cell, axis))
		}
	}
	return lo, hi
}

// bounds returns a box that just holds the region and its walls, or nil if it is empty.
func (r *region) bounds() (box [][2]float64) {
	for axis, edges := range r.Edges {
		lo, hi := r.span(axis)
		if hi < 0 {
			return nil
		}
		margin := 2 + (hi-lo)/50
		box = append(box, [2]float64{edges[max(0, lo-margin)], edges[min(r.Cells(), hi+1+margin)]})
	}
	return box
}

// grown returns a larger box if a law has mass at a side that no wall closes, and otherwise nil.
func (r *region) grown(laws ...*Lattice) (box [][2]float64) {
	n, grown := r.Cells(), false
	for axis, edges := range r.Edges {
		lo, hi := r.span(axis)
		low, high := edges[0], edges[n]
		for _, law := range laws {
			mass := law.marginal(axis)
			if lo == 0 && mass[:n/16].Sum() > 1e-6 {
				low, grown = edges[0]-(edges[n]-edges[0])/2, true
			}
			if hi == n-1 && mass[n-n/16:].Sum() > 1e-6 {
				high, grown = edges[n]+(edges[n]-edges[0])/2, true
			}
		}
		box = append(box, [2]float64{low, high})
	}
	if !grown {
		return nil
	}
	return box
}
