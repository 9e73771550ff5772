// Package cost reads the cost off a sampler's draws, as −ln(density)/β, and asks how far the
// observations bear that out.
package cost

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/density"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/laplace"
)

// Study lists the minima of the recovered cost, and draws it where 95% of the draws lie.
type Study struct{}

// A recovery is the study's work on one sampler.
type recovery struct {
	*study.Input
	found study.Findings
}

func (Study) Applies(in *study.Input) bool { return in.Sampled() && !in.Killed() && !in.OnFit() }

func (Study) Run(_ context.Context, in *study.Input) (study.Findings, error) {
	s := &recovery{Input: in}
	var covered func(vec.Block) []bool
	if in.Passive() {
		covered = s.weighEvidence()
		if s.found.Evidence.Withheld {
			return s.found, nil
		}
	}
	if in.Earlier.Verdict == study.Astray {
		return s.found, nil
	}
	wells := density.FindWells(in.X)
	mixed, d := s.checkHopping(wells), density.NewMixture(in.X, wells, in.Cores)
	if d == nil {
		return s.found, nil
	}
	for _, p := range d.Peaks {
		if in.Earlier.W2 == nil && (in.Earlier.Doubtful || s.spreading()) { // nothing bounds how far the peaks are from J's
			break
		}
		minimum := result.Minimum{At: result.Numbers(p.At), Cost: study.Unknown, Share: result.Number(p.Share)}
		for _, se := range p.SE {
			if in.Earlier.FarOff || in.Earlier.Doubtful { // so the peaks may be as far from J's
				se = math.Hypot(se, float64(in.Earlier.W2.Value))
			}
			minimum.AtSE = append(minimum.AtSE, result.Number(se))
		}
		if mixed {
			minimum.Cost = result.Number((d.Peaks[0].Log - p.Log) / s.Scenario.Problem.Spec.Beta)
		}
		s.found.Minima = append(s.found.Minima, minimum)
	}
	if in.X.Dim <= 2 {
		s.drawOnGrid(d, covered)
	} else {
		within := s.costWithin(d, d.LeftOut(1024))
		s.compare(in.X.Slice(0, len(within)), within)
		s.drawProfiles()
	}
	return s.found, nil
}

// spreading reports whether the chains lay clearly closer together halfway through the run. Their peak then still shows their start.
func (s *recovery) spreading() bool {
	const growth = 1.2 // a free random walk's is √2
	before, after := s.Trace[len(s.Trace)/2], s.Trace[len(s.Trace)-1]
	for i := range after.Dim {
		if stat.StdDev(after.Row(i), nil) > growth*stat.StdDev(before.Row(i), nil) {
			return true
		}
	}
	return false
}

// costOf turns values of ln density into J − min J.
func (s *recovery) costOf(log vec.Row) vec.Row {
	beta, cost := s.Scenario.Problem.Spec.Beta, make(vec.Row, len(log))
	cost.Affine(-1/beta, log, log.Max()/beta)
	return cost
}

// costWithin is costOf, but NaN outside the region that holds 95% of the draws.
func (s *recovery) costWithin(d *density.Mixture, log vec.Row) vec.Row {
	cost, edge := s.costOf(log), d.Level(0.95)
	for j, v := range log {
		if v < edge {
			cost[j] = math.NaN()
		}
	}
	return cost
}

// checkHopping asks whether chains forget their well. If not, the wells' shares of the draws, and so
// their depths, show where the chains started. If the true law is known, its wells are taken, and only wrong shares count.
func (s *recovery) checkHopping(wells *density.Wells) (mixed bool) {
	const advice = "Lower problem.beta, or raise steps."
	if t := s.Earlier.Target; t != nil {
		exact := t.Draw(min(8192, t.Distinct()), s.Seed)
		if known := density.FindWells(exact); len(known.Members(exact)) >= len(wells.Members(exact)) {
			wells = known
		}
		_, want := label(wells, exact)
		_, got := label(wells, s.X)
		off := floats.Distance(got, want, math.Inf(1))
		if off < 0.005+3*math.Sqrt((1/float64(s.X.Len)+1/float64(exact.Len))*want.Max()*(1-want.Max())) {
			return true
		} else if got.Min() == 0 {
			s.found.Warn("unmixed", "problem.beta", "The chains never found a well that holds %.0f%% of the true law, since a high barrier lies between. %s",
				100*want[floats.MinIdx(got)], advice)
			return false
		}
	}
	before, was := label(wells, s.Trace[len(s.Trace)/10])
	after, now := label(wells, s.Trace[len(s.Trace)-1])
	stayed, n := 0.0, float64(len(after))
	for j, well := range after {
		if well == before[j] {
			stayed += 1 / n
		}
	}
	if chance := was.Dot(now); len(now) > 1 && (stayed-chance)/(1-chance) > max(0.15, 4/math.Sqrt(n)) { // Cohen's kappa
		s.found.Warn("unmixed", "problem.beta",
			"Chains seldom cross between the wells (%.0f%% end in the one that they first found), so the wells' depths show where the chains started. %s", 100*stayed, advice)
		return false
	}
	return true
}

// label returns the well of each point, and each well's share of the points.
func label(wells *density.Wells, x vec.Block) (labels []int, shares vec.Row) {
	labels = make([]int, x.Len)
	for k, members := range wells.Members(x) {
		shares = append(shares, float64(len(members))/float64(x.Len))
		for _, j := range members {
			labels[j] = k
		}
	}
	return labels, shares
}

// compare returns J − min J at the points, or nil without a J. It notes the root mean square
// difference from the recovered cost, where that is known, after a constant is taken off.
func (s *recovery) compare(points vec.Block, recovered vec.Row) vec.Row {
	if p := s.Scenario.Problem; p.Cost == nil || p.J != nil && p.J.Rows() > 10*laplace.TallRows { // that would take longer than the run
		return nil
	}
	truth := make(vec.Row, points.Len)
	s.Scenario.Problem.Cost.Value(truth, points)
	var misses []float64
	for j, v := range recovered {
		if miss := v - truth[j]; miss-miss == 0 {
			misses = append(misses, miss)
		}
	}
	_, rmse := stat.PopMeanStdDev(misses, nil)
	s.found.CostRMSE = new(result.Number(rmse))
	truth.Affine(1, truth, -truth[floats.MinIdx(truth)])
	return truth
}
