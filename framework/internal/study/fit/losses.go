package fit

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// The normal law's quantiles for a 95% interval and a 95% bound.
const twoSided, oneSided = 1.96, 1.645

// givenUp reports whether the agent came to take a pair so seldom that it says no more of its cost: worse would look the same.
func (p *policy) givenUp(pair int) bool {
	const seldom = 0.1 // of its state's late visits
	return p.fit.Habit != nil && p.share(p.fit.Habit.Late, pair) < seldom
}

// describeLosses fills in the costs, and what each action loses against the best.
func (p *policy) describeLosses(m *result.MDP) {
	unknowns := func() []result.Number { return slices.Repeat([]result.Number{study.Unknown}, p.Pairs()) }
	costs, losses, errors, bounds := unknowns(), unknowns(), unknowns(), unknowns()
	sizeErrors := make(vec.Row, p.Pairs())
	for pair, se := range slices.Concat(m.AdvantagesSE...) {
		if !m.Advantages[pair/p.Actions][pair%p.Actions].Known() {
			continue
		}
		loss := p.gaps[pair]
		if loss <= p.rounding() {
			loss = 0
		}
		sizeErrors[pair] = p.fit.SizeError * loss
		costs[pair], losses[pair] = result.Number(p.cost[pair]), result.Number(loss)
		spread := math.Hypot(p.noise[pair], sizeErrors[pair])
		switch least := loss - oneSided*spread; {
		case pair == p.best[pair/p.Actions]:
			errors[pair] = 0
		case sizeErrors[pair] > 0 && least > 0 && p.givenUp(pair):
			bounds[pair] = result.Number(least)
		case se.Known():
			errors[pair] = result.Number(spread)
		}
	}
	m.Costs, m.Losses, m.LossesSE, m.LossesAtLeast = p.table(costs), p.table(losses), p.table(errors), p.table(bounds)
	if p.fit.Habit != nil { // of the costs that differ only by shaping, another agent learns this one soonest
		m.Costs = m.Losses
	}
	if p.fit.SizeError > 0 {
		m.AdvantagesSE = p.widened(sizeErrors)
	}
}

func (p *policy) table(byPair []result.Number) [][]result.Number {
	return slices.Collect(slices.Chunk(byPair, p.Actions))
}

// widened returns the advantages' errors, if each pair's cost has a further one of its own.
func (p *policy) widened(further vec.Row) [][]result.Number {
	draws := vec.NewBlock(p.Pairs(), vec.Width)
	for pair, sd := range further {
		vec.Seed(1).Stream(pair, 0).AddNormal(draws.Row(pair), sd/math.Sqrt(vec.Width))
	}
	errors := slices.Concat(p.fit.AdvantagesSE...)
	for pair, more := range lengths(p.Advantages(p.Uniform(), draws)) {
		errors[pair] = result.Number(math.Hypot(float64(errors[pair]), more))
	}
	return p.table(errors)
}
