package markov

import (
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"

	"github.com/qsim-project/qsim/framework/vec"
)

// Within solves the linear programme of a constrained MDP: the least expected cost among the
// policies that keep each other cost within its budget. It returns that policy's usage of each pair,
// and the price of a unit of each budget. It returns nil if no policy keeps them.
//
// The optimum mixes a few deterministic policies. They are found one at a time, each as the best
// under the prices of the mixture so far (Dantzig and Wolfe's column generation).
func (p *Process) Within(cost vec.Row, others []vec.Row, budgets []float64) (usage, prices vec.Row) {
	const rounds = 500
	var usages, totals []vec.Row // of each policy so far; a total is its cost, and then its excess over each budget
	var weights vec.Row
	prices = make(vec.Row, len(others))
	for range rounds {
		next := p.Usage(p.Always(p.Optimal(Priced(cost, others, prices))))
		total := vec.Row{next.Dot(cost)}
		for k, other := range others {
			total = append(total, next.Dot(other)-budgets[k])
		}
		worth := func(total vec.Row) float64 { return total[0] + prices.Dot(total[1:]) }
		asGood := func(known vec.Row) bool { return worth(known) <= worth(total)+1e-10*max(worth(total), -worth(total)) }
		if slices.ContainsFunc(totals, asGood) {
			break
		}
		usages, totals = append(usages, next), append(totals, total)
		if weights, prices = mix(totals, ceilings(cost, others)); weights == nil {
			return nil, nil
		}
	}
	usage = make(vec.Row, p.Pairs())
	for i, one := range usages {
		usage.AddScaled(usage, weights[i], one)
	}
	for k, other := range others {
		if usage.Dot(other) > budgets[k]+1e-6*largest(other) {
			return nil, nil
		}
	}
	return usage, prices
}

// Priced returns a cost with each other cost added at its price.
func Priced(cost vec.Row, others []vec.Row, prices []float64) vec.Row {
	sum := slices.Clone(cost)
	for k, price := range prices {
		sum.AddScaled(sum, price, others[k])
	}
	return sum
}

func largest(cost vec.Row) float64 { return max(cost.Max(), -cost.Min(), 1e-100) }

// ceilings returns a price for each budget that is too high to be worth paying.
func ceilings(cost vec.Row, others []vec.Row) (prices []float64) {
	for _, other := range others {
		prices = append(prices, 1e5*largest(cost)/largest(other))
	}
	return prices
}

// mix returns the best weights for some policies, if any excess can be bought at a ceiling, and the prices at that optimum.
func mix(totals []vec.Row, ceilings []float64) (weights, prices vec.Row) {
	n, budgets := len(totals), len(ceilings)
	// The columns are the weights, what is bought of each budget, and what is left of it.
	a, costs := mat.NewDense(1+budgets, n+2*budgets, nil), make([]float64, n+2*budgets)
	for i, total := range totals {
		costs[i] = total[0]
		a.SetCol(i, append([]float64{1}, total[1:]...))
	}
	basis := []int{0}
	for k, ceiling := range ceilings {
		costs[n+k] = ceiling
		a.Set(1+k, n+k, -1)
		a.Set(1+k, n+budgets+k, 1)
		if totals[0][1+k] > 0 {
			basis = append(basis, n+k)
		} else {
			basis = append(basis, n+budgets+k)
		}
	}
	_, x, err := lp.Simplex(costs, a, append([]float64{1}, make([]float64, budgets)...), 1e-10, basis)
	if err != nil {
		return nil, nil
	}
	// The dual has a free level and the prices. Its rows are the columns above.
	objective, dualA, dualB := lp.Convert(append([]float64{-1}, make([]float64, budgets)...), a.T(), costs, nil, nil)
	_, y, err := lp.Simplex(objective, dualA, dualB, 1e-10, nil)
	if err != nil {
		return nil, nil
	}
	for k := range budgets { // Convert splits each variable into its positive and its negative part
		prices = append(prices, max(0, y[2+budgets+k]-y[1+k]))
	}
	return x[:n], prices
}
