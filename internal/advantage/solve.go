package advantage

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Solve returns the least-squares cost.
func (e *Equations) Solve(d *problem.Dynamics) *Estimate {
	dim, actions := d.Dim(), len(d.Actions)
	fit, out := e.fit(dim+1), newEstimate(d, e.Clusters)
	out.Clusters = fit.clusters
	// Each entry of the estimate is a weighted sum of the unknowns.
	weights := vec.NewBlock(len(out.Value), dim+1)
	weights.Row(weights.Dim - 1)[dim] = 1
	for i, at := range coordinates(d) {
		weights.Row(at.state*actions + at.action)[i] = 1
		weights.Row(at.state*actions + at.first)[i] = -1
	}
	for k := range weights.Dim {
		w := weights.Row(k)
		out.Value[k] = w.Dot(fit.solution)
		out.Open[k] = out.Open[k] || slices.ContainsFunc(fit.unseen, func(v vec.Row) bool { return math.Abs(v.Dot(w)) > 1e-4 })
		for c, influence := range fit.influence {
			out.Pulls.Row(k)[c] = influence.Dot(w)
		}
	}
	return out
}

type fit struct {
	solution  vec.Row
	influence []vec.Row // each cluster's share of the solution's error
	unseen    []vec.Row // the directions that the data leave open
	clusters  int       // that have observations
}

func (e *Equations) fit(p int) fit {
	scale, scaled := make(vec.Row, p), mat.NewSymDense(p, nil)
	for k := range p {
		scale[k] = 1 / math.Sqrt(e.at(k, k).Sum())
		if !(scale[k] < 1e100) {
			scale[k] = 1
		}
		for l := range k + 1 {
			scaled.SetSym(k, l, e.at(k, l).Sum()*scale[k]*scale[l])
		}
	}
	values, vectors := linalg.Eigen(scaled)
	if math.IsNaN(values[0]) {
		return fit{solution: slices.Repeat(vec.Row{math.NaN()}, p)}
	}
	var f fit
	var seen []vec.Row // the pseudo-inverse is the sum of their outer products
	for j, value := range values {
		v := vec.Row(mat.Col(nil, j, vectors))
		v.Mul(v, scale)
		if value > 1e-10 {
			v.Affine(1/math.Sqrt(value), v, 0)
			seen = append(seen, v)
		} else {
			v.Affine(1/math.Sqrt(v.Dot(v)), v, 0)
			f.unseen = append(f.unseen, v)
		}
	}
	solve := func(b vec.Row) vec.Row {
		x := make(vec.Row, p)
		for _, v := range seen {
			x.AddScaled(x, v.Dot(b), v)
		}
		return x
	}
	b, scores := make(vec.Row, p), vec.NewBlock(p, e.Clusters)
	for k := range p {
		b[k] = e.at(p, k).Sum()
	}
	f.solution = solve(b)
	for k := range p {
		score := scores.Row(k)
		copy(score, e.at(p, k))
		for l, x := range f.solution {
			score.AddScaled(score, -x, e.at(max(k, l), min(k, l)))
		}
	}
	for c := range e.Clusters {
		f.influence = append(f.influence, solve(scores.Point(c)))
		if e.at(p-1, p-1)[c]+e.at(0, 0)[c] > 0 {
			f.clusters++
		}
	}
	return f
}
