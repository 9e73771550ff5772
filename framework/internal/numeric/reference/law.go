// Package reference finds the laws against which samplers are scored, by methods that share no
// code with the samplers: quadrature, Metropolis-adjusted chains and eigenproblems.
package reference

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
)

// A Law is a reference law.
type Law struct {
	Method      string
	Approximate bool
	Mean, SD    []float64
	RHat, ESS   float64 // of the chains, if chains made it
	// Dense is many points that stand for the law: even quantiles on the line, and otherwise draws.
	Dense vec.Block

	lattice    *Lattice  // nil if the law is known only by Dense
	cumulative []float64 // of its masses
}

// FromDraws returns the law that some draws stand for.
func FromDraws(draws vec.Block, method string) *Law {
	l := &Law{Method: method, Approximate: true, Dense: draws}
	for i := range draws.Dim {
		mean, sd := stat.PopMeanStdDev(draws.Row(i), nil)
		l.Mean, l.SD = append(l.Mean, mean), append(l.SD, sd)
	}
	return l
}

func fromLattice(g *Lattice, method string) *Law {
	l := &Law{Method: method, lattice: g, cumulative: floats.CumSum(make([]float64, len(g.Mass)), g.Mass)}
	l.Mean, l.SD = g.moments()
	if len(g.Edges) == 1 {
		l.Dense = vec.BlockOf(1, 1<<16, g.Quantiles(0, 1<<16))
	} else {
		l.Dense = l.Draw(1<<15, 0)
	}
	return l
}

// Distinct returns how many draws the law can give without repeating one.
func (l *Law) Distinct() int {
	if l.lattice == nil {
		return l.Dense.Len
	}
	return 1 << 62
}

// Draw returns n draws. They are independent, up to Distinct of them.
func (l *Law) Draw(n int, seed vec.Seed) vec.Block {
	rng := seed.Rand(0, 0)
	if l.lattice != nil {
		return l.lattice.draw(n, l.cumulative, rng)
	}
	return l.Dense.Pick(slices.Repeat(rng.Perm(l.Dense.Len), 1+n/l.Dense.Len)[:n])
}

// Outside returns the law's mass outside a box.
func (l *Law) Outside(box [][2]float64) (mass float64) {
	x, weights := l.Dense, slices.Repeat([]float64{1 / float64(l.Dense.Len)}, l.Dense.Len)
	if l.lattice != nil {
		x, weights = l.lattice.Centres(), l.lattice.Mass
	}
	for j, w := range weights {
		for i, edges := range box {
			if v := x.Row(i)[j]; v < edges[0] || v > edges[1] {
				mass += w
				break
			}
		}
	}
	return mass
}
