package field

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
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
func chooseQuadratic(d infer.Data) candidate {
	noise := infer.EstimateNoise(d, vec.NewBlock(d.Grad.Dim, d.Len()), false)
	q := fitQuadratic(d, noise)
	for range 2 {
		noise = infer.EstimateNoise(d, q.gradients(d.Theta), true)
		q = fitQuadratic(d, noise)
	}
	return candidate{model: q, data: d, noise: noise, undetermined: q.undetermined(beyondChance(d))}
}

func fitQuadratic(d infer.Data, noise infer.Noise) *quadratic {
	ones := noise.Weighted(infer.Ones(d.Len()))
	mean := func(x vec.Block) vec.Row {
		sums := vec.Row(linalg.Products(noise.Weighted(x), ones).RawMatrix().Data)
		sums.Affine(1/infer.Squares(ones).Sum(), sums, 0)
		return sums
	}
	q := &quadratic{centre: mean(d.Theta), slope: mean(d.Grad)}
	z := noise.Weighted(linalg.Shifted(d.Theta, q.centre))
	var vectors *mat.Dense
	q.spreads, vectors = linalg.Eigen(infer.Product(noise.Colour.T(), linalg.Products(z, z), noise.Colour))
	for k, s := range q.spreads { // a direction along which these rows do not move gets no curvature
		q.spreads[k] = max(s, 1e-15*slices.Max(q.spreads), 1e-300)
	}
	q.whiten, q.colour = infer.Product(vectors.T(), noise.Whiten), infer.Product(noise.Colour, vectors)
	q.inner, q.hessian = q.solve(linalg.Products(noise.Weighted(linalg.Shifted(d.Grad, q.slope)), z))
	return q
}

// solve returns H for the sums of g θᵀ, in the white coordinates and in the learner's.
func (q *quadratic) solve(sums *mat.Dense) (inner, hessian *mat.Dense) {
	c := infer.Product(q.whiten, sums, q.colour)
	inner = mat.DenseCopyOf(c)
	inner.Apply(func(i, k int, v float64) float64 { return (v + c.At(k, i)) / (q.spreads[i] + q.spreads[k]) }, c)
	return inner, infer.Product(q.colour, inner, q.colour.T())
}

func (q *quadratic) gradients(theta vec.Block) vec.Block {
	g := linalg.Multiply(q.hessian, linalg.Shifted(theta, q.centre))
	for i, slope := range q.slope {
		g.Row(i).Affine(1, g.Row(i), slope)
	}
	return g
}

func (*quadratic) refit(d infer.Data, noise infer.Noise) model { return fitQuadratic(d, noise) }

// beyondChance returns how many standard errors a curvature needs, to be more than an accident of the paths.
//
// A random walk seems to be held in along the directions in which it happens to stay put. In N
// dimensions that looks like up to 2N standard errors. It fades with the number of independent runs.
func beyondChance(d infer.Data) float64 {
	return infer.Clearly + 2*float64(d.Theta.Dim)/math.Sqrt(float64(d.Runs()))
}

// undetermined returns the directions along which the curvature is within some standard errors of 0.
func (q *quadratic) undetermined(errors float64) (directions []vec.Row) {
	// The standard error of Hᵢᵢ is 1/√sᵢ. So in these units, each eigenvalue counts standard errors.
	unit := func(i int) float64 { return math.Pow(q.spreads[i], 0.25) }
	scaled := mat.DenseCopyOf(q.inner)
	scaled.Apply(func(i, k int, v float64) float64 { return v * unit(i) * unit(k) }, scaled)
	values, vectors := linalg.Eigen(scaled)
	vectors.Apply(func(i, _ int, v float64) float64 { return v * unit(i) }, vectors)
	inTheta := infer.Product(q.whiten.T(), vectors)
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
	values, vectors := linalg.Eigen(q.hessian)
	largest := max(-values[0], values[len(values)-1])
	middle, metric := slices.Clone(q.centre), mat.DenseCopyOf(vectors.T())
	for k, value := range values {
		axis := vec.Row(metric.RawRowView(k))
		if value > 1e-6*largest { // along any other axis, the centre of the points stands in
			middle.AddScaled(middle, -axis.Dot(q.slope)/value, axis)
		}
		axis.Affine(math.Sqrt(max(math.Abs(value), 1e-6*largest)), axis, 0)
	}
	region := plugin.Region{Points: [][]float64{middle}, Metric: linalg.RowsOf(metric)}
	return region, infer.Squares(linalg.Multiply(metric, linalg.Shifted(theta, middle)))
}

func (q *quadratic) cost(d infer.Data, noise infer.Noise) *plugin.FittedCost {
	dim := len(q.centre)
	cost := &plugin.FittedCost{
		Formula:   "let z = x - centre; dot(slope, z) + dot(z, dot(H, z)) / 2",
		Constants: map[string]dsl.Value{"centre": {Shape: []int{dim}, Data: q.centre}},
		Params: []plugin.Param{
			{Name: "slope", Value: dsl.Value{Shape: []int{dim}, Data: q.slope}, Internal: true},
			{Name: "H", Value: dsl.Value{Shape: []int{dim, dim}, Data: q.hessian.RawMatrix().Data}, Internal: true},
		},
	}
	_, sd := infer.Moments(d.Theta)
	cost.Text = q.text(sd)
	// Each group of rows pulls the fit its own way, as in infer.Solution.Errors.
	z, ones := noise.Weighted(linalg.Shifted(d.Theta, q.centre)), noise.Weighted(infer.Ones(d.Len()))
	residuals, total := noise.Weighted(linalg.Difference(d.Grad, q.gradients(d.Theta))), infer.Squares(ones).Sum()
	groups, stretch := make([][]int, min(infer.Ways, d.Len())), d.Together()
	for j := range d.Len() {
		way := j / stretch % infer.Ways
		groups[way] = append(groups[way], j)
	}
	for _, rows := range groups {
		r := residuals.Pick(rows)
		pull := vec.Row(linalg.Products(r, ones.Pick(rows)).RawMatrix().Data)
		pull.Affine(1/total, pull, 0)
		_, change := q.solve(linalg.Products(r, z.Pick(rows)))
		cost.Factor = append(cost.Factor, append(pull, change.RawMatrix().Data...))
	}
	n := float64(d.Len())
	infer.Widen(cost, math.Sqrt(n/max(1, n-float64(dim+3)/2)))
	cost.Factor = infer.Compress(cost.Factor)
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
		switch in := infer.Where(dim, func(i int) bool { return powers[i] > 0 }); {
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
