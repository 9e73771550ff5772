package reference

import (
	"math"
	"math/rand/v2"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
)

// A Lattice is a law that is even within each cell of a grid. The first axis runs fastest.
type Lattice struct {
	Edges [][]float64
	Mass  vec.Row

	axes [][]float64 // the direction of each axis; nil for the coordinates' own
}

// NewLattice returns an empty lattice of n even cells along each axis of a box.
func NewLattice(box [][2]float64, n int) *Lattice {
	g, size := &Lattice{}, 1
	for _, edges := range box {
		g.Edges, size = append(g.Edges, floats.Span(make([]float64, n+1), edges[0], edges[1])), size*n
	}
	g.Mass = make(vec.Row, size)
	return g
}

// Cells returns the number of cells along each axis.
func (g *Lattice) Cells() int { return len(g.Edges[0]) - 1 }

// Stride returns how far apart neighbours along an axis lie in Mass.
func (g *Lattice) Stride(axis int) int {
	stride := 1
	for range axis {
		stride *= g.Cells()
	}
	return stride
}

// Place returns where a cell lies along an axis.
func (g *Lattice) Place(cell, axis int) int { return cell / g.Stride(axis) % g.Cells() }

// Centres returns the middle of each cell.
func (g *Lattice) Centres() vec.Block {
	y := vec.NewBlock(len(g.Edges), len(g.Mass))
	for axis, edges := range g.Edges {
		row, stride := y.Row(axis), g.Stride(axis)
		for k := range g.Cells() {
			row[k*stride : (k+1)*stride].Fill(edges[k] + 0.5*(edges[k+1]-edges[k]))
		}
		for done := g.Cells() * stride; done < len(row); {
			done += copy(row[done:], row[:done])
		}
	}
	return g.turn(y)
}

// turn takes points from the lattice's axes to the coordinates.
func (g *Lattice) turn(y vec.Block) vec.Block {
	if g.axes == nil {
		return y
	}
	x := vec.NewBlock(y.Dim, y.Len)
	for axis, direction := range g.axes {
		for i, v := range direction {
			x.Row(i).AddScaled(x.Row(i), v, y.Row(axis))
		}
	}
	return x
}

// draw takes the running sums of Mass.
func (g *Lattice) draw(n int, cumulative []float64, rng *rand.Rand) vec.Block {
	y, total := vec.NewBlock(len(g.Edges), n), cumulative[len(cumulative)-1]
	for j := range n {
		cell := sort.SearchFloat64s(cumulative, (1-rng.Float64())*total)
		for axis, edges := range g.Edges {
			k := g.Place(cell, axis)
			y.Row(axis)[j] = edges[k] + rng.Float64()*(edges[k+1]-edges[k])
		}
	}
	return g.turn(y)
}

func (g *Lattice) marginal(axis int) vec.Row {
	mass := make(vec.Row, g.Cells())
	for cell, m := range g.Mass {
		mass[g.Place(cell, axis)] += m
	}
	return mass
}

// Quantiles returns the quantiles along an axis at the probabilities (k + ½)/n.
func (g *Lattice) Quantiles(axis, n int) vec.Row {
	mass, edges, out := g.marginal(axis), g.Edges[axis], make(vec.Row, n)
	total, below, k := mass.Sum(), 0.0, 0
	for j := range out {
		p := (float64(j) + 0.5) / float64(n) * total
		for ; below+mass[k] < p; k++ {
			below += mass[k]
		}
		out[j] = edges[k] + (p-below)/mass[k]*(edges[k+1]-edges[k])
	}
	return out
}

func (g *Lattice) moments() (means, sds []float64) {
	x := g.Centres()
	for i := range x.Dim {
		mean, sd := stat.PopMeanStdDev(x.Row(i), g.Mass)
		means, sds = append(means, mean), append(sds, sd)
	}
	return means, sds
}

// normalise turns logarithms in Mass into masses. A NaN becomes 0. It reports whether any mass is left.
func (g *Lattice) normalise() bool {
	top := g.Mass.Max()
	for j, v := range g.Mass {
		g.Mass[j] = v - top
		if v != v {
			g.Mass[j] = math.Inf(-1)
		}
	}
	g.Mass.Exp(g.Mass)
	g.Mass.Affine(1/g.Mass.Sum(), g.Mass, 0)
	return !math.IsInf(top, 0)
}
