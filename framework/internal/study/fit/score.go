package fit

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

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
	if m.ScaleUnknown {
		m.Scale = result.Number(max(0, got.Dot(want)/want.Dot(want)))
		want.Affine(cmp.Or(float64(m.Scale), 1), want, 0)
	}
	m.Covered = covered(m, cmp.Or(m.Scale, 1))
	got.Sub(got, want)
	m.RelativeError = result.Number(math.Sqrt(got.Dot(got) / want.Dot(want)))

	// Under budgets, each is charged at its price in the linear programme.
	if _, priced := p.withinTrueBudgets(); priced != nil {
		cost = priced
	}
	best := p.Usage(p.Always(p.Optimal(cost))).Dot(cost)
	m.Regret = result.Number(max(0, p.Usage(p.Always(p.best)).Dot(cost)-best))
	m.UniformRegret = result.Number(p.Usage(p.Uniform()).Dot(cost) - best)
	if m.Habit != nil {
		m.Habit.Regret = result.Number(max(0, p.Usage(p.Always(p.habitual())).Dot(cost)-best))
	}
	m.LossesCovered = p.lossesCovered(m, cost)
	if m.Regret < 1e-12*m.UniformRegret { // which is only rounding
		m.Regret = 0
	}
}

// covered returns the share of the advantages whose 95% intervals hold the true ones times a scale.
func covered(m *result.MDP, scale result.Number) result.Number {
	var held, all result.Number
	for s, row := range m.Advantages {
		for a, v := range row {
			if se := m.AdvantagesSE[s][a]; se > 0 {
				if all++; math.Abs(float64(v-scale*m.TrueAdvantages[s][a])) <= twoSided*float64(se) {
					held++
				}
			}
		}
	}
	return held / all
}

// lossesCovered is the same for the losses' intervals and bounds, on the same scale.
func (p *policy) lossesCovered(m *result.MDP, cost vec.Row) result.Number {
	var held, all result.Number
	for pair, loss := range p.Advantages(p.Always(p.best), markov.Repeated(cost, 1)).Point(0) {
		s, a, truth := pair/p.Actions, pair%p.Actions, cmp.Or(m.Scale, 1)*result.Number(loss)
		se, least := m.LossesSE[s][a], m.LossesAtLeast[s][a]
		if pair != p.best[s] && (se > 0 || least > 0) {
			if all++; truth >= least || math.Abs(float64(m.Losses[s][a]-truth)) <= twoSided*float64(se) {
				held++
			}
		}
	}
	return held / all
}
