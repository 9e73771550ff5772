package fit

import (
	"context"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// MDP is the study of a fitted C(s,a). It finds the best policy, and scores the fit if the true costs are known.
type MDP struct{}

func (MDP) Applies(in *study.Input) bool { return in.Fit != nil && in.Fit.MDP != nil }

func (MDP) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	fit, truth := in.Fit.MDP, in.Scenario.Problem.Spec.MDP
	policy := findPolicy(fit, truth)
	m := &result.MDP{
		States: policy.states, Actions: policy.actions, Available: policy.available(),
		Advantages: fit.Advantages, AdvantagesSE: fit.AdvantagesSE,
		WeightDecay: fit.WeightDecay, WeightDecaySE: fit.WeightDecaySE, Constraints: fit.Constraints,
		Note:          strings.TrimSpace(in.Fit.Note + " " + in.Learner.Caveat),
		RelativeError: study.Unknown, Regret: study.Unknown, UniformRegret: study.Unknown, Correlation: study.Unknown,
	}
	found.MDP = m
	policy.describe(m)
	policy.warn(in, &found)
	if places := in.Scenario.Positions; places != nil {
		found.Draw("answer", drawMap(m, &truth.Dynamics, places))
	}
	if truth != nil && truth.Cost != nil {
		policy.score(m)
		found.Draw("advantages", drawAgainstTruth(m))
	}
	if truth != nil && truth.Constraints != nil {
		m.Optima = policy.optima()
	}
	found.Draw("answer", drawAdvantages(m, policy.visits()))
	return found, nil
}

// score compares the fitted cost, and the policy found for it, with the truth.
func (p *policy) score(m *result.MDP) {
	cost := vec.Row(slices.Concat(p.truth.Cost...))
	advantages := p.Advantages(p.Uniform(), markov.Repeated(cost, 1)).Point(0)
	var got, want vec.Row
	for pair, v := range slices.Concat(m.Advantages...) {
		if !p.truth.Offers(pair/p.Actions, pair%p.Actions) {
			advantages[pair] = math.NaN()
		} else if v.Known() {
			got, want = append(got, float64(v)), append(want, advantages[pair])
		}
	}
	m.TrueAdvantages = slices.Collect(slices.Chunk(result.Numbers(advantages), p.Actions))
	m.Correlation = result.Number(stat.Correlation(got, want, nil))
	got.Sub(got, want)
	m.RelativeError = result.Number(math.Sqrt(got.Dot(got) / want.Dot(want)))

	// Under budgets, each is charged at its price in the linear programme.
	if _, priced := p.withinTrueBudgets(); priced != nil {
		cost = priced
	}
	best := p.Usage(p.Always(p.Optimal(cost))).Dot(cost)
	m.Regret = result.Number(max(0, p.Usage(p.Always(p.best)).Dot(cost)-best))
	m.UniformRegret = result.Number(p.Usage(p.Uniform()).Dot(cost) - best)
}
