// Package fokkerplanck predicts the law of psgld's chains in one or two dimensions, by the Fokker-Planck
// equation of the corrected update. For the step k,
//
//	∂p/∂k = Σⱼ εⱼ [−∂ⱼ(bⱼ p) + ∂ⱼ²(Dⱼ p)/2],  bⱼ = π (∂ⱼπ − (β/2) Gⱼ),  Dⱼ = π² (1 + εⱼ (β²/4)(Hⱼ − Gⱼ²)),
//
// where Gⱼ(x) and Hⱼ(x) are the mean and the mean square of K_Δ(θ − x) gⱼ over the observations.
// It takes observations to be independent, and drops the small cross term of D.
package fokkerplanck

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Run is what the forecast knows of a run.
type Run struct {
	Cost       problem.Cost
	Beta       float64
	Pi         *problem.Law
	Kernel     *problem.Kernel
	Delta, Eps []float64
	Noise      []float64    // the mean square of each coordinate of g − ∇J
	Start      []vec.Row    // even quantiles of each coordinate
	Joint      *problem.Law // the start's law, if its coordinates are not independent
	// Theta and Grad are a sample of the stream. If it is empty, θ follows π.
	Theta, Grad vec.Block
}

// A Model is the equation on a grid with closed ends.
type Model struct {
	// Kick is the largest size of one kernel kick, for each coordinate.
	Kick []float64
	// Cell is the grid's spacing.
	Cell []float64

	grid     *reference.Lattice
	up, down []vec.Row // for each axis, the rates from a cell to the next, and back
	// The terms of D: π², and the share that the mean of g adds to it.
	pi     vec.Row
	signal []vec.Row
}

// New lays the grid over six standard deviations of π, and over the start.
func New(r Run) *Model {
	dim := len(r.Start)
	box := make([][2]float64, dim)
	for i, start := range r.Start {
		box[i] = [2]float64{min(r.Pi.Mean[i]-6*r.Pi.SD[i], start[0]), max(r.Pi.Mean[i]+6*r.Pi.SD[i], start[len(start)-1])}
	}
	m := &Model{grid: reference.NewLattice(box, []int{800, 160}[dim-1])}
	x := m.grid.Centres()
	for _, edges := range m.grid.Edges {
		m.Cell = append(m.Cell, edges[1]-edges[0])
	}
	score, exact := vec.NewBlock(dim, x.Len), vec.NewBlock(dim, x.Len)
	m.pi = make(vec.Row, x.Len)
	r.Pi.LogDensity(m.pi, score, x)
	m.pi.Exp(m.pi)
	r.Cost.Gradient(exact, x)
	smooth, peak := m.smoother(r)
	for j := range dim {
		first, second, signal := m.moments(r, j, exact.Row(j))
		g, h := smooth(first, 1), smooth(second, 2)
		m.signal = append(m.signal, smooth(signal, 2))
		m.signal[j].Affine(r.Eps[j]*r.Beta*r.Beta/4, m.signal[j], 0)
		slope, diffusion, kick := make(vec.Row, x.Len), make(vec.Row, x.Len), 0.0
		for c, pi := range m.pi {
			inflation := 1 + r.Eps[j]*r.Beta*r.Beta/4*max(0, h[c]-g[c]*g[c])
			diffusion[c] = r.Eps[j] * pi * pi * inflation / (2 * m.Cell[j] * m.Cell[j])
			slope[c] = 2 * m.Cell[j] * (score.Row(j)[c] - r.Beta/2*g[c]/max(pi, 1e-300)) / inflation // 2h b/D
			point := vec.Row(exact.Point(c))
			if size := pi * math.Sqrt(point.Dot(point)+vec.Row(r.Noise).Sum()); size > kick {
				kick = size
			}
		}
		m.Kick = append(m.Kick, r.Eps[j]*r.Beta/2*peak*kick)
		m.setRates(j, slope, diffusion)
	}
	if r.Joint != nil {
		r.Joint.LogDensity(m.grid.Mass, score, x)
		m.grid.Mass.Exp(m.grid.Mass)
		m.grid.Mass.Affine(1/m.grid.Mass.Sum(), m.grid.Mass, 0)
		return m
	}
	m.grid.Mass.Fill(1)
	for axis, start := range r.Start {
		share := make(vec.Row, m.grid.Cells())
		for _, v := range start {
			m.spread(axis, v, func(k int, w float64) { share[k] += w / float64(len(start)) })
		}
		for c := range m.grid.Mass {
			m.grid.Mass[c] *= share[m.grid.Place(c, axis)]
		}
	}
	return m
}

// setRates uses exponential fitting (Scharfetter and Gummel), which keeps masses positive at any drift.
func (m *Model) setRates(axis int, slope, diffusion vec.Row) {
	fit := func(v float64) float64 {
		v = max(-500, min(500, v))
		if v == 0 {
			return 1
		}
		return v / math.Expm1(v)
	}
	up, down, stride := make(vec.Row, len(slope)), make(vec.Row, len(slope)), m.grid.Stride(axis)
	for c := range slope {
		if m.grid.Place(c, axis)+1 < m.grid.Cells() {
			v := (slope[c] + slope[c+stride]) / 2
			up[c], down[c] = diffusion[c]*fit(-v), diffusion[c+stride]*fit(v)
		}
	}
	m.up, m.down = append(m.up, up), append(m.down, down)
}

// Advance moves the law on by some of the sampler's steps, in backward Euler steps along each axis in turn.
func (m *Model) Advance(steps, substeps int) {
	dt, mass := float64(steps)/float64(substeps), m.grid.Mass
	// Thomas's algorithm. Rates across an end are 0, so all lines along an axis make one system.
	var carries, inverses []vec.Row
	for axis, up := range m.up {
		carry, inverse, down, stride := make(vec.Row, len(mass)), make(vec.Row, len(mass)), m.down[axis], m.grid.Stride(axis)
		for c := range mass {
			pivot := 1 + dt*up[c]
			if before := c - stride; before >= 0 {
				carry[c] = dt * up[before] * inverse[before]
				pivot += dt * down[before] * (1 - carry[c])
			}
			inverse[c] = 1 / pivot
		}
		carries, inverses = append(carries, carry), append(inverses, inverse)
	}
	for range substeps {
		for axis, down := range m.down {
			carry, inverse, stride := carries[axis], inverses[axis], m.grid.Stride(axis)
			for c := stride; c < len(mass); c++ {
				mass[c] += carry[c] * mass[c-stride]
			}
			last := len(mass) - stride
			mass[last:].Mul(mass[last:], inverse[last:])
			for c := last - 1; c >= 0; c-- {
				mass[c] = (mass[c] + dt*down[c]*mass[c+stride]) * inverse[c]
			}
			mass.AtLeast(mass, 1e-100) // subnormals are slow
		}
	}
}

// Quantiles returns n even quantiles of one coordinate under the present law.
func (m *Model) Quantiles(axis, n int) vec.Row { return m.grid.Quantiles(axis, n) }

// Correlation returns the largest share of D that the mean of g adds, averaged over the chains'
// moves. A run of L observations at nearly one θ multiplies that share by L, which the forecast omits.
func (m *Model) Correlation() float64 {
	weight := slices.Clone(m.pi)
	weight.Mul(weight, weight)
	weight.Mul(weight, m.grid.Mass)
	largest := 0.0
	for _, signal := range m.signal {
		largest = max(largest, weight.Dot(signal)/weight.Sum())
	}
	return largest
}
