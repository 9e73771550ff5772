package reference

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/laplace"
)

// nearGaussian finds the wells of a J that sums over a long table, and reads that only a few times.
// If there is one well, and importance weights show the law to be near the Gaussian at its mode, it returns that law too.
func (t Target) nearGaussian() (wells []search.Minimum, _ *Law) {
	if t.tall == nil {
		return nil, nil
	}
	thin, dim := TargetOf(t.tall.Thinned()), len(t.Centre)
	thin.Beta *= float64(t.tall.Thinned().J.Rows()) / float64(t.tall.J.Rows()) // the sample's noise must hide no well
	var best laplace.Gaussian
	for _, well := range thin.wells() {
		g := laplace.Find(t.tall.J, t.Beta, well.X, func() {})
		found := search.Minimum{X: g.Mode, Value: t.tall.J.At(g.Mode)[0]}
		if !slices.ContainsFunc(wells, func(known search.Minimum) bool { return !t.parted(found, known) }) {
			if wells = append(wells, found); found.Value < wells[0].Value || len(wells) == 1 {
				best, wells[0], wells[len(wells)-1] = g, found, wells[0]
			}
		}
	}
	wells = slices.DeleteFunc(slices.Clone(wells), func(well search.Minimum) bool { return t.Beta*(well.Value-wells[0].Value) > 40 })
	slices.SortFunc(wells, func(a, b search.Minimum) int { return cmp.Compare(a.Value, b.Value) })
	if len(wells) != 1 || best.Root == nil {
		return wells, nil
	}
	u, weights := t.weigh(best, wells[0].Value)
	share := 1 / weights.Dot(weights) / float64(u.Len) // of the points that count
	if !(share > 0.97 || share > 0.5 && dim > 3) {     // a grid is still affordable, if the law is skewed in few dimensions
		return wells, nil
	}
	shift, centre := vec.NewBlock(dim, 1), vec.NewBlock(dim, 1)
	for i := range dim {
		shift.Row(i)[0] = weights.Dot(u.Row(i))
	}
	best.Place(centre, shift)
	best.Mode = centre.Point(0)
	draws := vec.NewBlock(dim, min(1<<16, 1<<22/dim))
	best.Draw(draws, 1, vec.Seed(0).For("reference").Stream(1, 0))
	law := FromDraws(draws, fmt.Sprintf("the Gaussian at the mode, with its mean corrected by the true density at %d points, whose weights show a %.1f%% match", u.Len, 100*share))
	law.Approximate = share < 0.97
	return wells, law
}

// weigh returns some pairs of opposite points, and their importance weights against a Gaussian, which add up to 1.
func (t Target) weigh(g laplace.Gaussian, lowest float64) (u vec.Block, weights vec.Row) {
	dim, n := len(g.Mode), vec.Width*max(1, min(32, 1<<24/t.Work))
	u, x, weights := vec.NewBlock(dim, n), vec.NewBlock(dim, n), make(vec.Row, n)
	for i := range dim {
		vec.Seed(0).For("reference").Stream(0, i).Normal(u.Row(i)[:n/2])
		u.Row(i)[n/2:].Affine(-1, u.Row(i), 0)
	}
	g.Place(x, u)
	for lo := 0; lo < n; lo += 32 {
		t.Progress(lo, n)
		t.Cost.Value(weights[lo:lo+32], x.Slice(lo, lo+32))
	}
	weights.Affine(-t.Beta, weights, t.Beta*lowest)
	for i := range dim {
		weights.AddProduct(weights, 0.5, u.Row(i), u.Row(i))
	}
	weights.Exp(weights)
	weights.Affine(1/weights.Sum(), weights, 0)
	return u, weights
}
