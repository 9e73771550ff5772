package fokkerplanck

import (
	"math"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/vec"
)

// spread shares a position along an axis between the two nearest cells.
func (m *Model) spread(axis int, v float64, add func(place int, share float64)) {
	at := max(0, min((v-m.grid.Edges[axis][0])/m.Cell[axis]-0.5, float64(m.grid.Cells())-1.000001))
	add(int(at), 1-(at-math.Floor(at)))
	add(int(at)+1, at-math.Floor(at))
}

// moments returns, at each cell, the observations' density times ∂ⱼJ, the mean of gⱼ², and (∂ⱼJ)².
func (m *Model) moments(r Run, j int, exact vec.Row) (first, second, signal vec.Row) {
	first, second, signal = make(vec.Row, len(exact)), make(vec.Row, len(exact)), make(vec.Row, len(exact))
	density := m.pi
	if n := r.Theta.Len; n > 0 {
		density = make(vec.Row, len(exact))
		var deposit func(o, axis, cell int, weight float64)
		deposit = func(o, axis, cell int, weight float64) {
			if axis == len(m.Cell) {
				density[cell], second[cell] = density[cell]+weight, second[cell]+weight*r.Grad.Row(j)[o]*r.Grad.Row(j)[o]
				return
			}
			m.spread(axis, r.Theta.Row(axis)[o], func(place int, share float64) {
				deposit(o, axis+1, cell+place*m.grid.Stride(axis), weight*share/m.Cell[axis])
			})
		}
		for o := range n {
			deposit(o, 0, 0, 1/float64(n))
		}
	}
	for c, slope := range exact {
		if density[c] > 0 && slope-slope == 0 {
			first[c], signal[c] = density[c]*slope, density[c]*slope*slope
			if r.Theta.Len == 0 {
				second[c] = signal[c] + density[c]*r.Noise[j]
			}
		}
	}
	return first, second, signal
}

// smoother returns convolution with K_Δ or its square, and K_Δ(0).
func (m *Model) smoother(r Run) (smooth func(field vec.Row, power float64) vec.Row, peak float64) {
	dim, cells, volume := len(m.Cell), m.grid.Cells(), 1.0
	reach, box := [2]int{}, make([][2]float64, dim)
	for i, delta := range r.Delta {
		reach[i], box[i], volume = int(
			min(float64(cells-1), math.Ceil(r.Kernel.Radius*delta/m.Cell[i])),
		), [2]float64{
			-r.Kernel.Radius,
			r.Kernel.Radius,
		}, volume*delta
	}
	// A fine grid over the kernel is gathered into the coarse one's offsets, so that any width works.
	fine := reference.NewLattice(box, []int{1 << 14, 400}[dim-1])
	u, width := fine.Centres(), 2*reach[0]+1
	r.Kernel.Log(fine.Mass, u)
	area := math.Pow(2*r.Kernel.Radius/float64(fine.Cells()), float64(dim))
	return func(field vec.Row, power float64) vec.Row {
		stencil, out := make(vec.Row, width*(2*reach[1]+1)), make(vec.Row, len(field))
		for c, log := range fine.Mass {
			var offset [2]int
			for i, delta := range r.Delta {
				offset[i] = reach[i] + max(-reach[i], min(reach[i], int(math.Round(u.Row(i)[c]*delta/m.Cell[i]))))
			}
			stencil[offset[1]*width+offset[0]] += math.Exp(power*log) * area
		}
		stencil.Affine(math.Pow(volume, 1-power), stencil, 0)
		rows := len(field) / cells
		for k, w := range stencil {
			dx, dy := k%width-reach[0], k/width-reach[1]
			for y := max(0, -dy); y < min(rows, rows-dy) && w > 0; y++ {
				row := out[y*cells:][max(0, -dx):min(cells, cells-dx)]
				row.AddScaled(row, w, field[(y+dy)*cells+max(0, dx):])
			}
		}
		return out
	}, math.Exp(r.Kernel.LogPeak) / volume
}
