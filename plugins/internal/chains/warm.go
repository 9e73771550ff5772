package chains

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// A WarmUp is a longer trial than [Tune]'s, for a target that is correlated, far from the start, or slow to cross.
// It finds a metric, takes some chains to the target, and measures how soon they forget where they were.
type WarmUp struct {
	Env      plugin.Env
	Plan     *plugin.Plan
	Fence    Fence
	Gradient func(g, x vec.Block, rng *vec.Stream)
	Value    func(dst vec.Row, x vec.Block) // nil if J is too costly
	Work     int                            // the operations in one gradient

	metric *Metric
	x, u   vec.Block // the chains, and β times their gradients in z
	steps  int
}

const warmingUp = "warming up"

// Run returns the metric. It moves the plan's start to where the trial ended, and fills its unset step size and steps.
func (w *WarmUp) Run() *Metric {
	defer w.Env.Show(warmingUp, 1)
	w.begin()
	w.approach()
	for range 2 {
		w.matchGradients()
	}
	memory, plan := w.memory(), w.Plan
	if plan.StepSize == nil {
		plan.StepSize = slices.Repeat([]float64{pace}, w.x.Dim)
	}
	if plan.Steps == 0 {
		plan.Steps = int(Round(max(400, 4*float64(memory)*pace/slices.Min(plan.StepSize))))
	}
	for j := range plan.Start.Len {
		plan.Start.SetPoint(j, w.x.Point(j%w.x.Len))
	}
	return w.metric
}

// begin takes the chains from the start. They are shaken a little, since they may all begin at one point.
func (w *WarmUp) begin() {
	start, picks := w.Plan.Start, make([]int, vec.Width)
	for j := range picks {
		picks[j] = j % start.Len
	}
	w.x, w.u, w.metric = start.Pick(picks), vec.NewBlock(start.Dim, vec.Width), &Metric{}
	for i := range start.Dim {
		w.metric.scales = append(w.metric.scales, 1e-2*stat.StdDev(w.x.Row(i), nil)+1e-6*(1+math.Abs(w.x.Row(i)[0])))
	}
	if start.Dim <= mostCorrelated {
		w.metric = NewMetric(mat.DenseCopyOf(mat.NewDiagDense(start.Dim, w.metric.scales)))
	}
	w.step(pace)
}

// step moves the chains, and returns the share of moves that were taken back as too long. It leaves u at the points that they left.
func (w *WarmUp) step(eps float64) (refused float64) {
	x, rng := w.x, w.Env.Seed.For("warm-up").Stream(w.steps, 0)
	w.steps++
	w.measure(rng)
	before, move := vec.BlockOf(x.Dim, x.Len, x.Flat()), vec.NewBlock(x.Dim, x.Len)
	shares := w.taming()
	for i := range x.Dim {
		move.Row(i).MulAffine(-eps/2, shares, w.u.Row(i), 0)
		rng.AddNormal(move.Row(i), math.Sqrt(eps))
	}
	w.metric.Spread(x, move)
	rise, was := make(vec.Row, x.Len), make(vec.Row, x.Len)
	if w.Fence != nil {
		w.Fence(x, before)
	}
	if w.Value != nil {
		w.Value(was, before)
		w.Value(rise, x)
		rise.Sub(rise, was)
	}
	for j, v := range rise {
		if first := x.Row(0)[j]; !(w.Plan.Beta*v < 10+float64(x.Dim)) || first == before.Row(0)[j] || first-first != 0 {
			x.SetPoint(j, before.Point(j))
			refused += 1 / float64(x.Len)
		}
	}
	w.Env.Show(warmingUp, float64(w.steps)/float64(w.steps+1000))
	return refused
}

func (w *WarmUp) measure(rng *vec.Stream) {
	g := vec.NewBlock(w.x.Dim, w.x.Len)
	w.Gradient(g, w.x, rng)
	w.metric.Pull(w.u, g)
	for i := range g.Dim {
		w.u.Row(i).Affine(w.Plan.Beta, w.u.Row(i), 0)
	}
}

