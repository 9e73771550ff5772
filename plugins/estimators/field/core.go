package field

import (
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// findCore fits a quadratic ever nearer to its own minimum, until it explains the rows there. It returns nil if it never does.
// Any smooth cost is a quadratic near enough to a minimum.
func findCore(whole *checked) (found *checked) {
	const pace = 0.85 // the share of the rows that each round keeps
	// A few rows would pass for want of evidence. So a part must show that its error is smaller.
	passes := func(part *checked) bool {
		c := part.check
		most := (c.Bias() + 2*math.Sqrt(c.Variance)) / c.Signal
		return !c.Fails(infer.Tolerance) && most < max(whole.check.Share()/2, infer.Tolerance*infer.Tolerance) && part.undetermined == nil
	}
	d := whole.data
	fewest := max(d.Len()/30, 30*d.Theta.Dim, 200)
	bowl, rounds := chooseQuadratic(d), 0
	for keep := pace * float64(d.Len()); int(keep) >= fewest; keep *= pace {
		region, heights := bowl.model.(*quadratic).levelSets(d.Theta)
		heights = d.Reach(heights)
		top := linalg.Quantile(heights, keep/float64(d.Len()))
		region.Radius = math.Sqrt(top)
		rows := infer.Where(d.Len(), func(j int) bool { return heights[j] <= top })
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
			if rounds++; rounds > 2 && part.widening == 1 {
				return part
			}
		}
	}
	return found
}
