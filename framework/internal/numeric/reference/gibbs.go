package reference

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/laplace"
	"github.com/qsim-project/qsim/internal/markov"
)

// A Target is the law ∝ exp(−βJ). Where J is undefined, it has no mass.
type Target struct {
	Cost   search.Func
	Beta   float64
	Centre []float64 // where to start looking
	Work   int       // the operations that one value of J costs
	// Progress, if it is set, is told how far a long computation has come.
	Progress func(done, total int)

	tall *problem.Problem // if J sums over a long table
}

// TargetOf returns the Gibbs law of a problem that has a cost.
func TargetOf(p *problem.Problem) Target {
	t := Target{Cost: p.Cost, Beta: p.Spec.Beta, Centre: p.Restart.Mean, Work: Work(p)}
	if p.J != nil && p.J.Rows() >= laplace.TallRows && p.Moving == nil && p.Spec.Dim <= laplace.MostDims {
		t.tall = p
	}
	return t
}

// Work estimates the operations that one value of a problem's cost takes.
func Work(p *problem.Problem) int {
	if m := p.Spec.MDP; m != nil {
		return markov.Of(markov.Dense(m.Dynamics)).Work()
	}
	return p.J.Work()
}

var errImproper = errors.New("exp(−βJ) has no finite integral, or its tails are too heavy to integrate")

// Gibbs returns the target's law: by quadrature up to three dimensions, and by chains above.
func Gibbs(t Target) (*Law, error) {
	if t.Progress == nil {
		t.Progress = func(int, int) {}
	}
	t.Progress(0, 1)
	defer t.Progress(1, 1)
	wells, law := t.nearGaussian()
	if law != nil {
		return law, nil
	} else if wells == nil {
		wells = t.wells()
	}
	if len(wells) == 0 || math.IsInf(wells[0].Value, 0) {
		return nil, errImproper
	}
	if len(t.Centre) > 3 {
		return t.metropolis(wells), nil
	}
	dim := len(t.Centre)
	budget := math.Pow(2e8/float64(t.Work), 1/float64(dim))
	cells := int(max([]float64{1024, 96, 40}[dim-1], min([]float64{1 << 15, 400, 80}[dim-1], budget)))
	g, err := t.integrate(wells, cells)
	if err != nil {
		return nil, err
	}
	law = fromLattice(g, fmt.Sprintf("quadrature on %d cells", len(g.Mass)))
	rough, err := t.integrate(wells, cells*3/5)
	if err != nil {
		return nil, err
	}
	mean, sd := rough.moments()
	for i, want := range law.SD {
		law.Approximate = law.Approximate || math.Abs(mean[i]-law.Mean[i])+math.Abs(sd[i]-want) > 0.02*want
	}
	return law, nil
}

// wells returns the distinct minima that could hold mass, lowest first.
func (t Target) wells() (wells []search.Minimum) {
	var widths [][]float64
	for _, m := range search.Minima(t.Cost, t.Centre, min(1<<16, 1<<24/t.Work)) {
		if len(wells) == 16 || len(wells) > 0 && t.Beta*(m.Value-wells[0].Value) > 40 {
			break
		}
		known := false
		for k, well := range wells {
			known = known || len(m.X) > 3 && !t.parted(m, well)
			near := true
			for i, v := range m.X {
				near = near && math.Abs(v-well.X[i]) < widths[k][i%len(widths[k])]
			}
			known = known || near
		}
		if !known {
			var width []float64
			for i := range min(len(m.X), 16) {
				width = append(width, t.width(m, unit(len(m.X), i)))
			}
			wells, widths = append(wells, m), append(widths, width)
		}
	}
	return wells
}

// parted reports whether J rises between two minima. If not, they are two ends of one slow descent.
func (t Target) parted(a, b search.Minimum) bool {
	return !(t.Beta*search.Barrier(t.Cost, a, b, 16) < 0.01)
}

