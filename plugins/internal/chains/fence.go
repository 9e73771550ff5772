package chains

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Fence takes back each move that led from before to a point of x where no chain may be.
type Fence func(x, before vec.Block)

// NewFence returns a fence around a problem's support, and around where J is defined.
// If J is to be sampled, it is tried on one row of each table. It returns nil if chains may go anywhere.
func NewFence(p *problem.Problem, sampled bool) Fence {
	evaluate := p.J != nil && p.J.Partial()
	if p.Support == nil && !evaluate {
		return nil
	}
	return func(x, before vec.Block) {
		costs := make(vec.Row, x.Len)
		if evaluate && sampled {
			p.J.Estimate(vec.BlockOf(1, x.Len, costs), x, 1, vec.Seed(0).Stream(0, 0))
		} else if evaluate {
			p.Cost.Value(costs, x)
		}
		for j, inside := range p.Supports(x) {
			if (!inside || math.IsNaN(costs[j])) && !blownUp(x, j) {
				x.SetPoint(j, before.Point(j))
			}
		}
	}
}

// blownUp reports whether a chain has diverged. Holding it back would hide that.
func blownUp(x vec.Block, j int) bool {
	return slices.ContainsFunc(x.Point(j), func(v float64) bool { return !(math.Abs(v) < 1e30) })
}
