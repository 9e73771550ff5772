package infer

import (
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A model is checked on rows that it has not seen. It is fitted to each half of the rows, and made
// to predict the other half.
//
// Noise is independent from row to row, while an error of the model is much the same at nearby
// points. So the rows are put into small cells of neighbours, and the residuals of each pair in a cell
// are multiplied. The mean of those products is the model's squared error, and noise adds nothing to it.
//
// Part of that error is only the uncertainty of a fit to half the rows. The gap between the two
// halves' predictions shows how much, and it is taken off.

// A Refit fits a model again to some of the rows, and returns its predictions for all of them.
type Refit func(rows []int) vec.Block

// A Tally sums over the pairs of rows in some cells. All gradients are in units of their noise.
type Tally struct {
	Pairs     float64
	Residuals float64 // the products of held-out residuals
	Variance  float64 // of that sum, by noise alone
	Gaps      float64 // the products of the gaps between the two halves' predictions
	Signal    float64 // the squared predictions, once for each pair
}

func (t Tally) plus(u Tally) Tally {
	return Tally{t.Pairs + u.Pairs, t.Residuals + u.Residuals, t.Variance + u.Variance, t.Gaps + u.Gaps, t.Signal + u.Signal}
}

// Bias returns the sum of the model's own squared error. One half's uncertainty is half the squared gap.
func (t Tally) Bias() float64 { return t.Residuals - t.Gaps/2 }

// Share returns that error relative to the predicted gradients, as a mean square.
func (t Tally) Share() float64 { return t.Bias() / t.Signal }

// Fails reports whether the error is beyond doubt, and more than a share of the gradients' size.
// It allows twice the usual uncertainty, since the gap is itself only one draw.
func (t Tally) Fails(share float64) bool {
	return t.Residuals-t.Gaps > 4*math.Sqrt(t.Variance) && t.Share() > share*share
}

// Least returns the size that the error surely has, as a share of the gradients' size.
func (t Tally) Least() float64 {
	return math.Sqrt(max(0, t.Residuals-t.Gaps-2*math.Sqrt(t.Variance)) / t.Signal)
}

// A Check is how a model did on the rows that were held out.
type Check struct {
	Tally
	HeldOut      *result.HeldOut
	dim, squares float64
}

// Widening returns the factor by which a model's standard errors must grow, to hold its error on the rows held out.
// The model fitted so many numbers, and left so much variance in each of its own rows' numbers.
// Its errors lead one to expect that of the two halves' fits, times their leverage on each other's rows.
func (c Check) Widening(freedom, variance, leverage float64) float64 {
	rows, chance := float64(c.HeldOut.Rows), 2*math.Sqrt(2/freedom)
	factor, expected := 1.0, c.Pairs*leverage*variance/rows
	if c.Residuals > expected*(1+chance)+2.5*math.Sqrt(min(c.Variance, 4*c.Pairs*c.dim)) {
		// The whole fit has half the variance of a half's, which is a quarter of the squared gap, and the same bias.
		factor = (c.Residuals - min(c.Gaps/4, c.Residuals/2)) / (expected / 2)
	}
	// Where steps are long, no rows are neighbours. The error then shows in how much worse the rows held out are fitted.
	if worse := (c.squares/variance - rows*c.dim) / (leverage + freedom); worse > 1+2*chance {
		factor = max(factor, worse)
	}
	return math.Sqrt(factor)
}

// CrossCheck checks a model on some rows.
func CrossCheck(d Data, noise Noise, refit Refit) Check {
	second, wholeRuns := d.halves()
	fromFirst := refit(Where(d.Len(), func(j int) bool { return !second[j] }))
	fromSecond := refit(Where(d.Len(), func(j int) bool { return second[j] }))
	gaps, predicted := linalg.Difference(fromFirst, fromSecond), fromSecond
	for i := range predicted.Dim {
		for j, v := range fromFirst.Row(i) {
			if second[j] {
				predicted.Row(i)[j] = v
			}
		}
	}
	// Where noise is correlated, its quiet directions could hide an error in the loud ones. So each coordinate counts by itself.
	plain, residuals := noise.Uncorrelated(), linalg.Difference(d.Grad, predicted)
	standard, signal := plain.Standard(residuals), Squares(plain.Standard(predicted))
	gaps = plain.Standard(gaps)
	c := Check{dim: float64(d.Grad.Dim), squares: Squares(standard).Sum()}
	for _, rows := range d.cells() {
		c.Tally = c.plus(tally(standard.Pick(rows), gaps.Pick(rows), pick(signal, rows), pick(second, rows)))
	}
	// Where one half has no rows nearby, it may guess wildly. That counts in its errors, and says little of the whole fit.
	doubts := Squares(gaps)
	far := linalg.Quantile(doubts, 0.95)
	near := Where(d.Len(), func(j int) bool { return doubts[j] <= far || doubts[j] < signal[j]/4 })
	c.HeldOut = &result.HeldOut{
		Rows: d.Len(), WholeRuns: wholeRuns,
		Explained:  result.Number(1 - Squares(residuals.Pick(near)).Sum()/Squares(d.Grad.Pick(near)).Sum()),
		Systematic: result.Number(c.Least()),
	}
	for k, j := range Thin(d.Len(), 800) {
		if i := k % predicted.Dim; result.Number(predicted.Row(i)[j]).Known() {
			c.HeldOut.Predicted = append(c.HeldOut.Predicted, predicted.Row(i)[j])
			c.HeldOut.Observed = append(c.HeldOut.Observed, d.Grad.Row(i)[j])
		}
	}
	return c
}

// tally sums over the pairs of one cell. Only rows of one half are paired, since they share one fit's error.
func tally(residuals, gaps vec.Block, signal []float64, second []bool) (t Tally) {
	products, gapProducts := make(vec.Row, residuals.Len), make(vec.Row, residuals.Len)
	for j := range residuals.Len {
		products.Fill(0)
		gapProducts.Fill(0)
		for i := range residuals.Dim {
			products.AddScaled(products, residuals.Row(i)[j], residuals.Row(i))
			gapProducts.AddScaled(gapProducts, gaps.Row(i)[j], gaps.Row(i))
		}
		for k, product := range products[:j] {
			if second[k] == second[j] {
				t = t.plus(Tally{1, product, product * product, gapProducts[k], (signal[j] + signal[k]) / 2})
			}
		}
	}
	return t
}

// halves says which rows are in the second half: every other run or, if runs are few, every other block.
func (d Data) halves() (second []bool, wholeRuns bool) {
	parts := d.runs()
	if wholeRuns = len(parts) >= 6; !wholeRuns {
		parts = d.blocks(max(1, min(8, d.Len()/16)))
	}
	second = make([]bool, d.Len())
	for k, part := range parts {
		for j := part.lo; j < part.hi; j++ {
			second[j] = k%2 == 1 || len(parts) == 1 && 2*j >= d.Len()
		}
	}
	return second, wholeRuns
}

// Widen multiplies a fit's errors.
func Widen(cost *plugin.FittedCost, factor float64) {
	for _, row := range cost.Factor {
		vec.Row(row).Affine(factor, row, 0)
	}
}