// taming returns a factor for each chain's gradient, which keeps one on a steep slope from being thrown far.
func (w *WarmUp) taming() vec.Row {
	squares := make(vec.Row, w.u.Len)
	for i := range w.u.Dim {
		squares.AddSquared(squares, w.u.Row(i), 0)
	}
	limit := 25 * (linalg.Median(squares) + 4)
	for j, square := range squares {
		squares[j] = min(1, math.Sqrt(limit/square))
	}
	return squares
}

// approach takes the chains to the target. On a quadratic with the Hessian H, the covariances of
// some nudges and of the changes in the gradients satisfy U = HZH, wherever the chains are. That gives H, and L follows its inverse.
func (w *WarmUp) approach() {
	root := func(v float64) float64 { return math.Sqrt(max(v, 1e-30)) }
	for step, calm := 0, 0; step < 800 && calm < 30; step++ {
		if step < 30 || step%5 == 0 {
			nudges, changes := w.nudge(step)
			half := momentsOf(nudges).apply(root)
			inverse := momentsOf(changes).around(half).apply(func(v float64) float64 { return 1 / root(v) })
			w.metric.stretch(inverse.around(half), 0.5, 1e-4, 4)
		}
		if w.step(4*pace) > 0.4 {
			w.metric.stretch(momentsOf(w.u), 0.5, 0.1, 0.1)
		}
		// Settled chains have gradients of mean 0, and of a size near 1.
		calm++
		for i := range w.u.Dim {
			if mean, sd := stat.MeanStdDev(w.u.Row(i), nil); math.Abs(mean) > 0.4*sd || sd > 3 {
				calm = min(calm, 0)
			}
		}
	}
}

// nudge returns a random move in z for each chain, and the change in u that it would bring. Both gradients have the same noise.
func (w *WarmUp) nudge(step int) (nudges, changes vec.Block) {
	seed, x := w.Env.Seed.For("approach"), w.x
	nudges = vec.NewBlock(x.Dim, x.Len)
	for i := range x.Dim {
		seed.Stream(step, 1+i).Normal(nudges.Row(i))
	}
	w.x = vec.BlockOf(x.Dim, x.Len, x.Flat())
	w.metric.Spread(w.x, nudges)
	w.measure(seed.Stream(step, 0))
	w.x, changes = x, vec.BlockOf(x.Dim, x.Len, w.u.Flat())
	w.measure(seed.Stream(step, 0))
	for i := range x.Dim {
		changes.Row(i).Sub(changes.Row(i), w.u.Row(i))
	}
	for j := changes.NonFinite(); j >= 0; j = changes.NonFinite() { // J is undefined there
		changes.SetPoint(j, nudges.Point(j))
	}
	return nudges, changes
}

// matchGradients gives the gradients the covariance I. The steps then suit the inside of a well, and any noise in the gradients.
func (w *WarmUp) matchGradients() {
	const steps = 50
	sum := momentsOf(w.u)
	sum.Zero()
	for range steps {
		w.step(2 * pace)
		sum.Add(sum.Dense, momentsOf(w.u).Dense)
	}
	sum.Scale(1.0/steps, sum.Dense)
	w.metric.stretch(sum, -0.5, 0.8, 1e4)
}

// memory returns a number of steps after which the chains have mostly forgotten their places.
// If they do not begin to within a budget, as behind a high barrier, it returns a small one, since more would be wasted.
func (w *WarmUp) memory() int {
	most := min(25_600, 4e9/(w.Work+w.x.Dim*min(w.x.Dim, mostCorrelated))/vec.Width)
	for steps := 100; ; steps *= 2 {
		before := w.metric.whiten(w.x)
		for range steps / 2 {
			w.step(2 * pace)
		}
		after := w.metric.whiten(w.x)
		widest, _ := Widest(after)
		kept := stat.Correlation(shadow(before, widest), shadow(after, widest), nil)
		for i := range after.Dim {
			kept = max(kept, stat.Correlation(before.Row(i), after.Row(i), nil))
		}
		spreading := stat.StdDev(shadow(after, widest), nil) > 1.25*stat.StdDev(shadow(before, widest), nil)
		switch {
		case !(kept > 0.35) && !spreading || 2*steps > most && kept < 0.8:
			return steps
		case 2*steps > most || steps >= 3200 && kept > 0.95:
			return 250
		}
	}
}
