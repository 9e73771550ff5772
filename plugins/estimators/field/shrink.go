package field

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// shrink looks for a part of the data that a model does explain, after one has failed on the whole.
// It returns nil if there is none.
func shrink(whole *checked, family string) *checked {
	// A few rows would pass for want of evidence. So a part must show that its error is smaller.
	passes := func(part *checked) bool {
		c := part.check
		most := (c.Bias() + 2*math.Sqrt(c.Variance)) / c.Signal
		return !c.Fails(regress.Tolerance) && most < max(whole.check.Share()/2, regress.Tolerance*regress.Tolerance) && part.undetermined == nil
	}
	if whole.data.Theta.Dim <= 3 && family != "quadratic" {
		if part := dropBadCells(whole, family, passes); part != nil {
			return part
		}
	}
	if family == "auto" || family == "quadratic" {
		return findCore(whole.data, passes)
	}
	return nil
}

// dropBadCells fits again without the cells where the model is worst, as around a corner of the cost.
func dropBadCells(c *checked, family string, passes func(*checked) bool) *checked {
	fewest := c.data.Len() / 3
	var dropped [][]float64
	for range 4 {
		var rows []int
		for _, cell := range c.check.Cells {
			// The error is judged against the gradients everywhere, since those near a minimum are 0.
			cell.Signal = max(cell.Signal, c.check.Signal*cell.Pairs/c.check.Pairs)
			if !cell.Fails(regress.Tolerance) {
				rows = append(rows, cell.Rows...)
				continue
			}
			for _, j := range cell.Rows {
				dropped = append(dropped, c.data.Theta.Point(j))
			}
		}
		if len(rows) == c.data.Len() || len(rows) < max(fewest, 100) {
			return nil
		}
		slices.Sort(rows)
		if c = choose(c.data.Pick(rows), family).crossChecked(); passes(c) {
			avoided := vec.NewBlock(c.data.Theta.Dim, len(dropped))
			for j, point := range dropped {
				avoided.SetPoint(j, point)
			}
			c.bounds = []plugin.Region{regress.CoverAvoiding(c.data, avoided)}
			return c
		}
	}
	return nil
}

// findCore fits a quadratic ever nearer to its own minimum, until it explains the rows there.
// Any smooth cost is a quadratic near enough to a minimum.
func findCore(d regress.Data, passes func(*checked) bool) (found *checked) {
	const pace = 0.85 // the share of the rows that each round keeps
	fewest := max(d.Len()/30, 30*d.Theta.Dim, 200)
	bowl, rounds := chooseQuadratic(d), 0
	for keep := pace * float64(d.Len()); int(keep) >= fewest; keep *= pace {
		region, heights := bowl.model.(*quadratic).levelSets(d.Theta)
		top := regress.Quantile(heights, keep/float64(d.Len()))
		region.Radius = math.Sqrt(top)
		rows := regress.Where(d.Len(), func(j int) bool { return heights[j] <= top })
		if len(rows) < fewest || !(region.Radius > 0) {
			break
		}
		bowl = chooseQuadratic(d.Pick(rows))
		part := bowl.crossChecked()
		part.bounds = []plugin.Region{region}
		switch {
		case !passes(part) && found != nil:
			return found
		case passes(part):
			found = part
			// When the error is first too small to see, it is still large beside the standard errors.
			if rounds++; rounds > 2 && part.check.Widening() == 1 {
				return part
			}
		}
	}
	return found
}
