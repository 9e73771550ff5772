package fit

import (
	"context"
	"math"
	"slices"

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
		Policy:        bestPolicy(&truth.Dynamics, fit.Advantages),
		Note:          in.Learner.Caveat,
		RelativeError: study.Unknown, Regret: study.Unknown, UniformRegret: study.Unknown,
	}
	if truth.Cost != nil {
		scoreMDP(m, truth)
	}
	found.MDP = m
	found.Draw("advantages", drawAdvantages(m))
	return found, nil
}

// bestPolicy returns the optimal action in each state, or "" where the data do not tell.
func bestPolicy(d *problem.Dynamics, advantages [][]result.Number) []string {
	cost := make([][]float64, len(advantages))
	for s, row := range advantages {
		cost[s] = make([]float64, len(row))
		for a, v := range row {
			if v.Known() {
				cost[s][a] = float64(v)
			}
		}
	}
	policy := make([]string, len(d.States))
	for s, a := range optimal(d, cost) {
		if advantages[s][0].Known() {
			policy[s] = d.Actions[a]
		}
	}
	return policy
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

func drawAdvantages(m *result.MDP) result.Figure {
	f := result.Figure{
		Name: "advantages", Title: "The recovered cost C(s,a)",
		X: result.Axis{Label: "state, action"}, Y: result.Axis{Label: "advantage"},
		Caption: "Advantages under the uniform policy, with 95% intervals.",
	}
	recovered := result.Series{Label: "recovered", Style: "marks", Colour: 2}
	truth := result.Series{Label: "true", Style: "marks"}
	for s, state := range m.States {
		for a, action := range m.Actions {
			v, margin := float64(m.Advantages[s][a]), 1.96*float64(m.AdvantagesSE[s][a])
			place := float64(len(recovered.X))
			recovered.X, recovered.Y = append(recovered.X, place+0.1), append(recovered.Y, v)
			recovered.Low, recovered.High = append(recovered.Low, v-margin), append(recovered.High, v+margin)
			if m.TrueAdvantages != nil {
				truth.X, truth.Y = append(truth.X, place-0.1), append(truth.Y, float64(m.TrueAdvantages[s][a]))
			}
			f.X.Ticks = append(f.X.Ticks, state+", "+action)
		}
	}
	switch {
	case len(recovered.X) <= 4: // few enough to name
	case truth.X == nil:
		f.X = result.Axis{Label: "row of the table below, from 0"}
	default:
		f.X, f.Y.Label = result.Axis{Label: "true advantage"}, "recovered advantage"
		recovered.X = truth.Y
		ends := []float64{slices.Min(truth.Y), slices.Max(truth.Y)}
		truth = result.Series{Label: "exact", Style: "dashed", X: ends, Y: ends}
	}
	f.Series = []result.Series{truth, recovered}
	return f
}
