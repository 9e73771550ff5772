package infer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Noise describes the gradients' noise, so that each number can be weighed by how much it says.
// Once what earlier rows predict of it is taken off, the noise of row j has the covariance Σ/Weight[j].
type Noise struct {
	// Whiten takes a gradient to one whose Σ is I, and Colour is its inverse.
	Whiten, Colour mat.Matrix
	Weight         vec.Row
	carry          vec.Row // for the filter of shuffled epochs; nil without them
}

// EstimateNoise finds the noise from a model's predictions. Unless it is to be correlated, Σ is diagonal.
func EstimateNoise(d Data, predicted vec.Block, correlated bool) Noise {
	g, raw := d.Grad, linalg.Difference(d.Grad, predicted)
	// Gradients without noise get a little, at the level of their rounding.
	floor := make([]float64, g.Dim)
	for i := range floor {
		floor[i] = max(1e-14*g.Row(i).Dot(g.Row(i))/float64(g.Len), 1e-200)
	}
	var n Noise
	n.carry, n.Weight = d.epochFilter()
	for pass := range 2 {
		weighted := n.Weighted(raw)
		if correlated && g.Len >= 10*g.Dim {
			n.Whiten, n.Colour = Whitening(weighted, 1e-3+float64(g.Dim)/float64(g.Len)/4, floor)
		} else {
			n.Whiten, n.Colour = diagonalWhitening(weighted, g, floor)
		}
		if pass == 0 {
			n.Weight = d.rowWeights(n.Weight, Squares(n.Whitened(weighted)), d.Reach(Squares(n.Whitened(predicted))))
		}
	}
	return n
}

// diagonalWhitening scales each coordinate by its own noise. One whose noise is a far smaller share
// of its gradient than the others' is not trusted that much further, since it may only be seldom hit.
func diagonalWhitening(residuals, g vec.Block, floor []float64) (whiten, colour mat.Matrix) {
	noise, shares := make([]float64, g.Dim), []float64(nil)
	for i := range noise {
		noise[i] = max(residuals.Row(i).Dot(residuals.Row(i))/float64(g.Len), floor[i])
		if floor[i] > 1e-200 {
			shares = append(shares, noise[i]/floor[i])
		}
	}
	if shares == nil {
		shares = []float64{1}
	}
	least := max(linalg.Quantile(shares, 0.5)/20, slices.Max(shares)/1e4)
	sd, inverse := make([]float64, g.Dim), make([]float64, g.Dim)
	for i, variance := range noise {
		if floor[i] <= 1e-200 { // its gradient is always 0
			variance = max(variance, linalg.Quantile(noise, 0.5), slices.Max(noise)/1e4)
		}
		sd[i] = math.Sqrt(max(variance, least*floor[i]))
		inverse[i] = 1 / sd[i]
	}
	return mat.NewDiagDense(g.Dim, inverse), mat.NewDiagDense(g.Dim, sd)
}

// rowWeights divides each row's weight by its expected variance, which it fits by reweighted least squares:
//
//	residual² ≈ a + b·gradient² + c/rate²
//
// A minibatch's noise grows with the gradient. Any error in θ is divided by the rate, if g is read off the steps.
func (d Data) rowWeights(given, squares, gradients vec.Row) vec.Row {
	n := len(squares)
	causes := Stack(Ones(n), vec.BlockOf(1, n, gradients))
	if rates := vec.Row(d.Rate); d.Reading.Averaged && rates.Min() > 0 && rates.Max() > 2*rates.Min() {
		causes = Stack(causes, rowOf(n, func(j int) float64 { return 1 / (rates[j] * rates[j]) }))
	}
	least := max(linalg.Quantile(squares, 0.9)/100, 1e-6*squares.Sum()/float64(n), 1e-300)
	weight := slices.Clone(given)
	for range 8 {
		weighted, target := linalg.Scaled(causes, weight), make(vec.Row, n)
		target.Mul(squares, weight)
		e := Equations{Gram: gram(weighted), Right: linalg.Products(weighted, vec.BlockOf(1, n, target)).RawMatrix().Data}
		sizes := e.Solve(nil).Weights
		for k, size := range sizes {
			if k > 0 && !(size > 0) { // it is held at 0, and the others are fitted without it
				held := make([]float64, len(sizes))
				held[k] = 1e12 * e.Gram.At(k, k)
				sizes = e.Solve(held).Weights
			}
		}
		sizes.AtLeast(sizes, 0)
		sizes[0] = max(sizes[0], least)
		weight.Div(given, linalg.Multiply(linalg.FromRows(sizes), causes).Row(0))
		weight.Affine(float64(n)/weight.Sum(), weight, 0)
	}
	return weight
}

// Weighted returns some values for each row, filtered for shuffled epochs and times the root of the row's weight.
func (n Noise) Weighted(x vec.Block) vec.Block {
	out := vec.NewBlock(x.Dim, x.Len)
	out.Copy(x)
	n.weigh(out)
	return out
}

// weigh is Weighted in place.
func (n Noise) weigh(x vec.Block) {
	roots := make(vec.Row, len(n.Weight))
	roots.Sqrt(n.Weight)
	for i := range x.Dim {
		filterEpochs(x.Row(i), n.carry)
		x.Row(i).Mul(x.Row(i), roots)
	}
}

// Whitened returns some gradients in the units of Σ.
func (n Noise) Whitened(g vec.Block) vec.Block {
	diagonal, ok := n.Whiten.(*mat.DiagDense)
	if !ok {
		return linalg.Multiply(n.Whiten, g)
	}
	out := vec.NewBlock(g.Dim, g.Len)
	for i := range g.Dim {
		out.Row(i).Affine(diagonal.At(i, i), g.Row(i), 0)
	}
	return out
}

// Uncorrelated returns the noise with only the diagonal of Σ.
func (n Noise) Uncorrelated() Noise {
	var sd, inverse []float64
	for _, row := range linalg.RowsOf(n.Colour) {
		size := math.Sqrt(vec.Row(row).Dot(row))
		sd, inverse = append(sd, size), append(inverse, 1/size)
	}
	n.Whiten, n.Colour = mat.NewDiagDense(len(sd), inverse), mat.NewDiagDense(len(sd), sd)
	return n
}

// Standard returns a gradient for each row, in the units of that row's own noise.
func (n Noise) Standard(g vec.Block) vec.Block {
	out := n.Whitened(g)
	n.weigh(out)
	return out
}

// Pick returns the noise of some of the rows. Those must leave no gap in an epoch.
func (n Noise) Pick(rows []int) Noise {
	if n.Weight = pick(n.Weight, rows); n.carry != nil {
		n.carry = pick(n.carry, rows)
	}
	return n
}

// Slice returns the noise of the rows lo, …, hi−1.
func (n Noise) Slice(lo, hi int) Noise {
	if n.Weight = n.Weight[lo:hi]; n.carry != nil {
		n.carry = n.carry[lo:hi]
	}
	return n
}

// parts cuts the rows into parts that stay in cache, but never within an epoch.
func (n Noise) parts() []span {
	first := 0
	return spans(len(n.Weight), func(j int) bool {
		if j-first >= vec.Width && (n.carry == nil || n.carry[j] == 0) {
			first = j
		}
		return first == j
	})
}