func unit(dim, i int) []float64 {
	u := make([]float64, dim)
	u[i] = 1
	return u
}

// width returns the distance from a minimum, on its wider side, at which βJ has risen by ½.
func (t Target) width(m search.Minimum, direction []float64) (width float64) {
	r := vec.Row(floats.LogSpan(make([]float64, 128), 1e-12, search.Far))
	for range 2 {
		k := slices.IndexFunc(search.Along(t.Cost, m.X, direction, r), func(v float64) bool { return !(t.Beta*(v-m.Value) < 0.5) })
		width = max(width, math.Abs(r[(k+len(r))%len(r)]))
		r.Affine(-1, r, 0)
	}
	return width
}

// A ruler spaces cells along one axis: closely at each well, and ever wider away from them.
type ruler struct {
	centres, widths []float64
	margins         [2]float64 // beyond the outermost wells
}

func (r ruler) edges(cells int) []float64 {
	reading := func(y float64) (sum float64) {
		for k, c := range r.centres {
			sum += math.Asinh((y - c) / (2 * r.widths[k]))
		}
		return sum
	}
	lo, hi := slices.Min(r.centres)-r.margins[0], slices.Max(r.centres)+r.margins[1]
	// Readings are inverted on a table that is dense round every well.
	table := []float64{lo, hi}
	for k, c := range r.centres {
		for _, u := range floats.Span(make([]float64, 4096), math.Asinh((lo-c)/(2*r.widths[k])), math.Asinh((hi-c)/(2*r.widths[k])))[1:4095] {
			table = append(table, c+2*r.widths[k]*math.Sinh(u))
		}
	}
	slices.Sort(table)
	edges, k := floats.Span(make([]float64, cells+1), reading(lo), reading(hi)), 0
	below, above := edges[0], reading(table[1])
	for j, want := range edges {
		for ; k+2 < len(table) && above < want; k++ {
			below, above = above, reading(table[k+2])
		}
		edges[j] = table[k] + (want-below)/max(above-below, 1e-300)*(table[k+1]-table[k])
	}
	return edges
}

// integrate grows a grid along the deepest well's axes until its outer cells hold no mass.
func (t Target) integrate(wells []search.Minimum, cells int) (*Lattice, error) {
	dim := len(t.Centre)
	g := NewLattice(make([][2]float64, dim), cells)
	if dim > 1 {
		g.axes = search.Axes(t.Cost, wells[0].X)
	}
	rulers := make([]ruler, dim)
	for axis := range rulers {
		r, direction := &rulers[axis], vec.Row(unit(dim, axis))
		if g.axes != nil {
			direction = g.axes[axis]
		}
		for _, m := range wells {
			r.centres, r.widths = append(r.centres, direction.Dot(m.X)), append(r.widths, t.width(m, direction))
		}
		r.margins = [2]float64{8 * slices.Max(r.widths), 8 * slices.Max(r.widths)}
	}
	for grown := true; grown; {
		for axis, r := range rulers {
			g.Edges[axis] = r.edges(cells)
		}
		t.Cost.Value(g.Mass, g.Centres())
		g.Mass.Affine(-t.Beta, g.Mass, 0)
		for axis, edges := range g.Edges {
			sizes := make(vec.Row, cells)
			sizes.Sub(edges[1:], edges)
			sizes.Log(sizes)
			for cell := range g.Mass {
				g.Mass[cell] += sizes[g.Place(cell, axis)]
			}
		}
		grown = false
		if !g.normalise() {
			return nil, errImproper
		}
		for axis := range rulers {
			mass, rim := g.marginal(axis), cells/30+1
			for side, outer := range []vec.Row{mass[:rim], mass[cells-rim:]} {
				if margin := &rulers[axis].margins[side]; outer.Sum() > 1e-9 {
					*margin, grown = *margin*3, true
					if *margin > search.Far*1e3 {
						return nil, errImproper
					}
				}
			}
		}
	}
	return g, nil
}
