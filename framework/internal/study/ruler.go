package study

import (
	"context"

	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Ruler measures W2 from samples of one size to a target.
type Ruler struct {
	// Distance measures a sample. Where that takes draws from the target, repeat says which.
	Distance func(x vec.Block, repeat int) float64
	// Floor and Spread are the mean and the standard deviation of the distance of exact draws.
	Floor, Spread float64
}

// Ruler returns exact transport or the sliced distance, for samples of n points. On the line they agree.
func (t *Target) Ruler(ctx context.Context, n int, sliced bool) Ruler {
	dim := t.Dense.Dim
	sliced = sliced || dim == 1
	return Memo(t, [2]any{n, sliced}, func() (r Ruler) {
		repeats := 6
		r.Distance = t.Transport(n)
		if sliced {
			lines := wasserstein.NewSlices(t.Dense.Slice(0, min(t.Dense.Len, 1<<16/dim/dim+1024)), n)
			r.Distance = func(x vec.Block, _ int) float64 { return lines.Distance(x) }
			repeats = max(6, min(200, 1<<19/n)/(dim*dim))
		}
		r.Floor, r.Spread = t.shared.Repeat(ctx, repeats, func(k int) float64 { return t.exactDraws(r, n, k, sliced) })
		return r
	})
}

// Transport returns the exact distance to n draws from the target.
func (t *Target) Transport(n int) func(vec.Block, int) float64 {
	return func(x vec.Block, repeat int) float64 {
		return wasserstein.Exact(x, t.Draw(min(n, t.Distinct()), t.shared.Seed.For("reference")+vec.Seed(repeat)))
	}
}

// exactDraws returns the distance of a perfect sample. If the law is only a few draws, one part of
// them is measured against the rest, since a sample lies too close to itself.
func (t *Target) exactDraws(r Ruler, n, repeat int, sliced bool) float64 {
	seed := t.shared.Seed.For("floor") + vec.Seed(repeat)
	if t.Distinct() > 20*n || sliced && t.Dense.Dim > 1 {
		return r.Distance(t.Draw(n, seed), repeat+1)
	}
	all, n := t.Draw(t.Distinct(), seed), min(n, t.Distinct()/2)
	end := 2 * n
	if sliced {
		end = all.Len
	}
	return wasserstein.Exact(all.Slice(0, n), all.Slice(n, end))
}

// FloorLine returns the level that exact draws would reach on a sampler's curve.
func (in *Input) FloorLine(ctx context.Context, from, to float64) result.Series {
	floor := in.Earlier.Target.Ruler(ctx, in.Trace[0].Len, true).Floor
	return result.Series{Label: "floor", Style: "dashed", X: []float64{from, to}, Y: []float64{floor, floor}}
}
