package infer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// MostDims is the most coordinates in which the gradients are fitted with no formula.
const MostDims = 64

// A Free fit takes each coordinate of the gradients for any smooth function of θ:
//
//	g = affine in z + a polynomial in u,   z = M(θ − centre)/scale,   u = z/√(1 + |z|²)
//
// Near the centre that is a Taylor series. Beyond the scale, u levels off, as the gradients of most losses do.
// The polynomial's weights have a Gaussian prior, so whatever the data leave open of it shows in the errors.
// Nothing ties the coordinates together, so it fits steps that circle too.
type Free struct {
	Frame
	// Score is −2 ln of the marginal likelihood, were the rows independent. Dependence says how far they are not.
	Score, Dependence float64

	model    *Model
	weights  *mat.Dense // a row for each feature, in units of the noise
	solution *Solution
	variance *mat.Dense // of the residuals, allowing for their dependence
}

// A Frame says where a free fit is centred, and how it measures distances.
type Frame struct {
	Centre vec.Row
	Metric *mat.Dense
	Scale  float64
}

// NewFrame returns a frame around some rows' mean, in which each coordinate has the same spread.
func NewFrame(d Data) Frame {
	mean, sd := Moments(d.Theta)
	f := Frame{Centre: mean, Metric: mat.NewDense(len(sd), len(sd), nil), Scale: 2 * math.Sqrt(float64(len(sd)))}
	for i, size := range sd {
		f.Metric.Set(i, i, 1/max(size, 1e-100))
	}
	return f
}

// Distances returns how far each point lies from the centre.
func (f Frame) Distances(theta vec.Block) vec.Row {
	distances := Squares(linalg.Multiply(f.Metric, linalg.Shifted(theta, f.Centre)))
	distances.Sqrt(distances)
	return distances
}

// The polynomial has the highest degree at which it has no more than so many monomials.
const (
	mostMonomials = 170
	highestDegree = 6
)

// features returns 1, z, and then the functions of u.
func (f Frame) features(theta vec.Block) vec.Block {
	n, dim := theta.Len, theta.Dim
	var metric mat.Dense
	metric.Scale(1/f.Scale, f.Metric)
	z := linalg.Multiply(&metric, linalg.Shifted(theta, f.Centre))
	level := Squares(z)
	level.Affine(1, level, 1)
	level.Sqrt(level)
	level.Div(Ones(n).Row(0), level)
	u := linalg.Scaled(z, level)

	// Each monomial is weighted by the root of its multinomial coefficient, so that the prior favours no direction.
	type monomial struct {
		values        vec.Row
		last, repeats int // its highest coordinate, and the power of that
	}
	var last, all []monomial
	for i := range dim {
		last = append(last, monomial{u.Row(i), i, 1})
	}
	for degree := 2; degree <= highestDegree && 1+dim+len(all)+len(last)*(dim+degree-1)/degree <= mostMonomials; degree++ {
		first := len(all)
		for _, m := range last {
			for i := m.last; i < dim; i++ {
				raised := monomial{make(vec.Row, n), i, 1}
				if i == m.last {
					raised.repeats += m.repeats
				}
				raised.values.MulAffine(math.Sqrt(float64(degree)/float64(raised.repeats)), m.values, u.Row(i), 0)
				all = append(all, raised)
			}
		}
		last = all[first:]
	}
	// The levelling itself is the likeliest departure from a straight line, so it has terms of its own, in any dimension.
	blocks := []vec.Block{Ones(n), z, u, u, vec.BlockOf(1, n, level), linalg.Scaled(u, level)}
	for _, m := range all {
		blocks = append(blocks, vec.BlockOf(1, n, m.values))
	}
	return Stack(blocks...)
}

// FitAffine returns the affine function of θ that fits the gradients best.
func FitAffine(d Data) func(theta vec.Block) vec.Block {
	mean, _ := Moments(d.Theta)
	features := func(theta vec.Block) vec.Block { return Stack(Ones(theta.Len), linalg.Shifted(theta, mean)) }
	var weights *mat.Dense
	predict := func(theta vec.Block) vec.Block { return linalg.Multiply(weights.T(), features(theta)) }
	predicted := vec.NewBlock(d.Grad.Dim, d.Len())
	for range 3 { // the rows' weights depend on the fit
		noise := EstimateNoise(d, predicted, false)
		x := noise.Weighted(features(d.Theta))
		weights = factorise(gram(x)).divideEach(linalg.Products(x, noise.Weighted(d.Grad)))
		predicted = predict(d.Theta)
	}
	return predict
}

// FreeRows returns as many of the rows as a free fit can afford.
func (d Data) FreeRows() Data {
	const mostNumbers = 1 << 22
	return d.Pick(d.Some(mostNumbers / NewFrame(d).features(d.Theta.Slice(0, 1)).Dim))
}

