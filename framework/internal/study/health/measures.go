package health

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// diverged reports whether the chains grew a thousandfold in the run's second half.
func diverged(in *study.Input) bool {
	size := func(x vec.Block) float64 {
		all := vec.Row(x.Flat())
		return max(all.Max(), -all.Min())
	}
	return len(in.Trace) > 4 && size(in.Trace[len(in.Trace)-1]) > 1000*size(in.Trace[len(in.Trace)/2])
}

// thrown returns the share of chains that end where π is positive, but under a thousandth of what it was at their start.
// Passive Langevin dynamics moves a million times more slowly there, so it is long steps that take them so far.
func thrown(in *study.Input) float64 {
	first, last := in.Trace[0], in.Trace[len(in.Trace)-1]
	before, after, gradient := make(vec.Row, first.Len), make(vec.Row, first.Len), vec.NewBlock(first.Dim, first.Len)
	in.Pi.LogDensity(before, gradient, first)
	in.Pi.LogDensity(after, gradient, last)
	count := 0.0
	for j := range after {
		if result.Number(after[j]).Known() && after[j] < before[j]-math.Log(1000) {
			count++
		}
	}
	return count / float64(first.Len)
}

// barelyMoved returns the share of chains whose squared moves add up to under 1% of the draws'
// variance, in the coordinate where that share is largest.
func barelyMoved(in *study.Input) (share float64) {
	if in.X.Len == 1 {
		return math.NaN()
	}
	n := in.Trace[0].Len
	for i, sd := range in.Part.SD {
		moved, step := make(vec.Row, n), make(vec.Row, n)
		for k := 1; k < len(in.Trace); k++ {
			step.Sub(in.Trace[k].Row(i), in.Trace[k-1].Row(i))
			moved.MulAdd(step, step, moved)
		}
		still := slices.DeleteFunc(moved, func(v float64) bool { return v > 0.01*float64(sd*sd) })
		share = max(share, float64(len(still))/float64(n))
	}
	return share
}

// occupation returns how far the observed θ are from π, less what their number accounts for.
func occupation(in *study.Input) (worst float64) {
	if !in.Pi.HasDensity() {
		return math.NaN()
	}
	theta := in.Seen.Theta
	for i := range theta.Dim {
		line := wasserstein.NewLine(study.Quantiles(in.Pi, i, 2048), theta.Len)
		distance := line.Distance(slices.Clone(theta.Row(i))) / in.Pi.SD[i]
		worst = max(worst, math.Sqrt(max(0, distance*distance-9/float64(theta.Len))))
	}
	return worst
}

// undefinedShare returns the percentage of the values that are not finite.
func undefinedShare(values vec.Row) float64 {
	undefined := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return result.Number(v).Known() })
	return 100 * float64(len(undefined)) / float64(len(values))
}

// joined returns the points of several blocks in one.
func joined(blocks []vec.Block) vec.Block {
	n := blocks[0].Len
	all := vec.NewBlock(blocks[0].Dim, n*len(blocks))
	for k, x := range blocks {
		all.Slice(k*n, (k+1)*n).Copy(x)
	}
	return all
}
