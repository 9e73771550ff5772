package cost

import (
	"slices"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// weighEvidence asks how far the observations bear the draws out. It returns a test of whether
// points have an observation near. All lengths here are in the draws' standard deviations.
func (s *recovery) weighEvidence() func(vec.Block) []bool {
	scale := func(x vec.Block) vec.Block {
		out := vec.NewBlock(x.Dim, x.Len)
		for i, sd := range s.Part.SD {
			out.Row(i).Affine(1/max(float64(sd), 1e-150), x.Row(i), 0)
		}
		return out
	}
	s.found.Evidence = &result.Evidence{Uncovered: study.Unknown, Halves: study.Unknown, EarlyLate: study.Unknown}
	if s.X.Len < 8 {
		return nil
	}
	theta, draws := scale(s.Seen.Theta), scale(s.X.Slice(0, min(s.X.Len, 512)))
	// In many dimensions all points are far apart, so near is judged by the draws' own spacing.
	var spacings []float64
	for j := range draws.Len / 4 {
		spacings = append(spacings, squaredDistances(make(vec.Row, draws.Len-j-1), draws.Slice(j+1, draws.Len), draws.Point(j)).Min())
	}
	near, squares := max(0.3*0.3*float64(draws.Dim), 3*linalg.Median(spacings)), make(vec.Row, 2048)
	covered := func(x vec.Block) (flags []bool) {
		for j := range x.Len {
			found, point := false, x.Point(j)
			for lo := 0; lo < theta.Len && !found; lo += len(squares) {
				part := theta.Slice(lo, min(theta.Len, lo+len(squares)))
				found = squaredDistances(squares[:part.Len], part, point).Min() < near
			}
			flags = append(flags, found)
		}
		return flags
	}
	e := s.found.Evidence
	e.Uncovered = 1 - result.Number(len(slices.DeleteFunc(covered(draws), func(ok bool) bool { return !ok })))/result.Number(draws.Len)
	if e.Uncovered > 0.25 && s.Earlier.Verdict == study.Usable {
		s.found.Warn(
			"no-evidence", "problem.beta",
			"%.0f%% of the draws lie where the learner was never seen, so the cost there is a guess. Raise problem.beta to keep the draws inside the data, or watch runs from more scattered starts.",
			100*e.Uncovered,
		)
	}
	e.Withheld = e.Uncovered > 0.5 || s.Learner.Narrow
	if (s.Scenario.Problem.Cost == nil || s.Seen.Ages != nil) && s.X.Dim <= 12 {
		s.compareParts(theta, draws.Slice(0, min(draws.Len, 96)), near)
	}
	return func(x vec.Block) []bool { return covered(scale(x)) }
}

func squaredDistances(dst vec.Row, x vec.Block, point []float64) vec.Row {
	dst.Fill(0)
	for i, v := range point {
		dst.AddSquared(dst, x.Row(i), v)
	}
	return dst
}
