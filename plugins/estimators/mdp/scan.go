package mdp

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// admit makes active the candidate that best explains the residuals, if one that is untried may.
func (s *search) admit() bool {
	var best *candidate
	strongest := beyondChance - 1.0 // the joint fit has the last word
	for _, c := range s.candidates {
		if !c.tried {
			if evidence := s.scan(c); evidence > strongest {
				best, strongest = c, evidence
			}
		}
	}
	if best != nil {
		best.active, best.tried = true, true
	}
	return best != nil
}

// scan gives a candidate the budget and the penalty that best explain the residuals along its
// gradient, and returns the penalty in standard errors. A constant multiple of that gradient is
// always allowed for, since a change in C has the same effect.
func (s *search) scan(c *candidate) (evidence float64) {
	const tries = 40
	lengths, along := markov.Products(c.gradient, c.gradient), markov.Products(c.gradient, s.residuals)
	// last regresses on a constant and some factors, and returns the last one's weight and its error.
	last := func(factors ...vec.Row) (weight, se float64) {
		factors = append([]vec.Row{slices.Repeat(vec.Row{1}, len(lengths))}, factors...)
		weights, pulls := s.solve(len(factors),
			func(k, l int) vec.Row { return times(times(factors[k], factors[l]), lengths) },
			func(k int) vec.Row { return times(factors[k], along) })
		return weights[len(factors)-1], s.estimate.Error(pulls[len(factors)-1])
	}
	sorted, budget := slices.Sorted(slices.Values(c.spent)), 0.0
	for k := range tries {
		c.budget = sorted[k*len(sorted)/tries]
		excess, _ := c.excess()
		if penalty, se := last(excess); penalty > evidence*se {
			evidence, budget, c.penalty = penalty/se, c.budget, penalty
		}
	}
	// The budget shows only if the penalty's rise bends there, and is not one straight line.
	c.budget = budget
	excess, _ := c.excess()
	bend, se := last(c.spent, excess)
	if c.unknownBudget = !(bend > (beyondChance-1)*se); c.unknownBudget {
		c.budget = sorted[0]
	}
	return evidence
}

func times(a, b vec.Row) vec.Row {
	product := make(vec.Row, len(a))
	product.Mul(a, b)
	return product
}

// solve solves normal equations that are given row by row. It also returns each cluster's pull on each unknown.
func (s *search) solve(n int, gram func(k, l int) vec.Row, right func(k int) vec.Row) (weights vec.Row, pulls []vec.Row) {
	if n == 0 {
		return nil, nil
	}
	clusters := s.estimate.Pulls.Len
	byCluster := func(rows vec.Row) vec.Row {
		sums := make(vec.Row, clusters)
		for j, v := range rows {
			sums[s.data.Run[j]%clusters] += v
		}
		return sums
	}
	e := infer.Equations{Gram: mat.NewSymDense(n, nil), Right: make(vec.Row, n), Total: math.Inf(1)}
	grams, scores := make([]vec.Row, n*n), vec.NewBlock(n, clusters)
	for k := range n {
		copy(scores.Row(k), byCluster(right(k)))
		e.Right[k] = scores.Row(k).Sum()
		for l := range k + 1 {
			sums := byCluster(gram(k, l))
			grams[k*n+l], grams[l*n+k] = sums, sums
			e.Gram.SetSym(k, l, sums.Sum())
		}
	}
	solution := e.Solve(nil)
	for k := range n {
		for l, weight := range solution.Weights {
			scores.Row(k).AddScaled(scores.Row(k), -weight, grams[k*n+l])
		}
		pulls = append(pulls, scores.Row(k))
	}
	for c := range clusters {
		scores.SetPoint(c, solution.Divide(scores.Point(c)))
	}
	return solution.Weights, pulls
}
