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
	d := density.New(in.X, in.Cores)
	if d == nil {
		return s.found, nil
	}
	s.listMinima(d)
	if in.X.Dim <= 2 {
		s.drawOnGrid(d, covered)
	} else {
		within := s.costWithin(d, d.LeftOut(1024))
		s.compare(in.X.Slice(0, len(within)), within)
		s.drawProfiles()
	}
	return s.found, nil
}

func (s *recovery) listMinima(d *density.Estimate) {
	peaks := d.Peaks()
	for _, p := range peaks {
		s.found.Minima = append(s.found.Minima, result.Minimum{
			At:    result.Numbers(d.Position(p.Z)),
			Cost:  result.Number((peaks[0].Log - p.Log) / s.Scenario.Problem.Spec.Beta),
			Share: result.Number(p.Share),
		})
	}
	if w2 := s.Earlier.W2; len(peaks) > 1 && (w2 == nil || !w2.AtFloor) {
		s.checkHopping(d, peaks)
	}
}

// costOf turns values of ln density into J − min J.
func (s *recovery) costOf(log vec.Row) vec.Row {
	beta, cost := s.Scenario.Problem.Spec.Beta, make(vec.Row, len(log))
	cost.Affine(-1/beta, log, log.Max()/beta)
	return cost
}

// costWithin is costOf, but NaN outside the region that holds 95% of the draws.
func (s *recovery) costWithin(d *density.Estimate, log vec.Row) vec.Row {
	cost, edge := s.costOf(log), d.Level(0.95)
	for j, v := range log {
		if v < edge {
			cost[j] = math.NaN()
		}
	}
	return cost
}

// checkHopping asks whether chains forget their well. If not, the wells' shares of the draws, and so
// their depths, show where the chains started.
func (s *recovery) checkHopping(d *density.Estimate, peaks []density.Peak) {
	wells := func(x vec.Block) (labels []int, shares vec.Row) {
		z, shares := d.Whiten(x), make(vec.Row, len(peaks))
		for j := range z.Len {
			distances := make(vec.Row, len(peaks))
			for k, p := range peaks {
				distances[k] = floats.Distance(p.Z, z.Point(j), 2)
			}
			labels = append(labels, floats.MinIdx(distances))
			shares[labels[j]] += 1 / float64(z.Len)
		}
		return labels, shares
	}
	before, was := wells(s.Trace[len(s.Trace)/10])
	after, now := wells(s.Trace[len(s.Trace)-1])
	stayed, n := 0.0, float64(len(after))
	for j, well := range after {
		if well == before[j] {
			stayed += 1 / n
		}
	}
	if chance := was.Dot(now); (stayed-chance)/(1-chance) > max(0.15, 4/math.Sqrt(n)) { // Cohen's kappa
		s.found.Warn(
			"unmixed", "problem.beta",
			"Chains seldom cross between the wells (%.0f%% end in the one that they first found), so the wells' depths show where the chains started. Lower problem.beta, or raise steps.",
			100*stayed,
		)
		for k := range s.found.Minima {
			s.found.Minima[k].Cost = study.Unknown
		}
	}
}

// compare returns J − min J at the points, or nil without a J. It notes the root mean square
// difference from the recovered cost, where that is known, after a constant is taken off.
func (s *recovery) compare(points vec.Block, recovered vec.Row) vec.Row {
	if s.Scenario.Problem.Cost == nil {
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
