package field

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// A quadratic is the cost whose gradient is
//
//	g = slope + H (θ − centre),  with H symmetric.
//
// Its least squares has a closed form in any dimension. There are coordinates in which the noise is
// white and the points' sums of squares s are uncorrelated. In those, with C the sums of g θᵀ,
//
//	Hᵢₖ = (Cᵢₖ + Cₖᵢ) / (sᵢ + sₖ).
type quadratic struct {
	centre, slope vec.Row
	hessian       *mat.Dense

	// In those coordinates a point is colourᵀ (θ − centre), and a gradient is whiten g.
	whiten, colour *mat.Dense
	spreads        []float64  // s
	inner          *mat.Dense // H
}

func (*quadratic) name() string { return "quadratic" }

func (q *quadratic) freedom() float64 { return float64(len(q.slope)*(len(q.slope)+3)) / 2 }

// chooseQuadratic fits a quadratic together with its noise.
func chooseQuadratic(d regress.Data) candidate {
	noise := regress.EstimateNoise(d.Grad, vec.NewBlock(d.Grad.Dim, d.Len()), false)
	q := fitQuadratic(d, noise)
	for range 2 {
		noise = regress.EstimateNoise(d.Grad, q.gradients(d.Theta), true)
		q = fitQuadratic(d, noise)
	}
	return candidate{model: q, data: d, noise: noise, undetermined: q.undetermined(beyondChance(d))}
}

func weightedMean(x vec.Block, weight vec.Row) (mean vec.Row) {
	for i := range x.Dim {
		mean = append(mean, x.Row(i).Dot(weight)/weight.Sum())
	}
	return mean
}

func fitQuadratic(d regress.Data, noise regress.Noise) *quadratic {
	q := &quadratic{centre: weightedMean(d.Theta, noise.Weight), slope: weightedMean(d.Grad, noise.Weight)}
	z := regress.Shifted(d.Theta, q.centre)
	weighted := regress.Scaled(z, noise.Weight)
	var vectors *mat.Dense
	q.spreads, vectors = regress.Eigen(product(noise.Colour.T(), regress.Products(z, weighted), noise.Colour))
	for k, s := range q.spreads { // a direction along which these rows do not move gets no curvature
		q.spreads[k] = max(s, 1e-15*slices.Max(q.spreads), 1e-300)
	}
	q.whiten, q.colour = product(vectors.T(), noise.Whiten), product(noise.Colour, vectors)
	q.inner, q.hessian = q.solve(regress.Products(regress.Shifted(d.Grad, q.slope), weighted))
	return q
}

func product(factors ...mat.Matrix) *mat.Dense {
	var out mat.Dense
	out.Product(factors...)
	return &out
}

// solve returns H for the sums of g θᵀ, in the white coordinates and in the learner's.
func (q *quadratic) solve(sums *mat.Dense) (inner, hessian *mat.Dense) {
	c := product(q.whiten, sums, q.colour)
	inner = mat.DenseCopyOf(c)
	inner.Apply(func(i, k int, v float64) float64 { return (v + c.At(k, i)) / (q.spreads[i] + q.spreads[k]) }, c)
	return inner, product(q.colour, inner, q.colour.T())
}

func (q *quadratic) gradients(theta vec.Block) vec.Block {
	g := regress.Multiply(q.hessian, regress.Shifted(theta, q.centre))
	for i, slope := range q.slope {
		g.Row(i).Affine(1, g.Row(i), slope)
	}
	return g
}

func (*quadratic) refit(d regress.Data, noise regress.Noise) model { return fitQuadratic(d, noise) }

// A figure is clearly not 0 at this many standard errors.
const clearly = 3.5

// beyondChance returns how many standard errors a curvature needs, to be more than an accident of the paths.
//
// A random walk seems to be held in along the directions in which it happens to stay put. In N
// dimensions that looks like up to 2N standard errors. It fades with the number of independent runs.
func beyondChance(d regress.Data) float64 {
	return clearly + 2*float64(d.Theta.Dim)/math.Sqrt(float64(d.Runs()))
}

