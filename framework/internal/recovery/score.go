package recovery

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Score compares a recovered cost with the true one.
func Score(r *result.MDP, truth *problem.MDP) {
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
