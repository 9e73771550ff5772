package episodes

import (
	"cmp"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// choose fits the likeliest learner at several levels of noise, and returns the guesses from the most noise to none.
// With little noise a filter that is far off diverges, so each fit starts from one with more.
func (s *scorer) choose() []guess {
	at := func(noise float64, from guess, steps int) guess {
		from.noise = noise
		return s.improve(from, steps)
	}
	wild := at(3, s.firstGuess(), 2)
	loose := at(1, wild.pickLarge(), 3)
	tight := s.chooseLearner(at(0.3, loose.pickLarge(), 3))
	if sparser := tight.pickLarge(); !slices.Equal(sparser.large, tight.large) {
		tight = s.improve(sparser, 4)
	}
	if tight.pinned != free || tight.baseline || tight.spread != anyStart {
		if other := at(1, tight, 3); other.evidence > loose.evidence {
			loose = other
		}
	}
	if wild.evidence > tight.evidence {
		wild = at(3, loose, 6)
	}
	exact := at(0, tight, 6)
	// Large steps magnify any doubt about the start, so a uniform one may show its worth only once the noise is gone.
	if best := likeliest([]guess{wild, loose, tight}); exact.spread != uniformStart && exact.evidence < best.evidence-10*clearGain {
		best.spread = uniformStart
		if other := at(0, at(0.3, best, 2), 6); other.evidence > exact.evidence {
			exact = other
		}
	}
	return []guess{wild, loose, tight, exact}
}

func likeliest(guesses []guess) guess {
	return slices.MaxFunc(guesses, func(a, b guess) int { return cmp.Compare(a.evidence, b.evidence) })
}

// firstGuess has no costs. Its prior lets the busiest state's logits move by about 100.
func (s *scorer) firstGuess() guess {
	most := 0.0
	for _, one := range slices.Concat(s.kept...) {
		paid := 0.0
		for _, c := range one.cells {
			for _, row := range c.paid {
				paid += row[s.level]
			}
		}
		most = max(most, paid)
	}
	variance := math.Pow(100/most, 2)
	g := guess{learner: learner{pinned: free, spread: anyStart}, blocks: s.blocks}
	g.unknowns = make(vec.Row, s.size())
	g.kinds = slices.Concat(s.costKinds(), slices.Repeat([]int{firstKind}, s.decay-s.first), []int{decayKind})
	vec.Row(g.variances[:firstKind]).Fill(variance)
	g.variances[arrivalKind] = 0 // this model has none
	g.variances[firstKind], g.variances[decayKind] = anyStart, 1e-6
	return g
}

// chooseLearner tries a baseline, pinning an action, and a start at the uniform policy. The episodes alone do not say which action comes first.
func (s *scorer) chooseLearner(best guess) guess {
	try := func(margin float64, others ...learner) {
		rival := guess{estimate: estimate{evidence: math.Inf(-1)}}
		for _, l := range others {
			g := best
			g.learner = l
			s.measure(&g)
			if g.solve(); g.evidence > rival.evidence {
				rival = g
			}
		}
		// One step from another learner's unknowns gives only a rough evidence.
		const near = 20
		if rival.evidence > best.evidence-near {
			if rival = s.improve(rival, 4); rival.evidence > best.evidence+margin {
				best = rival
			}
		}
	}
	try(0, learner{free, true, anyStart, best.noise})
	var pinned []learner
	for action := 0; action < min(s.Actions, 8) && (action == 0 || !s.tabled); action++ {
		pinned = append(pinned, learner{action, best.baseline, anyStart, best.noise})
	}
	try(0, append(pinned, learner{0, !best.baseline, anyStart, best.noise})...) // neither change may help alone
	starts := []learner{{best.pinned, best.baseline, uniformStart, best.noise}}
	if len(s.runs) > 1 {
		starts = append(starts, learner{best.pinned, best.baseline, nearStart, best.noise})
	}
	// A first preference that is overlooked passes for a cost, so it takes clear evidence to rule one out.
	if try(clearGain, starts...); best.pinned != free || best.baseline {
		try(0, learner{best.pinned, !best.baseline, best.spread, best.noise})
	}
	return best
}
