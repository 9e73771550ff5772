package fit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/english"
)

// This file sets the fitted policy beside what the agent itself came to do.

// habitual returns the pair that the agent took most in each state: late in its runs, or failing that at any time.
func (p *policy) habitual() []int {
	h, pairs := p.fit.Habit, slices.Repeat([]int{-1}, p.States)
	for s, choices := range p.Choices {
		if len(choices) > 0 {
			pairs[s] = slices.MaxFunc(choices, func(a, b int) int {
				return cmp.Or(cmp.Compare(h.Late[a], h.Late[b]), cmp.Compare(h.All[a], h.All[b]))
			})
		}
	}
	return pairs
}

// share returns a pair's share of its state's counts. It is NaN if there are none.
func (p *policy) share(counts vec.Row, pair int) float64 {
	return counts[pair] / counts[pair/p.Actions*p.Actions:][:p.Actions].Sum()
}

// caution is the standard errors by which an action must seem better than the agent's habit, to replace it.
const caution = 0.25

// keepHabit improves on the habit where the evidence allows, by policy iteration. It never returns to an action that the agent gave up.
// It then raises the cost of each action that only seemed better, so that this policy is the best one.
func (p *policy) keepHabit() {
	pairs, rounding := p.habitual(), p.rounding()
	for changed := true; changed; {
		changed = false
		gaps, noise := p.against(pairs, p.cost)
		doubted := func(pair int) float64 { return gaps[pair] + caution*noise[pair] }
		for s, choices := range p.Choices {
			for _, pair := range choices {
				if p.known(s) && !p.givenUp(pair) && doubted(pair) < min(0, doubted(pairs[s]))-rounding {
					pairs[s], changed = pair, true
				}
			}
		}
		for pair := 0; pair < p.Pairs() && !changed; pair++ {
			p.cost[pair] -= 1.25 * min(0, gaps[pair]) // a little past a tie
		}
	}
}

func (p *policy) habit(m *result.MDP) *result.Habit {
	counts := p.fit.Habit
	h := &result.Habit{
		Policy: make([]string, p.States), Time: make([]result.Number, p.States), Departures: []result.Departure{},
		Ended: result.Number(counts.Ended), PolicyEnds: p.ends(), Regret: study.Unknown,
	}
	moves := vec.Row(counts.All).Sum()
	for s, pair := range p.habitual() {
		if h.Time[s] = result.Number(vec.Row(counts.All[s*p.Actions:][:p.Actions]).Sum() / moves); h.Time[s] == 0 || pair < 0 {
			continue
		}
		if h.Policy[s] = p.actions[pair%p.Actions]; m.Uncertain[s] {
			h.Open += h.Time[s]
		}
		if best := p.best[s]; best != pair && p.known(s) {
			h.Departures = append(h.Departures, result.Departure{
				State: s, Clear: !slices.Contains(m.Best[s], h.Policy[s]),
				Early: result.Number(p.share(counts.Early, best)), Late: result.Number(p.share(counts.Late, best)),
			})
		}
	}
	slices.SortStableFunc(h.Departures, func(a, b result.Departure) int { return cmp.Compare(h.Time[b.State], h.Time[a.State]) })
	return h
}

// ends reports whether the best policy can end an episode.
func (p *policy) ends() bool {
	goesOn := make(vec.Row, p.Pairs())
	for _, move := range p.Moves {
		goesOn[move.Pair] += move.Chance
	}
	for pair, usage := range p.Usage(p.Always(p.best)) {
		if usage > 0 && goesOn[pair] < 1-1e-6 {
			return true
		}
	}
	return false
}

// warnOfHabit says if the policy is open for most of the agent's time, or never ends an episode though the agent did.
func warnOfHabit(in *study.Input, found *study.Findings) {
	const mostly, often = 0.5, 0.1
	h := found.MDP.Habit
	if h.Open > mostly {
		advice := strings.TrimSpace("Record more agents, each from its first episode. " + in.Learner.Advice["uncertain-policy"])
		found.Warn("uncertain-policy", "", "The agent spent %s of its time in states whose best action rests on noise. "+
			"They are marked in the table. %s", english.Percent(h.Open), advice)
	}
	if h.Ended > often && !h.PolicyEnds {
		found.Warn("never-ends", "", "The fitted policy never ends an episode, though %s of the agent's late episodes came to their own end. "+
			"If that end was the agent's goal, the fit has missed it: check the discount and the column terminated.", english.Percent(h.Ended))
	}
}
