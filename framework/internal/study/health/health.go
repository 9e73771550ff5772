// Package health asks what can be said of a sampler without the true law: did its chains move,
// settle, and stay where the method works?
package health

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/mixing"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Study gives the diagnostics, and the verdict on whether the draws can be used.
// R̂ alone draws no warning, since many short chains can be exact together while each explores little.
type Study struct{}

func (Study) Applies(in *study.Input) bool { return in.Sampled() }

func (Study) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	reach := in.Series("out_of_reach")
	d := &result.Diagnostics{
		RHat: study.Unknown, ESS: study.Unknown, BarelyMoved: study.Unknown, Occupation: study.Unknown,
		OutOfReach: result.Number(reach[len(reach)-1]),
	}
	found.Diagnostics = d
	if diverged(in) {
		found.Verdict = study.Astray
		found.Warn("diverged", "step_size",
			"The chains are running away: their size grew by orders of magnitude in the run's second half. Lower step_size.")
		return found, nil
	}
	if !in.Resampled() { // resampled particles have no paths
		d.BarelyMoved = result.Number(barelyMoved(in))
		if d.BarelyMoved <= 0.5 && in.Part.FrozenAt == 0 {
			rhat, ess := mixing.Worst(in.Trace[len(in.Trace)/2:])
			d.RHat, d.ESS = result.Number(rhat), result.Number(ess)
		}
	}
	stranded := checkMotion(in, &found)
	checkPremises(in, &found)
	if !stranded {
		checkReach(in, &found)
	}
	if in.Passive() {
		checkOccupation(in, &found)
	}
	found.Doubtful = found.Warnings != nil || found.Symptom != nil
	return found, nil
}

// checkMotion asks whether the chains moved as they should.
// It reports whether they are stranded: so far out that no bandwidth would bring an observation in reach.
func checkMotion(in *study.Input, found *study.Findings) (stranded bool) {
	remedy := "Raise step_size or steps, or give a start near the target, of about its width."
	thrownShare := 0.0
	if in.PassiveLangevin() {
		thrownShare = thrown(in)
		remedy = "This sampler moves at the speed π², which is tiny in π's tails and in many dimensions. " +
			"Set start to a narrower law, or raise step_size."
	}
	still := found.Diagnostics.BarelyMoved
	found.Verdict = study.Astray
	switch {
	case in.Part.FrozenAt > 0 && slices.Equal(in.Trace[0].Flat(), in.Trace[len(in.Trace)-1].Flat()):
		found.Warn("frozen", "start", "Every chain began where π is 0, and never moved. Set start to a law inside [restart], or widen [restart].")
		return true
	case in.Part.FrozenAt > 0:
		found.Warn("frozen", "step_size",
			"By step %d every chain was where π is 0, and did not move again. Lower step_size, or widen [restart].", in.Part.FrozenAt)
	case thrownShare > 0.1:
		found.Warn("thrown", "step_size",
			"%.0f%% of the chains were thrown far into π's tails, where this sampler stands still. Lower step_size.", 100*thrownShare)
		return true
	case still > 0.5:
		found.Warn("frozen", "step_size",
			"%.0f%% of the chains did not move, so the draws show the start and not the target. %s", 100*still, remedy)
	case still > 0.05:
		found.Verdict = study.Usable
		found.Warn("barely-moved", "step_size", "%.0f%% of the chains barely moved. %s", 100*still, remedy)
	default:
		found.Verdict = study.Usable
		if in.Scenario.Problem.Moving == nil && in.Scenario.Annealing == nil { // or else the target itself moves
			checkSettled(in, found)
		}
	}
	return false
}

// checkSettled compares the chains' law halfway with that at the end.
func checkSettled(in *study.Input, found *study.Findings) {
	before, after := in.Trace[len(in.Trace)/2], in.Trace[len(in.Trace)-1]
	noise := math.Sqrt(2 / float64(after.Len))
	if quarter := len(in.Trace) / 4; in.Resampled() && quarter > 0 { // the particles of one moment share ancestors
		before, after, noise = joined(in.Trace[2*quarter:3*quarter]), joined(in.Trace[3*quarter:]), max(0.06, 2*noise)
	}
	for i := range after.Dim {
		mean0, sd0 := stat.MeanStdDev(before.Row(i), nil)
		mean1, sd1 := stat.MeanStdDev(after.Row(i), nil)
		if change := max(math.Abs(mean1-mean0), math.Abs(sd1-sd0)) / sd1; change > max(0.1, 5*noise) {
			found.Warn("unsettled", "steps",
				"The mean or the sd of %s changed by %.2f sd in the run's second half. Raise steps.", in.Record.Coordinates[i], change)
			return
		}
	}
}

// checkPremises looks for draws where the sampler's own premises fail.
func checkPremises(in *study.Input, found *study.Findings) {
	x := in.Trace[len(in.Trace)-1]
	values := make(vec.Row, x.Len)
	if p := in.Scenario.Problem; p.J != nil && p.Walls == nil && (p.J.Partial() || p.J.Rows() == 0) {
		p.Cost.Value(values, x)
		if share := undefinedShare(values); share > 0 {
			found.Warn("undefined", "problem.J",
				"%.1f%% of the draws lie where J is undefined, since a step can cross its edge. "+
					"Change variables so that J is defined everywhere, as with exp(x) for a positive quantity.", share)
		}
	}
	if in.PassiveLangevin() && !in.Pi.Gaussian() {
		in.Pi.LogDensity(values, vec.NewBlock(x.Dim, x.Len), x)
		if share := undefinedShare(values); share > 0 {
			found.Warn("outside-restart", "restart.density",
				"%.1f%% of the chains have stepped to where π is 0, and are stuck. "+
					"This sampler needs a restart.density that is smooth and positive everywhere.", share)
		}
	}
}

// checkReach asks whether the chains had observations near enough to use.
// Passive Langevin dynamics is built to wait for them, so for it only their number matters.
func checkReach(in *study.Input, found *study.Findings) {
	missed := found.Diagnostics.OutOfReach
	met := float64(1-missed) * float64(in.Steps())
	if missed > 0.5 && (!in.PassiveLangevin() || met < 30) {
		found.Warn("out-of-reach", "bandwidth",
			"In %.1f%% of steps a chain had no observation in reach. "+
				"Raise bandwidth, or raise problem.beta so that the draws stay where the learner has been.", 100*missed)
	}
}

// checkOccupation asks whether the learner's points follow π, as passive Langevin dynamics assumes.
func checkOccupation(in *study.Input, found *study.Findings) {
	d := found.Diagnostics
	if !in.Record.Fitted {
		d.Occupation = result.Number(occupation(in))
	}
	switch {
	case !in.PassiveLangevin():
	case in.Record.Fitted:
		found.Warn("occupation-bias", "plugin",
			"This sampler needs the density of the observed points, and was given a Gaussian fitted to them. Any misfit biases it.")
	case d.Occupation > study.LargestOccupation:
		found.Warn("occupation-bias", "learner.step_size",
			"The learner's points do not follow the restart law π (they are %.2f of its sd away), which biases this sampler at any step size. "+
				"Lower learner.step_size or learner.run_length.", d.Occupation)
	}
}
