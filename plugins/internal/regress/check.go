package regress

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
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
func (t Tally) Least() float64 { return math.Sqrt(max(0, t.Bias()-2*math.Sqrt(t.Variance)) / t.Signal) }

// Tolerance is the error, as a share of the gradients' size, up to which a model is taken to explain them.
const Tolerance = 0.03

// widening compares a squared error, where it is beyond chance, with the whole fit's own uncertainty.
// That is a quarter of the squared gap.
func widening(bias, variance, gaps float64) float64 {
	factor, errors := math.Sqrt(1+bias/(gaps/4)), bias/math.Sqrt(variance)
	if gaps > 0 && (errors > 4 || errors > 2.5 && factor < 3) { // a large factor takes stronger evidence
		return factor
	}
	return 1
}

// A Cell is some rows that lie near each other.
type Cell struct {
	Rows []int
	Tally
}

// A Check is how a model did on the rows that were held out.
type Check struct {
	Tally
	Cells   []Cell
	HeldOut *result.HeldOut

	widening float64
}

// Widening returns the factor by which standard errors must grow, to hold an error that is too small to fail the model.
func (c Check) Widening() float64 { return c.widening }

// CrossCheck checks a model on some rows.
func CrossCheck(d Data, noise Noise, refit Refit) Check {
	second, wholeRuns := d.halves()
	fromFirst := refit(Where(d.Len(), func(j int) bool { return !second[j] }))
	fromSecond := refit(Where(d.Len(), func(j int) bool { return second[j] }))
	predicted := vec.NewBlock(d.Grad.Dim, d.Len())
	for i := range predicted.Dim {
		row := predicted.Row(i)
		copy(row, fromSecond.Row(i))
		for j := range row {
			if second[j] {
				row[j] = fromFirst.Row(i)[j]
			}
		}
	}
	residuals := Difference(d.Grad, predicted)
	if d.Earlier.Dim > 0 { // rows are then near each other partly because their noise is alike, which would pass for an error
		d.Theta = d.Earlier
	}
	cells, gaps := d.cells(), Difference(fromFirst, fromSecond)
	inUnitsOf := func(noise Noise) (c Check) {
		standard, gaps, signal := noise.Standard(residuals), noise.Standard(gaps), Squares(noise.Standard(predicted))
		for _, rows := range cells {
			cell := Cell{rows, tally(standard.Pick(rows), gaps.Pick(rows), pick(signal, rows), pick(second, rows))}
			c.Cells, c.Tally = append(c.Cells, cell), c.plus(cell.Tally)
		}
		return c
	}
	// Where noise is correlated, its quiet directions count for most, and they may hide an error in
	// the loud ones. So the model is also judged coordinate by coordinate, and the worse verdict stands.
	plain := noise.uncorrelated()
	c := inUnitsOf(plain)
	c.widening = widening(c.Bias(), c.Variance, c.Gaps)
	if d.Theta.Dim > 3 && wholeRuns { // within one run, a step's noise decides which slab comes next
		bias, variance := alongAxes(d.Theta, plain.Standard(Difference(d.Grad, midpoints(fromFirst, fromSecond))))
		c.widening = max(c.widening, widening(bias, variance, c.Gaps/c.Pairs))
	}
	if _, diagonal := noise.Whiten.(*mat.DiagDense); !diagonal {
		if other := inUnitsOf(noise); other.Fails(Tolerance) && !c.Fails(Tolerance) {
			c.Cells, c.Tally = other.Cells, other.Tally
		}
	}
	c.HeldOut = &result.HeldOut{
		Rows: d.Len(), WholeRuns: wholeRuns,
		Explained:  result.Number(1 - Squares(residuals).Sum()/Squares(d.Grad).Sum()),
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

// With this many runs, whole ones are held out.
const manyRuns = 20

// halves says which rows are in the second half: every other run or, if runs are few, every other stretch.
func (d Data) halves() (second []bool, wholeRuns bool) {
	runs := d.runs()
	second, wholeRuns = make([]bool, d.Len()), len(runs) >= manyRuns
	stretch := max(1, min(8, d.Len()/16))
	for k, run := range runs {
		for j := run.lo; j < run.hi; j++ {
			second[j] = wholeRuns && k%2 == 1 || !wholeRuns && j/stretch%2 == 1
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
