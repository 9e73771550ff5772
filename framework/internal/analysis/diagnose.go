package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/mixing"
	"github.com/qsim-project/qsim/framework/internal/wasserstein"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// diagnose finds what can be said without the true law. R̂ alone draws no warning, since many
// short chains can be exact together while each explores little.
func (s *sampler) diagnose() {
	reach := s.series("out_of_reach")
	d := &result.Diagnostics{RHat: unknown, ESS: unknown, BarelyMoved: unknown, OutOfReach: result.Number(reach[len(reach)-1]), Occupation: unknown}
	s.Diagnostics = d
	psgld := s.role.Plugin.Name == "psgld"
	if s.role.Options["as_printed"] == true {
		s.warn("as-printed", "With the paper's sign of ∇π, the chains aim at exp(−βJ)/π⁴ and not at the Gibbs law. Remove as_printed.")
	}
	diverged := s.diverged()
	if s.part.Series["effective"] == nil && !diverged { // resampled particles have no paths
		d.BarelyMoved = result.Number(s.barelyMoved())
		if d.BarelyMoved <= 0.5 && s.part.FrozenAt == 0 {
			rhat, ess := mixing.Worst(s.trace[len(s.trace)/2:])
			d.RHat, d.ESS = result.Number(rhat), result.Number(ess)
		}
	}
	remedy := "Raise step_size or steps, or give a start near the target, of about its width."
	thrown := 0.0
	if psgld {
		thrown = s.thrown()
		remedy = "psgld moves at the speed π², which is tiny in π's tails and in many dimensions. Set start to a narrower law, raise step_size, or use multikernel."
	}
	stranded := false // out of any bandwidth's reach
	switch {
	case diverged:
		s.warn("diverged", "The chains are running away: their size grew by orders of magnitude in the run's second half. Lower step_size.")
		return
	case s.part.FrozenAt > 0 && slices.Equal(s.trace[0].Flat(), s.trace[len(s.trace)-1].Flat()):
		s.warn("frozen", "Every chain began where π is 0, and never moved. Set start to a law inside [restart], or widen [restart].")
		stranded = true
	case s.part.FrozenAt > 0:
		s.warn("frozen", "By step %d every chain was where π is 0, and did not move again. Lower step_size, or widen [restart].", s.part.FrozenAt)
	case thrown > 0.1:
		s.warn("thrown", "%.0f%% of the chains were thrown far into π's tails, where psgld stands still. Lower step_size.", 100*thrown)
		stranded = true
	case d.BarelyMoved > 0.5:
		s.warn("frozen", "%.0f%% of the chains did not move, so the draws show the start and not the target. %s", 100*d.BarelyMoved, remedy)
	case d.BarelyMoved > 0.05:
		s.warn("barely-moved", "%.0f%% of the chains barely moved. %s", 100*d.BarelyMoved, remedy)
	default:
		s.checkSettled()
	}
	s.checkSupport()
	// psgld is built to wait for observations, so for it only their number matters.
	if met := float64(1-d.OutOfReach) * float64(s.role.Steps); !stranded && d.OutOfReach > 0.5 && (!psgld || met < 30) {
		s.warn(
			"out-of-reach",
			"In %.1f%% of steps a chain had no observation in reach. Raise bandwidth, or raise problem.beta so that the draws stay where the learner has been.",
			100*d.OutOfReach,
		)
	}
	if s.Passive && !s.record.Fitted {
		d.Occupation = result.Number(s.occupation())
	}
	switch {
	case psgld && s.record.Fitted:
		s.warn(
			"occupation-bias",
			"psgld needs the density of the observed points, and was given a Gaussian fitted to them. Any misfit biases it. Use multikernel, which needs no such density.",
		)
	case psgld && d.Occupation > 0.15:
		s.warn(
			"occupation-bias",
			"The learner's points do not follow the restart law π (they are %.2f of its sd away), which biases psgld at any step size. Use multikernel, or lower learner.step_size or learner.run_length.",
			d.Occupation,
		)
	}
}

// astray reports whether diagnose found that the draws say nothing of the cost.
func (s *sampler) astray() bool { return warns(s.Warnings, "diverged", "thrown", "frozen") }

