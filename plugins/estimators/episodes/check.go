package episodes

import (
	"math"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// check asks how well the first half of the blocks predict the second. That is the evidence of all the
// blocks less that of the first half. If it takes much noise to predict them, the model is wrong.
func (s *scorer) check(guesses []guess, fit *plugin.Fit) {
	half := s.blocks / 2
	if half < 3 {
		fit.Note = strings.TrimSpace(fit.Note + " There are too few updates to check that the agent learns by policy gradient.")
		return
	}
	wandering, logits := math.Inf(-1), 0.0
	for _, noise := range []float64{1, 3, 10} {
		idle, sum := guess{learner: learner{pinned: free, spread: guesses[2].spread, noise: noise}, blocks: s.blocks, unknowns: make(vec.Row, s.unknowns())}, 0.0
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
		if _, ok := s.solve(&early); !ok {
			return -math.MaxFloat32
		}
		return max(-math.MaxFloat32, all.evidence-early.evidence-wandering)
	}
	noisy, exact := predict(likeliest(guesses[:2])), predict(likeliest(guesses[2:]))
	fit.MDP.Check = &result.LearnerCheck{Exact: result.Number(exact), Noisy: result.Number(noisy)}
	for _, r := range s.runs {
		updates := r.updates()
		fit.MDP.Check.Episodes += len(slices.Concat(updates[min(len(updates), half*s.perBlock):]...))
	}
	// A learner of another kind may differ only while it still learns fast. The evidence of all the blocks sees
	// that too, and is held out as well, since each block is predicted from those before it.
	throughout := likeliest(guesses).evidence - guesses[len(guesses)-1].evidence
	if noisy-exact > 15+0.003*logits || throughout > 30+0.006*logits {
		fit.Warnings = append(fit.Warnings, result.Warning{Code: "wrong-learner", Text: wrongLearner})
	}
}

const wrongLearner = "The agent's policy does not move as policy gradient on these episodes would move it. " +
	"If it learns in another way, such as Q-learning, the advantages and the policy here may be quite wrong, and their errors too small. " +
	"If it does learn by policy gradient, but with Adam, in very large steps, or from more episodes than were recorded, the best actions usually still hold. " +
	"Record every episode, and check the discount."
