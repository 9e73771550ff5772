package advantage

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Solve returns the least-squares cost, with standard errors clustered by run.
func (e *Equations) Solve(d *problem.Dynamics) *plugin.FittedMDP {
	dim, free := d.Dim(), len(d.Actions)-1
	fit := e.fit(dim + 1)
	out := &plugin.FittedMDP{Clusters: len(fit.influence)}
	for s := range d.States {
		values, errors := make([]result.Number, free+1), make([]result.Number, free+1)
		for a := range values {
			weights := make(vec.Row, dim+1)
			if a == 0 {
				weights[s*free : (s+1)*free].Fill(-1)
			} else {
				weights[s*free+a-1] = 1
			}
			values[a], errors[a] = fit.estimate(weights)
		}
		out.Advantages, out.AdvantagesSE = append(out.Advantages, values), append(out.AdvantagesSE, errors)
	}
	out.WeightDecay, out.WeightDecaySE = fit.estimate(append(make(vec.Row, dim), 1))
	return out
}

type fit struct {
	solution  vec.Row
	influence []vec.Row // each cluster's share of the solution's error
	unseen    []vec.Row // the directions that the data leave open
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
	var eigen mat.EigenSym
	var vectors mat.Dense
	if !eigen.Factorize(scaled, true) {
		return fit{solution: slices.Repeat(vec.Row{math.NaN()}, p)}
	}
	eigen.VectorsTo(&vectors)
	var f fit
	var seen []vec.Row // the pseudo-inverse is the sum of their outer products
	for j, value := range eigen.Values(nil) {
		v := vec.Row(mat.Col(nil, j, &vectors))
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
		if e.at(p-1, p-1)[c]+e.at(0, 0)[c] > 0 { // the cluster has observations
			f.influence = append(f.influence, solve(scores.Point(c)))
		}
	}
	return f
}

// estimate returns a weighted sum of the unknowns and its standard error.
func (f fit) estimate(weights vec.Row) (value, se result.Number) {
	if slices.ContainsFunc(f.unseen, func(v vec.Row) bool { return math.Abs(v.Dot(weights)) > 1e-4 }) {
		return result.Number(math.NaN()), result.Number(math.NaN())
	}
	variance, n := 0.0, float64(len(f.influence))
	for _, v := range f.influence {
		variance += v.Dot(weights) * v.Dot(weights)
	}
	return result.Number(weights.Dot(f.solution)), result.Number(math.Sqrt(variance * n / (n - 1)))
}
