package bound

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// chooseM returns the m that gives the theorem its best case. Any m up to L_grad meets A3.2 with some b,
// and the bound grows with b. One under which the run meets every hypothesis comes before any other.
func (s *Setting) chooseM(run *Run) float64 {
	trial := *s
	if s.given.Schedule { // it is fixed before the learner starts, and so must not depend on the learner
		trial.inputs, run = maps.Clone(s.inputs), nil
		trial.inputs["zeta"] = 0
		delete(trial.inputs, "eta")
	}
	best, least, meets := s.inputs["L_grad"], math.Inf(1), false
	low, high := 1e-6*best, best
	for range 4 {
		grid := floats.LogSpan(make([]float64, 25), low, high)
		grid[len(grid)-1] = high // exactly, since b may be 0 there
		for _, m := range grid {
			b := trial.at(m, run)
			met := !slices.ContainsFunc(b.hypotheses(), unmet)
			if met && !meets || met == meets && b.lnBound < least {
				best, least, meets = m, b.lnBound, met
			}
		}
		ratio := grid[1] / grid[0]
		low, high = best/ratio, min(best*ratio, s.inputs["L_grad"])
	}
	return best
}
