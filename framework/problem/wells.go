package problem

import (
	"cmp"
	"math"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// WithoutDrift returns a killed Brownian motion that has the same λ₀. Its rate may be negative:
//
//	V = κ + (|∇A|² + ∆A)/2.
func (d *Diffusion) WithoutDrift(dim int) (*Diffusion, error) {
	scope := dsl.Scope{Var: "x", Dim: dim}
	zero, _ := dsl.Compile("0", scope)
	scope.Funcs = map[string]*dsl.Func{"A": d.A, "kappa": cmp.Or(d.Rate, zero)}
	rate, err := dsl.Compile("kappa + (dot(grad(A), grad(A)) + laplacian(A)) / 2", scope)
	return &Diffusion{A: zero, Rate: rate, Walls: d.Walls}, err
}

// Wells searches round a centre for up to so many minima of the rate, and returns them lowest first. It leaves out
// those in the wells of some known points, and those that it cannot reach. The scale is a rate that is not negligible.
func (d *Diffusion) Wells(centre []float64, known [][]float64, scale float64, most int) (wells [][]float64) {
	p := potential{d, d.Rate.Gradient(), scale / 10}
	seen := search.Descend(p, linalg.Points(len(centre), known...), 400, nil)
	seen = slices.DeleteFunc(seen, func(m search.Minimum) bool { return m.X == nil })
	for _, m := range p.minimaRound(search.Descend(p, linalg.Points(len(centre), centre), 400, nil)[0].X) {
		if len(wells) < most && p.isNew(m, seen) {
			seen, wells = append(seen, m), append(wells, p.drawnBack(m.X, known[0]))
		}
	}
	return wells
}

// A potential is a rate with a logarithmic barrier at each wall, so that a descent slides along it.
type potential struct {
	*Diffusion
	gradient *dsl.Func
	barrier  float64
}

func (p potential) margins(x vec.Block) vec.Block {
	if p.Walls == nil {
		return vec.Block{}
	}
	margins := vec.NewBlock(p.Walls.Outputs(), x.Len)
	p.Walls.Eval(margins, x)
	return margins
}

func (p potential) Value(dst vec.Row, x vec.Block) {
	p.Rate.Eval(vec.BlockOf(1, x.Len, dst), x)
	margins := p.margins(x)
	for wall := range margins.Dim {
		for j, margin := range margins.Row(wall) {
			if dst[j] -= p.barrier * math.Log(margin); !(margin > 0) {
				dst[j] = math.Inf(1)
			}
		}
	}
}

func (p potential) Gradient(dst, x vec.Block) {
	p.gradient.Eval(dst, x)
	margins := p.margins(x)
	if margins.Dim == 0 {
		return
	}
	normals := vec.NewBlock(margins.Dim*x.Dim, x.Len)
	p.Walls.Gradient().Eval(normals, x)
	for row := range normals.Dim {
		normal, sum := normals.Row(row), dst.Row(row%x.Dim)
		normal.Div(normal, margins.Row(row/x.Dim))
		sum.AddScaled(sum, -p.barrier, normal)
	}
}

// minimaRound descends from random points round a centre, and from points along each axis through it. The lowest come first.
func (p potential) minimaRound(centre []float64) []search.Minimum {
	if centre == nil { // the rate is not finite there
		return nil
	}
	var starts [][]float64
	for i := range min(len(centre), 16) {
		for reach := 0.1; reach < 200; reach *= 1.6 {
			for _, side := range []float64{-1, 1} {
				x := slices.Clone(centre)
				x[i] += side * reach
				starts = append(starts, x)
			}
		}
	}
	found := search.Minima(p, centre, min(1<<15, 1<<26/p.Rate.Work()))
	found = append(found, search.Descend(p, linalg.Points(len(centre), starts...), 200, nil)...)
	found = slices.DeleteFunc(found, func(m search.Minimum) bool { return math.IsInf(m.Value, 0) })
	slices.SortStableFunc(found, func(a, b search.Minimum) int { return cmp.Compare(a.Value, b.Value) })
	return found
}

// drawnBack gives a point each coordinate of another to which the rate is indifferent. A descent runs far off along those.
func (p potential) drawnBack(x, towards []float64) []float64 {
	level := p.Rate.At(x)[0]
	for i := range x {
		nearer, flat := slices.Clone(x), true
		for _, share := range []float64{0.5, 1} {
			nearer[i] = x[i] + share*(towards[i]-x[i])
			flat = flat && math.Abs(p.Rate.At(nearer)[0]-level) <= p.barrier/10
		}
		if flat && (p.Walls == nil || p.roomy(x, nearer)) {
			x = nearer
		}
	}
	return x
}

// roomy reports whether the straight way between two points stays in the domain, and passes through no neck of it.
func (p potential) roomy(from, to []float64) bool {
	values := make(vec.Row, 2)
	p.Value(values, linalg.Points(len(from), from, to))
	return search.Barrier(p, search.Minimum{X: from, Value: values[0]}, search.Minimum{X: to, Value: values[1]}, 256) <= p.barrier/10
}

// isNew reports whether high ground parts a minimum from each that is known, and a straight way within the domain leads to it from one.
func (p potential) isNew(m search.Minimum, known []search.Minimum) (reached bool) {
	for _, other := range known {
		height := search.Barrier(p, m, other, 256)
		if height <= p.barrier/10+1e-9*math.Abs(m.Value) {
			return false
		}
		reached = reached || height < math.Inf(1)
	}
	return reached
}
