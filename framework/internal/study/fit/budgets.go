package fit

import (
	"context"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// within returns the usage of the best policy that keeps some budgets, and the cost with each constraint added at its price.
// Both are nil if there are no budgets, or if no policy keeps them.
func (p *policy) within(cost vec.Row, budgetOf func(problem.Constraint) (float64, bool)) (usage, priced vec.Row) {
	var others []vec.Row
	var budgets []float64
	for k := 0; p.truth != nil && k < len(p.truth.Constraints); k++ {
		if budget, ok := budgetOf(p.truth.Constraints[k]); ok {
			others, budgets = append(others, slices.Concat(p.truth.Constraints[k].Cost...)), append(budgets, budget)
		}
	}
	if budgets == nil {
		return nil, nil
	}
	usage, prices := p.Within(cost, others, budgets)
	if usage == nil {
		return nil, nil
	}
	return usage, markov.Priced(cost, others, prices)
}

func (p *policy) withinFittedBudgets() (usage, priced vec.Row) {
	return p.within(p.cost, func(c problem.Constraint) (float64, bool) {
		fitted := p.fit.Constraints[c.Name]
		return float64(fitted.Budget), fitted.Active && fitted.Budget.Known()
	})
}

func (p *policy) withinTrueBudgets() (usage, priced vec.Row) {
	return p.within(slices.Concat(p.truth.Cost...), func(c problem.Constraint) (float64, bool) { return c.Budget, c.Penalty > 0 })
}

// optima returns what the optima of the linear programmes spend.
func (p *policy) optima() (all []result.Spending) {
	add := func(name string, usage vec.Row) {
		if usage != nil {
			all = append(all, spending(name, usage, p.truth))
		}
	}
	fitted, _ := p.withinFittedBudgets()
	add("best within the fitted budgets, under the fitted cost", fitted)
	if p.truth.Cost != nil {
		exact, _ := p.withinTrueBudgets()
		add("best within the true budgets, under the true cost", exact)
	}
	add("best with no budget, under the fitted cost", p.Usage(p.Always(p.Optimal(p.cost))))
	return all
}

func spending(name string, usage vec.Row, m *problem.MDP) result.Spending {
	s := result.Spending{Policy: name, Cost: study.Unknown, Constraints: map[string]result.Number{}}
	if m.Cost != nil {
		s.Cost = result.Number(usage.Dot(slices.Concat(m.Cost...)))
	}
	for _, c := range m.Constraints {
		s.Constraints[c.Name] = result.Number(usage.Dot(slices.Concat(c.Cost...)))
	}
	return s
}

// Spending is the study of what a sampler's draws spend, as policies of an MDP with constraints.
type Spending struct{}

func (Spending) Applies(in *study.Input) bool {
	m := in.Scenario.Problem.Spec.MDP
	return in.Sampled() && m != nil && m.Constraints != nil
}

func (Spending) Run(ctx context.Context, in *study.Input) (found study.Findings, _ error) {
	m := in.Scenario.Problem.Spec.MDP
	p, x := markov.Of(markov.Dense(m.Dynamics)), in.X.Slice(0, min(in.X.Len, 2048))
	usage := make(vec.Row, p.Pairs())
	for lo := 0; lo < x.Len && ctx.Err() == nil; lo += p.Width() {
		policy := m.Policy(x.Slice(lo, min(x.Len, lo+p.Width())))
		visits := p.Under(policy).Occupancy()
		for pair := range usage {
			usage[pair] += policy.Row(pair).Dot(visits.Row(pair/p.Actions)) / float64(x.Len)
		}
	}
	found.Spending = new(spending("the draws of "+in.Role.Name+", on average", usage, m))
	return found, ctx.Err()
}
