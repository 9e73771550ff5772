package regress

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
)

// Noise describes the gradients' noise, so that each number can be weighed by how much it says.
// The noise of row j has the covariance Σ/Weight[j].
type Noise struct {
	// Whiten takes a gradient to one whose Σ is I, and Colour is its inverse.
	Whiten, Colour mat.Matrix
	Weight         vec.Row
}

// EstimateNoise finds the noise from a model's predictions. Unless it is to be correlated, Σ is diagonal.
func EstimateNoise(g, predicted vec.Block, correlated bool) Noise {
	residuals := Difference(g, predicted)
	// Gradients without noise get a little, at the level of their rounding.
	floor := make([]float64, g.Dim)
	for i := range floor {
		floor[i] = max(1e-14*g.Row(i).Dot(g.Row(i))/float64(g.Len), 1e-200)
	}
	n := Noise{Weight: slices.Repeat(vec.Row{1}, g.Len)}
	for pass := range 2 {
		weighted := Scaled(residuals, n.roots())
		if correlated && g.Len >= 10*g.Dim {
			n.Whiten, n.Colour = Whitening(weighted, 1e-3+float64(g.Dim)/float64(g.Len)/4, floor)
		} else {
			n.Whiten, n.Colour = diagonalWhitening(weighted, g, floor)
		}
		if pass == 0 {
			n.Weight = rowWeights(Squares(n.Whitened(residuals)), Squares(n.Whitened(predicted)))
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
	least := max(Quantile(shares, 0.5)/20, slices.Max(shares)/1e4)
	sd, inverse := make([]float64, g.Dim), make([]float64, g.Dim)
	for i, variance := range noise {
		if floor[i] <= 1e-200 { // its gradient is always 0
			variance = max(variance, Quantile(noise, 0.5), slices.Max(noise)/1e4)
		}
		sd[i] = math.Sqrt(max(variance, least*floor[i]))
		inverse[i] = 1 / sd[i]
	}
	return mat.NewDiagDense(g.Dim, inverse), mat.NewDiagDense(g.Dim, sd)
}

// rowWeights allows for noise that grows with the gradient, as a minibatch's does. It fits
//
//	residual² ≈ a + b·gradient²
//
// by reweighted least squares, and returns the reciprocals with a mean of 1.
func rowWeights(residuals, gradients vec.Row) vec.Row {
	n := float64(len(residuals))
	weight, squared := slices.Repeat(vec.Row{1}, len(residuals)), make(vec.Row, len(residuals))
	for range 6 {
		squared.Mul(weight, weight)
		a, b := stat.LinearRegression(gradients, residuals, squared, false)
		a = max(a, 1e-3*residuals.Sum()/n)
		if !(b > 0) {
			break
		}
		for j, g := range gradients {
			weight[j] = 1 / (a + b*g)
		}
		weight.Affine(n/weight.Sum(), weight, 0)
	}
	return weight
}

func (n Noise) roots() vec.Row {
	roots := make(vec.Row, len(n.Weight))
	roots.Sqrt(n.Weight)
	return roots
}

// Whitened returns some gradients in the units of Σ.
func (n Noise) Whitened(g vec.Block) vec.Block {
	diagonal, ok := n.Whiten.(*mat.DiagDense)
	if !ok {
		return Multiply(n.Whiten, g)
	}
	out := vec.NewBlock(g.Dim, g.Len)
	for i := range g.Dim {
		out.Row(i).Affine(diagonal.At(i, i), g.Row(i), 0)
	}
	return out
}

// uncorrelated returns the noise with only the diagonal of Σ.
func (n Noise) uncorrelated() Noise {
	var sd, inverse []float64
	for _, row := range RowsOf(n.Colour) {
		size := math.Sqrt(vec.Row(row).Dot(row))
		sd, inverse = append(sd, size), append(inverse, 1/size)
	}
	return Noise{mat.NewDiagDense(len(sd), inverse), mat.NewDiagDense(len(sd), sd), n.Weight}
}

// Standard returns a gradient for each row, in the units of that row's own noise.
func (n Noise) Standard(g vec.Block) vec.Block { return Scaled(n.Whitened(g), n.roots()) }

// Pick returns the noise of some of the rows.
func (n Noise) Pick(rows []int) Noise { return Noise{n.Whiten, n.Colour, pick(n.Weight, rows)} }

// Slice returns the noise of the rows lo, …, hi−1.
func (n Noise) Slice(lo, hi int) Noise { return Noise{n.Whiten, n.Colour, n.Weight[lo:hi]} }
