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
	loose := at(1, s.pickLarge(wild), 3)
	tight := s.chooseLearner(at(0.3, s.pickLarge(loose), 3))
	if sparser := s.pickLarge(tight); !slices.Equal(sparser.large, tight.large) {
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
	return []guess{wild, loose, tight, at(0, tight, 6)}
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
	return guess{
		learner: learner{pinned: free, spread: anyStart}, blocks: s.blocks,
		unknowns: make(vec.Row, s.unknowns()), variances: [kinds]float64{variance, variance, variance, variance, 1e-6},
	}
}

// chooseLearner tries a baseline, pinning an action, and a start at the uniform policy. The episodes alone do not say which action comes first.
func (s *scorer) chooseLearner(best guess) guess {
	try := func(others ...learner) {
		rival := guess{evidence: math.Inf(-1)}
		for _, l := range others {
			g := best
			g.learner = l
			s.measure(&g)
			if s.solve(&g); g.evidence > rival.evidence {
				rival = g
			}
		}
		// One step from another learner's unknowns gives only a rough evidence.
		const near = 20
		if rival.evidence > best.evidence-near {
			if rival = s.improve(rival, 4); rival.evidence > best.evidence {
				best = rival
			}
		}
	}
	try(learner{free, true, anyStart, best.noise})
	var pinned []learner
	for action := 0; action < min(s.Actions, 8) && (action == 0 || !s.tabled); action++ {
		pinned = append(pinned, learner{action, best.baseline, anyStart, best.noise})
	}
	try(append(pinned, learner{0, !best.baseline, anyStart, best.noise})...) // neither change may help alone
	if try(learner{best.pinned, best.baseline, uniformStart, best.noise}); best.pinned != free || best.baseline {
		try(learner{best.pinned, !best.baseline, best.spread, best.noise})
	}
	return best
}