func (s *sampler) diverged() bool {
	size := func(x vec.Block) float64 {
		all := vec.Row(x.Flat())
		return max(all.Max(), -all.Min())
	}
	return len(s.trace) > 4 && size(s.trace[len(s.trace)-1]) > 1000*size(s.trace[len(s.trace)/2])
}

// thrown returns the share of chains that end where π is positive, but under a thousandth of what it was at their start.
// psgld moves a million times more slowly there, so it is long steps that take them so far.
func (s *sampler) thrown() float64 {
	first, last := s.trace[0], s.trace[len(s.trace)-1]
	before, after, gradient := make(vec.Row, first.Len), make(vec.Row, first.Len), vec.NewBlock(first.Dim, first.Len)
	s.pi.LogDensity(before, gradient, first)
	s.pi.LogDensity(after, gradient, last)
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
func (s *sampler) barelyMoved() (share float64) {
	if s.x.Len == 1 {
		return math.NaN()
	}
	n := s.trace[0].Len
	for i, sd := range s.SD {
		moved, step := make(vec.Row, n), make(vec.Row, n)
		for k := 1; k < len(s.trace); k++ {
			step.Sub(s.trace[k].Row(i), s.trace[k-1].Row(i))
			moved.MulAdd(step, step, moved)
		}
		still := slices.DeleteFunc(moved, func(v float64) bool { return v > 0.01*float64(sd*sd) })
		share = max(share, float64(len(still))/float64(n))
	}
	return share
}

// checkSupport looks for draws where the sampler's own premises fail.
func (s *sampler) checkSupport() {
	x := s.trace[len(s.trace)-1]
	values := make(vec.Row, x.Len)
	share := func() float64 {
		return 100 * float64(len(slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return result.Number(v).Known() }))) / float64(x.Len)
	}
	if s.Problem.J != nil && s.Problem.Walls == nil {
		s.Problem.Cost.Value(values, x)
		if share() > 0 {
			s.warn(
				"undefined",
				"%.1f%% of the draws lie where J is undefined, since a step can cross its edge. Change variables so that J is defined everywhere, as with exp(x) for a positive quantity.",
				share(),
			)
		}
	}
	if s.role.Plugin.Name == "psgld" && !s.pi.Gaussian() {
		s.pi.LogDensity(values, vec.NewBlock(x.Dim, x.Len), x)
		if share() > 0 {
			s.warn(
				"outside-restart",
				"%.1f%% of the chains have stepped to where π is 0, and are stuck. psgld needs a restart.density that is smooth and positive everywhere.",
				share(),
			)
		}
	}
}

// checkSettled compares the chains' law halfway with that at the end.
func (s *sampler) checkSettled() {
	before, after := s.trace[len(s.trace)/2], s.trace[len(s.trace)-1]
	noise := math.Sqrt(2 / float64(after.Len))
	if s.part.Series["effective"] != nil {
		noise *= 3
	}
	for i := range after.Dim {
		mean0, sd0 := stat.MeanStdDev(before.Row(i), nil)
		mean1, sd1 := stat.MeanStdDev(after.Row(i), nil)
		if change := max(math.Abs(mean1-mean0), math.Abs(sd1-sd0)) / sd1; change > max(0.1, 5*noise) {
			s.warn("unsettled", "The mean or the sd of %s changed by %.2f sd in the run's second half. Raise steps.", s.record.Coordinates[i], change)
			return
		}
	}
}

// occupation returns how far the observed θ are from π, less what their number accounts for.
func (s *sampler) occupation() (worst float64) {
	if !s.pi.HasDensity() {
		return math.NaN()
	}
	theta := s.seen.Theta
	for i := range min(theta.Dim, 16) {
		line := wasserstein.NewLine(quantiles(s.pi, i, 2048), theta.Len)
		distance := line.Distance(slices.Clone(theta.Row(i))) / s.pi.SD[i]
		worst = max(worst, math.Sqrt(max(0, distance*distance-9/float64(theta.Len))))
	}
	return worst
}

func quantiles(law *problem.Law, i, n int) vec.Row {
	out := make(vec.Row, n)
	for k := range out {
		out[k] = law.Quantile(i, (float64(k)+0.5)/float64(n))
	}
	return out
}
