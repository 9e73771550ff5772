package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// MDP is the study of a fitted C(s,a). It finds the best policy, and scores the fit if the true costs are known.
type MDP struct{}

func (MDP) Applies(in *study.Input) bool { return in.Fit != nil && in.Fit.MDP != nil }

func (MDP) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	fit, truth := in.Fit.MDP, in.Scenario.Problem.Spec.MDP
	m := &result.MDP{
		States: truth.States, Actions: truth.Actions,
		Advantages: fit.Advantages, AdvantagesSE: fit.AdvantagesSE,
		WeightDecay: fit.WeightDecay, WeightDecaySE: fit.WeightDecaySE,
		Note:          in.Learner.Caveat,
		RelativeError: study.Unknown, Regret: study.Unknown, UniformRegret: study.Unknown,
	}
	visits := findPolicy(&truth.Dynamics, m)
	found.MDP = m
	if places := in.Scenario.Positions; places != nil {
		found.Draw("answer", drawMap(m, &truth.Dynamics, places))
	}
	if truth.Cost != nil {
		scoreMDP(m, truth)
		found.Draw("advantages", drawAgainstTruth(m))
	}
	found.Draw("answer", drawAdvantages(m, visits))
	return found, nil
}

// findPolicy fills in the actions that are best under the fitted cost. It returns how often that policy visits each state.
func findPolicy(d *problem.Dynamics, m *result.MDP) (visits []float64) {
	cost := make([][]float64, len(m.Advantages))
	for s, row := range m.Advantages {
		cost[s] = make([]float64, len(row))
		for a, v := range row {
			if v.Known() {
				cost[s][a] = float64(v)
			}
		}
	}
	choices := optimal(d, cost)
	value, excess, occupancy := d.Evaluate(deterministic(choices, len(d.Actions)), cost)
	rounding := 1e-9 * floats.Norm(value.Point(0), math.Inf(1))
	m.Policy, m.Best = make([]string, len(d.States)), make([][]string, len(d.States))
	for s, chosen := range choices {
		m.Best[s] = []string{}
		if !m.Advantages[s][0].Known() {
			continue
		}
		m.Policy[s] = d.Actions[chosen]
		for a, action := range d.Actions {
			// A state's advantages sum to 0, so their errors may well be opposite, and add up.
			noise := float64(m.AdvantagesSE[s][a] + m.AdvantagesSE[s][chosen])
			if gap := excess.Row(s*len(d.Actions) + a)[0]; gap <= rounding || gap <= 2*noise {
				m.Best[s] = append(m.Best[s], action)
			}
		}
	}
	return occupancy.Point(0)
}

// scoreMDP compares a recovered cost with the true one.
func scoreMDP(r *result.MDP, truth *problem.MDP) {
	d, actions := &truth.Dynamics, len(truth.Actions)
	uniform, advantage, _ := d.Evaluate(d.Policy(vec.NewBlock(d.Dim(), 1)), truth.Cost)
	var miss, size float64
	var chosen []int
	for s, row := range slices.Collect(slices.Chunk(advantage.Point(0), actions)) {
		r.TrueAdvantages, chosen = append(r.TrueAdvantages, result.Numbers(row)), append(chosen, max(0, slices.Index(d.Actions, r.Policy[s])))
		for a, want := range row {
			if got := r.Advantages[s][a]; got.Known() {
				miss, size = miss+(float64(got)-want)*(float64(got)-want), size+want*want
			}
		}
	}
	cost := func(choices []int) float64 {
		value, _, _ := d.Evaluate(deterministic(choices, actions), truth.Cost)
		return vec.Row(d.Start).Dot(value.Point(0))
	}
	best := cost(optimal(d, truth.Cost))
	r.RelativeError = result.Number(math.Sqrt(miss / size))
	r.Regret, r.UniformRegret = result.Number(max(0, cost(chosen)-best)), result.Number(vec.Row(d.Start).Dot(uniform.Point(0))-best)
}

func deterministic(choices []int, actions int) vec.Block {
	policy := vec.NewBlock(len(choices)*actions, 1)
	for s, a := range choices {
		policy.Row(s*actions + a)[0] = 1
	}
	return policy
}

// optimal returns the best action in each state, by policy iteration.
func optimal(d *problem.Dynamics, cost [][]float64) []int {
	choices, actions := make([]int, len(d.States)), len(d.Actions)
	for improved := true; improved; {
		improved = false
		value, advantage, _ := d.Evaluate(deterministic(choices, actions), cost)
		values := vec.Row(value.Point(0))
		rounding := 1e-10 * max(values.Max(), -values.Min())
		for s, row := range slices.Collect(slices.Chunk(advantage.Point(0), actions)) {
			if least := slices.Min(row); least < row[choices[s]]-rounding {
				choices[s], improved = slices.Index(row, least), true
			}
		}
	}
	return choices
}
