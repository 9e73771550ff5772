package reinforce

import (
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// Under a budget b, the penalty (ρ/2)·max(J_D − b, 0)² has the gradient of a cost D at the price
// ρ·max(J_D − b, 0). An agent knows its own J_D exactly, since a noisy one would round off the
// corner. It takes the gradient from its episodes, as it does that of C.

// A budget is a constraint that has a penalty.
type budget struct {
	problem.Constraint
	cost []float64 // by pair
}

func (w *world) findBudgets() {
	for _, c := range w.Constraints {
		if c.Penalty > 0 {
			cost := make([]float64, len(w.cost))
			copy(cost, slices.Concat(c.Cost...))
			w.budgets = append(w.budgets, budget{c, cost})
		}
	}
}

func (s *simulator) setPrices(policy vec.Block) {
	for lo, width := 0, s.process.Width(); lo < policy.Len && s.budgets != nil; lo += width {
		hi := min(policy.Len, lo+width)
		chains := s.process.Under(policy.Slice(lo, hi))
		for k, b := range s.budgets {
			price := s.prices.Row(k)[lo:hi]
			price.Affine(b.Penalty, chains.FromStart(chains.Values(markov.Repeated(b.cost, hi-lo))), -b.Penalty*b.Budget)
			price.AtLeast(price, 0)
		}
	}
}

// charge adds each budget's cost-to-go, at its price, to the returns of the last episode.
func (s *simulator) charge(n int) {
	for k, b := range s.budgets {
		clear(s.toGo[:])
		prices := s.prices.Row(k)
		for t := s.horizon - 1; t >= 0; t-- {
			for j, pair := range s.path[t][:n] {
				s.toGo[j] += s.discounts[t] * b.cost[pair] * prices[j]
				s.returns[pair][j] += s.toGo[j]
			}
		}
	}
}