// undetermined returns the directions along which the curvature is within some standard errors of 0.
func (q *quadratic) undetermined(errors float64) (directions []vec.Row) {
	// The standard error of Hᵢᵢ is 1/√sᵢ. So in these units, each eigenvalue counts standard errors.
	unit := func(i int) float64 { return math.Pow(q.spreads[i], 0.25) }
	scaled := mat.DenseCopyOf(q.inner)
	scaled.Apply(func(i, k int, v float64) float64 { return v * unit(i) * unit(k) }, scaled)
	values, vectors := regress.Eigen(scaled)
	vectors.Apply(func(i, _ int, v float64) float64 { return v * unit(i) }, vectors)
	inTheta := product(q.whiten.T(), vectors)
	for k, value := range values {
		if math.Abs(value) < errors {
			directions = append(directions, mat.Col(nil, k, inTheta))
		}
	}
	return directions
}

// levelSets returns a region around the point where the gradient is 0, shaped like the cost's
// contours and with no radius yet. It also returns each point's squared distance in that region's metric.
func (q *quadratic) levelSets(theta vec.Block) (plugin.Region, vec.Row) {
	values, vectors := regress.Eigen(q.hessian)
	largest := max(-values[0], values[len(values)-1])
	middle, metric := slices.Clone(q.centre), mat.DenseCopyOf(vectors.T())
	for k, value := range values {
		axis := vec.Row(metric.RawRowView(k))
		if value > 1e-6*largest { // along any other axis, the centre of the points stands in
			middle.AddScaled(middle, -axis.Dot(q.slope)/value, axis)
		}
		axis.Affine(math.Sqrt(max(math.Abs(value), 1e-6*largest)), axis, 0)
	}
	region := plugin.Region{Points: [][]float64{middle}, Metric: regress.RowsOf(metric)}
	return region, regress.Squares(regress.Multiply(metric, regress.Shifted(theta, middle)))
}

func (q *quadratic) cost(d regress.Data, noise regress.Noise) *plugin.FittedCost {
	dim := len(q.centre)
	cost := &plugin.FittedCost{
		Formula:   "let z = x - centre; dot(slope, z) + dot(z, dot(H, z)) / 2",
		Constants: map[string]dsl.Value{"centre": {Shape: []int{dim}, Data: q.centre}},
		Params: []plugin.Param{
			{Name: "slope", Value: dsl.Value{Shape: []int{dim}, Data: q.slope}, Internal: true},
			{Name: "H", Value: dsl.Value{Shape: []int{dim, dim}, Data: q.hessian.RawMatrix().Data}, Internal: true},
		},
	}
	_, sd := regress.Moments(d.Theta)
	cost.Text = q.text(sd)
	// Each group of rows pulls the fit its own way, as in regress.Solution.Errors.
	z := regress.Shifted(d.Theta, q.centre)
	residuals := regress.Scaled(regress.Difference(d.Grad, q.gradients(d.Theta)), noise.Weight)
	groups, stretch := make([][]int, min(regress.Ways, d.Len())), d.Together()
	for j := range d.Len() {
		way := j / stretch % regress.Ways
		groups[way] = append(groups[way], j)
	}
	for _, rows := range groups {
		r := residuals.Pick(rows)
		pull := make([]float64, dim)
		for i := range pull {
			pull[i] = r.Row(i).Sum() / noise.Weight.Sum()
		}
		_, change := q.solve(regress.Products(r, z.Pick(rows)))
		cost.Factor = append(cost.Factor, append(pull, change.RawMatrix().Data...))
	}
	n := float64(d.Len())
	regress.Widen(cost, math.Sqrt(n/max(1, n-float64(dim+3)/2)))
	cost.Factor = regress.Compress(cost.Factor)
	return cost
}

// text writes the quadratic as a polynomial, or gives "" if that would be long.
func (q *quadratic) text(sd vec.Row) string {
	dim := len(q.centre)
	if dim > 4 {
		return ""
	}
	terms := monomials{frame{centre: plainCentre(q.centre, sd), scale: slices.Repeat(vec.Row{1}, dim)}, allPowers(dim, 2)}
	slope := q.gradients(vec.BlockOf(dim, 1, terms.centre)).Point(0)
	var weights []float64
	for _, powers := range terms.powers {
		switch in := regress.Where(dim, func(i int) bool { return powers[i] > 0 }); {
		case len(in) == 2:
			weights = append(weights, q.hessian.At(in[0], in[1]))
		case powers[in[0]] == 2:
			weights = append(weights, q.hessian.At(in[0], in[0])/2)
		default:
			weights = append(weights, slope[in[0]])
		}
	}
	return terms.text(weights)
}
