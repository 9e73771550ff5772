package episodes

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// check reports whether REINFORCE accounts for the episodes. It asks how well the first half of the blocks predict the second,
// which is the evidence of all the blocks less that of the first half. The model is wrong if that takes
// much noise, if a policy that wanders does better, if the policy jumps, or if the states move together.
// With too few blocks there are no figures.
func (s *scorer) check(guesses []guess) (_ *result.LearnerCheck, passed bool) {
	half := s.blocks / 2
	if half < 3 {
		return nil, true
	}
	wandering, logits := math.Inf(-1), 0.0
	for _, noise := range []float64{1, 3, 10} {
		idle, sum := guess{learner: learner{pinned: free, spread: guesses[2].spread, noise: noise}, blocks: s.blocks}, 0.0
		idle.unknowns = make(vec.Row, s.size())
		logits = 0
		s.each(&idle, len(s.runs), false, func(_ int, c *cell, f *filter, logLikelihood float64) {
			if c.block >= half {
				sum, logits = sum+logLikelihood, logits+min(float64(len(f.mean)), c.counts.Sum()-1)
			}
		})
		wandering = max(wandering, sum)
	}
	predict := func(all guess) float64 {
		early := all
		early.blocks = half
		s.measure(&early)
		if _, ok := early.solve(); !ok {
			return -math.MaxFloat32
		}
		return max(-math.MaxFloat32, all.evidence-early.evidence-wandering)
	}
	noisy, exact := predict(likeliest(guesses[:2])), predict(likeliest(guesses[2:]))
	check := &result.LearnerCheck{Exact: result.Number(exact), Noisy: result.Number(noisy)}
	for _, r := range s.runs {
		updates := r.updates()
		check.Episodes += len(slices.Concat(updates[min(len(updates), half*s.perBlock):]...))
	}
	// A learner of another kind may differ only while it still learns fast. The evidence of all the blocks sees
	// that too, and is held out as well, since each block is predicted from those before it.
	throughout := likeliest(guesses).evidence - guesses[len(guesses)-1].evidence
	needsNoise := noisy-exact > 15+0.003*logits || throughout > 30+0.006*logits
	coupled := s.coupling(likeliest(guesses)) > 2.33 // by chance one time in a hundred
	jumpy := s.jumps(guesses[len(guesses)-1])
	return check, !needsNoise && !coupled && !jumpy && exact > -2*clearGain
}

// surprise returns how far a count lies from its mean in standard deviations, and the variance of that.
// Both are damped where the count can hardly vary, so that one rare action does not decide a test.
func surprise(count, total, chance float64) (z, variance float64) {
	spread := total * chance * (1 - chance)
	return (count - total*chance) / math.Sqrt(1+spread), spread / (1 + spread)
}

// jumps reports whether the counts scatter clearly more than chance allows, as a greedy learner's do.
func (s *scorer) jumps(g guess) bool {
	var squares, expected float64
	s.each(&g, len(s.runs), false, func(_ int, c *cell, f *filter, _ float64) {
		for a, count := range c.counts {
			z, variance := surprise(count, c.counts.Sum(), f.policy[a])
			squares, expected = squares+z*z, expected+variance
		}
	})
	return squares > 1.1*expected+3*math.Sqrt(2*expected)
}

// coupling tests whether the states' policies move independently, as a table's do and a network's do not.
// It multiplies the surprises of different states at one action in one block, and returns the sum in standard errors.
func (s *scorer) coupling(g guess) float64 {
	var sum, variance float64
	var earlier vec.Block // the run's surprises so far, by block and action
	before := s.States
	s.each(&g, len(s.runs), false, func(state int, c *cell, f *filter, _ float64) {
		if state < before || state == before && c.block == 0 { // a new run
			earlier = vec.NewBlock(s.blocks, s.Actions)
		}
		before = state
		f.setPolicy(f.mean)
		product, others := 0.0, earlier.Row(c.block)
		for a, pair := range s.Choices[state] {
			z, _ := surprise(c.counts[a], c.counts.Sum(), f.policy[a])
			product += z * others[pair%s.Actions]
			others[pair%s.Actions] += z
		}
		sum, variance = sum+product, variance+product*product
		f.setPolicy(f.point)
	})
	return sum / math.Sqrt(variance)
}
