package field

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

const (
	// polynomialDims is the most coordinates in which a polynomial is tried.
	polynomialDims = 24
	// It is chosen from about this many monomials, of up to this degree.
	mostMonomials = 500
	highestDegree = 6
)

// A polynomial is a sum of the few monomials that the data call for.
type polynomial struct {
	terms    monomials
	solution *infer.Solution
	score    float64
	complete bool // it has every candidate of its degree
	// omitted are the candidates that were left out, but not beyond doubt, and doubts
	// are the mean squares of their weights, in standard errors.
	omitted monomials
	doubts  []float64
}

func (p *polynomial) degree() int { return degreeOf(p.terms.powers[p.terms.Size()-1]) }

func (p *polynomial) solved() *infer.Solution { return p.solution }

func (p *polynomial) name() string {
	if p.degree() <= 2 {
		return "quadratic"
	}
	return "polynomial"
}

func (p *polynomial) freedom() float64 { return p.solution.Freedom() }

func (p *polynomial) gradients(theta vec.Block) vec.Block {
	return infer.Predict(p.terms, p.solution.Weights, infer.Data{Theta: theta})
}

func (p *polynomial) refit(d infer.Data, noise infer.Noise) model {
	return &polynomial{terms: p.terms, solution: infer.NewEquations(p.terms, d, noise).Solve(nil)}
}

// candidates lists all monomials up to the highest degree that is affordable, and beyond that the powers of single coordinates.
// It takes no more than a quarter as many as there are numbers to fit.
func candidates(dim, numbers int) [][]int {
	degree := 2
	for degree < highestDegree && combin.Binomial(dim+degree+1, dim)-1 <= min(mostMonomials, numbers/4) {
		degree++
	}
	all := allPowers(dim, degree)
	for power := degree + 1; power <= highestDegree && len(all)+dim <= numbers/4; power++ {
		for i := range dim {
			single := make([]int, dim)
			single[i] = power
			all = append(all, single)
		}
	}
	return all
}

// fitPolynomial chooses a polynomial.
func fitPolynomial(d infer.Data, noise infer.Noise) *polynomial {
	mean, sd := infer.Moments(d.Theta)
	centre := plainCentre(mean, sd)
	scale := make(vec.Row, len(sd))
	for i := range scale {
		scale[i] = max(math.Hypot(sd[i], mean[i]-centre[i]), 1e-100)
	}
	all := monomials{frame{centre, scale}, candidates(d.Theta.Dim, d.Len()*d.Theta.Dim)}
	e := infer.NewEquations(all, d, noise)
	// The Bayesian information criterion charges ln n for a term. Picking it from among many costs more.
	price := math.Log(e.Count) + math.Log(float64(all.Size()))
	chosen, gains := stepwise(e, price)
	for i, c := range centre { // the cost has no reason to be level at a centre that was only rounded for the eye
		if c != 0 && !slices.Contains(chosen, i) {
			chosen = append(chosen, i)
		}
	}
	slices.Sort(chosen)
	p := &polynomial{terms: all.among(chosen), solution: e.Among(chosen).Solve(nil)}
	p.score = e.Count*math.Log(p.solution.Misses) + price*float64(len(chosen))

	// Many small terms may each be too weak to be chosen, and yet matter together.
	upTo := infer.Where(all.Size(), func(f int) bool { return degreeOf(all.powers[f]) <= p.degree() })
	whole, extra := e.Among(upTo).Solve(nil), float64(len(upTo)-len(chosen))
	if extra == 0 || e.Count*math.Log(p.solution.Misses/whole.Misses) > (distuv.ChiSquared{K: extra}).Quantile(0.998) {
		p.terms, p.solution, p.complete = all.among(upTo), whole, true
		p.score = e.Count*math.Log(whole.Misses) + math.Log(e.Count)*float64(len(upTo))
		return p
	}
	var doubtful []int
	for f, gain := range gains {
		chance := 1 / (1 + math.Exp((price-gain)/2))
		if degreeOf(all.powers[f]) == 1 { // without it, a minimum's place or depth would seem exact
			chance = max(chance, 0.5)
		}
		if chance > 0.02 && !slices.Contains(chosen, f) {
			doubtful, p.doubts = append(doubtful, f), append(p.doubts, chance*(1+gain))
		}
	}
	p.omitted = all.among(doubtful)
	return p
}

func (p *polynomial) cost(d infer.Data, noise infer.Noise) *plugin.FittedCost {
	residuals := linalg.Difference(d.Grad, p.gradients(d.Theta))
	kept := p.terms.Size()
	all := monomials{p.terms.frame, slices.Concat(p.terms.powers, p.omitted.powers)}
	cost := &plugin.FittedCost{Text: p.terms.text(p.solution.Weights)}
	for _, row := range p.solution.Errors(p.terms, d, residuals, noise) {
		cost.Factor = append(cost.Factor, append(slices.Clone(row), make([]float64, p.omitted.Size())...))
	}
	// An omitted term has the weight 0, but an error: it might belong, and the other weights would then make room for it.
	e := infer.NewEquations(all, d, noise)
	for k, doubt := range p.doubts {
		f := kept + k
		overlap := vec.Row(mat.Col(nil, f, e.Gram))[:kept]
		row := append(p.solution.Divide(overlap), make(vec.Row, p.omitted.Size())...)
		own := e.Gram.At(f, f) - overlap.Dot(row)
		row[f] = -1
		if own > 1e-10*e.Gram.At(f, f) {
			row.Affine(math.Sqrt(doubt*infer.Squares(noise.Standard(residuals)).Sum()/e.Count/own), row, 0)
			cost.Factor = append(cost.Factor, row)
		}
	}
	weights := append(slices.Clone(p.solution.Weights), make([]float64, p.omitted.Size())...)
	all.addTo(cost, weights, func(f int) bool { return f >= kept || kept > 30 })
	return cost
}
