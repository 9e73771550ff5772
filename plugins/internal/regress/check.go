package regress

import (
	"cmp"
	"math"
	"slices"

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

// Tolerance is the error, as a share of the gradients' size, up to which a model is taken to explain them.
const Tolerance = 0.03

// Widening returns the factor by which standard errors must grow, to hold an error that is too small
// to fail the model. The whole fit's own uncertainty is a quarter of the squared gap.
func (t Tally) Widening() float64 {
	if t.Bias() < 3*math.Sqrt(t.Variance) || !(t.Gaps > 0) {
		return 1
	}
	return math.Sqrt(1 + t.Bias()/(t.Gaps/4))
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
}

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
	standard, gaps := noise.Standard(residuals), noise.Standard(Difference(fromFirst, fromSecond))
	signal := Squares(noise.Standard(predicted))
	var c Check
	for _, rows := range d.cells() {
		cell := Cell{rows, tally(standard.Pick(rows), gaps.Pick(rows), pick(signal, rows), pick(second, rows))}
		c.Cells, c.Tally = append(c.Cells, cell), c.plus(cell.Tally)
	}
	c.HeldOut = &result.HeldOut{
		Rows: d.Len(), WholeRuns: wholeRuns,
		Explained:  result.Number(1 - Squares(residuals).Sum()/Squares(d.Grad).Sum()),
		Systematic: result.Number(math.Sqrt(max(0, c.Bias()-2*math.Sqrt(c.Variance)) / c.Signal)),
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

// halves says which rows are in the second half: every other run or, if runs are few, every other stretch.
func (d Data) halves() (second []bool, wholeRuns bool) {
	runs := d.runs()
	second, wholeRuns = make([]bool, d.Len()), len(runs) >= 20
	stretch := max(1, min(8, d.Len()/16))
	for k, run := range runs {
		for j := run.lo; j < run.hi; j++ {
			second[j] = wholeRuns && k%2 == 1 || !wholeRuns && j/stretch%2 == 1
		}
	}
	return second, wholeRuns
}

// cellSize is the most rows that a cell has.
const cellSize = 64

// cells groups the rows into neighbours. In a few dimensions it cuts space into boxes. In more, no
// two runs come near each other, but the steps of one run do.
func (d Data) cells() (cells [][]int) {
	_, sd := Moments(d.Theta)
	all := Where(d.Len(), func(int) bool { return true })
	if d.Theta.Dim <= 3 || !d.creeps(sd) {
		return boxes(d.Theta, sd, all)
	}
	for _, run := range d.runs() {
		cells = slices.AppendSeq(cells, slices.Chunk(all[run.lo:run.hi], cellSize))
	}
	return cells
}

// creeps reports whether most steps are short beside the spread of all the points.
func (d Data) creeps(sd vec.Row) bool {
	lengths := make(vec.Row, d.Len()-1)
	for i, size := range sd {
		if size > 0 {
			lengths.AddSquaredDiff(lengths, 1/(size*size), d.Theta.Row(i)[1:], d.Theta.Row(i))
		}
	}
	return Quantile(lengths, 0.5) < float64(d.Theta.Dim)
}

// boxes halves a set of rows across its widest coordinate, until the parts are small.
func boxes(theta vec.Block, sd vec.Row, rows []int) [][]int {
	if len(rows) <= cellSize {
		return [][]int{rows}
	}
	var widest vec.Row
	width := -1.0
	for i, size := range sd {
		values := vec.Row(pick(theta.Row(i), rows))
		if w := (values.Max() - values.Min()) / max(size, 1e-300); w > width {
			widest, width = theta.Row(i), w
		}
	}
	slices.SortFunc(rows, func(a, b int) int { return cmp.Or(cmp.Compare(widest[a], widest[b]), a-b) })
	return append(boxes(theta, sd, rows[:len(rows)/2]), boxes(theta, sd, rows[len(rows)/2:])...)
}

// Widen multiplies a fit's errors.
func Widen(cost *plugin.FittedCost, factor float64) {
	for _, row := range cost.Factor {
		vec.Row(row).Affine(factor, row, 0)
	}
}
