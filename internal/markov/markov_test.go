package markov

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/vec"
)

// random returns a process with three moves for each of three actions. If it alternates, every move changes the state's parity.
func random(states int, discount float64, alternates bool) (*Process, vec.Row) {
	rng := vec.Seed(1).Rand(states, 0)
	p := Process{States: states, Actions: 3, Discount: discount, Start: make([]float64, states), Choices: make([][]int, states)}
	p.Start[0] = 1
	var cost vec.Row
	for pair := range 3 * states {
		p.Choices[pair/3], cost = append(p.Choices[pair/3], pair), append(cost, rng.Float64())
		for range 3 {
			next := rng.IntN(states)
			if alternates {
				next = next&^1 | (pair/3+1)%2
			}
			p.Moves = append(p.Moves, Move{pair, next, 1.0 / 3})
		}
	}
	return New(p), cost
}

func TestEachSolverMeetsBellmansEquation(t *testing.T) {
	for _, c := range []struct {
		states                int
		discount              float64
		alternates, eliminate bool
	}{{10, 0.9, false, true}, {300, 0.9, false, false}, {300, 0.9999, false, false}, {300, 0.9999, true, false}} {
		p, cost := random(c.states, c.discount, c.alternates)
		if (p.cheap != nil) != c.eliminate {
			t.Errorf("%+v: it chose the other solver", c)
		}
		chains := p.Under(Repeated(p.Uniform(), 1))
		value, advantage := chains.Evaluate(Repeated(cost, 1))
		for s, pairs := range p.Choices {
			if mean := vec.Row(advantage.Point(0)[pairs[0]:][:3]).Sum(); math.Abs(mean) > 1e-9/(1-c.discount) {
				t.Fatalf("%+v: the advantages of state %d add up to %g", c, s, mean)
			}
		}
		if forward, backward := p.Usage(p.Uniform()).Dot(cost), chains.FromStart(value)[0]; math.Abs(forward/backward-1) > 1e-6 {
			t.Errorf("%+v: the cost is %v by visits, and %v by values", c, forward, backward)
		}
	}
}

// By duality, a policy within the budgets is optimal if its cost equals the least priced cost, less the budgets' worth.
func TestTheLinearProgrammeHasNoDualityGap(t *testing.T) {
	p, cost := random(40, 0.9, false)
	others := []vec.Row{make(vec.Row, len(cost)), make(vec.Row, len(cost))}
	for pair := range cost {
		others[0][pair], others[1][pair] = float64(pair%2), float64(pair%3/2)
	}
	budgets := vec.Row{4, 2}
	usage, prices := p.Within(cost, others, budgets)
	if usage == nil || prices.Min() <= 0 {
		t.Fatal("both budgets should bind:", prices)
	}
	priced := Priced(cost, others, prices)
	if gap := usage.Dot(cost) - p.Usage(p.Always(p.Optimal(priced))).Dot(priced) + prices.Dot(budgets); math.Abs(gap) > 1e-7 {
		t.Error("the gap is", gap)
	}
	if usage, _ := p.Within(cost, others, []float64{5, -1}); usage != nil {
		t.Error("a budget below 0 was kept")
	}
}