// FitFree fits some rows in a frame.
func FitFree(d Data, noise Noise, frame Frame) *Free {
	x, y := frame.features(d.Theta), noise.Standard(d.Grad)
	noise.weigh(x)
	e, scores := Equations{Gram: gram(x), Right: make(vec.Row, x.Dim)}, linalg.Products(x, y)
	path := newRidgePath(e.Gram, scores, Squares(y).Sum(), 1+y.Dim)
	rows := float64(len(Where(d.Len(), func(j int) bool { return noise.Weight[j] > 0 })))
	f := &Free{Frame: frame, Dependence: 1, model: &Model{Data: d, Noise: noise, untied: x}}
	_, f.Score, _ = path.choose(rows)
	var penalty vec.Row
	for round := range 2 { // the second time, for as many rows as are independent
		independent := max(rows/f.Dependence, float64(2*path.affine))
		ridge, _, squares := path.choose(independent)
		penalty = make(vec.Row, x.Dim)
		penalty[path.affine:].Fill(ridge)
		f.solution = e.Solve(penalty)
		f.weights = f.solution.divideEach(scores)
		residuals := linalg.Difference(y, linalg.Multiply(f.weights.T(), x))
		f.model.residuals, f.variance = residuals, shapeOf(residuals)
		f.variance.Scale(squares/(independent-float64(path.affine)), f.variance)
		if round == 0 {
			f.Dependence = d.dependence(residuals)
		}
		if f.Dependence == 1 {
			break
		}
	}
	for k, p := range penalty {
		e.Gram.SetSym(k, k, e.Gram.At(k, k)+p)
	}
	f.model.gram = e.Gram
	return f
}

// FitScales fits some rows at ever smaller scales, for as long as that helps. It returns the best fit first.
func FitScales(d Data, noise Noise, frame Frame) (all []*Free) {
	const better = 2 // a gain in the score
	reach := max(frame.Distances(d.Theta).Max(), 1e-100)
	for k, share := range []float64{1.5, 0.6, 0.25, 0.1, 0.04} {
		frame.Scale = share * reach
		f := FitFree(d, noise, frame)
		if k > 0 && !(f.Score < all[0].Score-better*f.Dependence) {
			return append(all, f)
		}
		all = slices.Insert(all, 0, f)
	}
	return all
}

// shapeOf returns the residuals' covariance with a trace of 1, drawn a little towards a sphere.
func shapeOf(residuals vec.Block) *mat.Dense {
	const rounder = 0.03
	shape := linalg.Products(residuals, residuals)
	trace := max(shape.Trace(), 1e-300)
	shape.Apply(func(i, k int, v float64) float64 {
		if v *= (1 - rounder) / trace; i == k {
			v += rounder / float64(residuals.Dim)
		}
		return v
	}, shape)
	return shape
}

// Gradients returns the fit at each point.
func (f *Free) Gradients(theta vec.Block) vec.Block {
	return linalg.Multiply(f.model.Noise.Colour, linalg.Multiply(f.weights.T(), f.features(theta)))
}

// Model returns the fit as a model to test.
func (f *Free) Model() *Model {
	m := f.model
	m.Predicted, m.Predict = f.Gradients(m.Theta), func(d Data) vec.Block { return f.Gradients(d.Theta) }
	// In a few coordinates, a change may move the curvatures too. In many, the polynomial has no cubic terms.
	// And what the filter leaves of shuffled epochs would pass for a slow change.
	if m.moving, m.rough = 1, m.Theta.Dim > 8 || m.Shuffled(); m.Theta.Dim <= 3 {
		m.moving += m.Theta.Dim
	}
	return m
}

// A Tangent is a free fit near one point. Its first row is g there, and the others are g's derivatives by each coordinate.
// Its errors have the covariance Between ⊗ Within: the first between its rows, and the second within each.
type Tangent struct {
	*mat.Dense
	Between, Within *mat.Dense

	reading *mat.Dense // takes the fit's weights to it
	colour  mat.Matrix
}

// Tangent returns the fit near a point.
func (f *Free) Tangent(at vec.Row) Tangent {
	dim := len(at)
	points, steps := vec.NewBlock(dim, 1+2*dim), make(vec.Row, dim)
	for i, v := range at {
		steps[i] = 1e-4 * f.Scale / mat.Norm(f.Metric.ColView(i), 2)
		points.Row(i).Fill(v)
		points.Row(i)[1+i] += steps[i]
		points.Row(i)[1+dim+i] -= steps[i]
	}
	features := f.features(points)
	t := Tangent{reading: mat.NewDense(1+dim, features.Dim, nil), colour: f.model.Noise.Colour}
	t.reading.Apply(func(row, k int, _ float64) float64 {
		if row == 0 {
			return features.Row(k)[0]
		}
		return (features.Row(k)[row] - features.Row(k)[dim+row]) / (2 * steps[row-1])
	}, t.reading)
	t.Dense = t.Of(f.weights)
	t.Between, t.Within = Product(t.reading, f.solution.divideEach(t.reading.T())), Product(t.colour, f.variance, t.colour.T())
	return t
}

// Of returns the tangent that some weights of the same fit would have, such as a trial's Shift.
func (t Tangent) Of(weights *mat.Dense) *mat.Dense { return Product(t.reading, weights, t.colour.T()) }

// Product multiplies some matrices.
func Product(factors ...mat.Matrix) *mat.Dense {
	var out mat.Dense
	out.Product(factors...)
	return &out
}
