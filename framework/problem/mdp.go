package problem

import (
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// Dynamics is a Markov decision process without its costs.
//
// A point θ stands for a softmax policy in which each state's first action has logit 0. So it has a
// coordinate for each of the others, ordered by state and then action. Blocks over pairs have the row sA + a.
type Dynamics struct {
	States   []string  `json:"states"`
	Actions  []string  `json:"actions"`
	Start    []float64 `json:"start"`
	Discount float64   `json:"discount"`
	// Transitions are [state][action][next state]. What a law lacks of 1 is the chance that the episode ends.
	Transitions [][][]float64 `json:"transitions"`
	// Available is [state][action]. It is nil if every state offers every action.
	Available [][]bool `json:"available,omitempty"`
}

// An MDP is the cost J(θ) = Σ d_θ(s,a) C(s,a) + (λ/2)|θ|², where d_θ is the discounted occupancy
// (Snow and Krishnamurthy, §3.4), plus the penalties of any constraints.
type MDP struct {
	Dynamics
	Cost        [][]float64 `json:"cost"` // [state][action]; nil if it is not known
	WeightDecay float64     `json:"weight_decay"`

	Constraints []Constraint `json:"constraints,omitempty"`
}

// A Constraint adds (Penalty/2)·max(J_D − Budget, 0)² to J, where J_D is the expected discounted sum of its Cost.
// One with no penalty is only a candidate, for an estimator to test.
type Constraint struct {
	Name    string      `json:"name"`
	Cost    [][]float64 `json:"cost"` // [state][action]
	Budget  float64     `json:"budget,omitempty"`
	Penalty float64     `json:"penalty,omitempty"`
}

// Offers reports whether an action can be taken in a state.
func (d *Dynamics) Offers(state, action int) bool {
	return d.Available == nil || d.Available[state][action]
}

// Dim returns the number of policy parameters.
func (d *Dynamics) Dim() (dim int) {
	for s := range d.States {
		for a := range d.Actions {
			if d.Offers(s, a) {
				dim++
			}
		}
	}
	return dim - len(d.States)
}

// Policy returns π(a|s) for each θ.
func (d *Dynamics) Policy(theta vec.Block) vec.Block {
	policy := vec.NewBlock(len(d.States)*len(d.Actions), theta.Len)
	d.FillPolicy(policy, theta, make(vec.Row, theta.Len))
	return policy
}

// FillPolicy is Policy for a loop that must not allocate. It overwrites scratch, a row as long as theta's.
func (d *Dynamics) FillPolicy(policy, theta vec.Block, scratch vec.Row) {
	actions, next := len(d.Actions), 0
	for s := range d.States {
		chances := policy.Rows(s*actions, (s+1)*actions)
		// The first action's logit is 0. All are lowered by the greatest, so that none overflows.
		top, first := scratch, true
		top.Fill(0)
		for a := range actions {
			if row := chances.Row(a); !d.Offers(s, a) || first {
				row.Fill(0)
				first = first && !d.Offers(s, a)
			} else {
				copy(row, theta.Row(next))
				next++
				for j, v := range row {
					top[j] = max(top[j], v)
				}
			}
		}
		for a := range actions {
			if row := chances.Row(a); d.Offers(s, a) {
				row.Sub(row, top)
				row.Exp(row)
			}
		}
		total := scratch
		total.Fill(0)
		for a := range actions {
			total.Add(total, chances.Row(a))
		}
		for a := range actions {
			chances.Row(a).Div(chances.Row(a), total)
		}
	}
}

// Visits returns, for each policy, the expected discounted number of visits to s′ from s in row
// sS + s′, and the same from the start law in row s′ of occupancy. Its work grows with the cube of the states.
func (d *Dynamics) Visits(policy vec.Block) (visits, occupancy vec.Block) {
	states, actions := len(d.States), len(d.Actions)
	visits = vec.NewBlock(states*states, policy.Len)
	at := func(i, j int) vec.Row { return visits.Row(i*states + j) }
	for s := range states {
		at(s, s).Fill(1)
		for a, law := range d.Transitions[s] {
			for next, p := range law {
				if p > 0 {
					at(s, next).AddScaled(at(s, next), -d.Discount*p, policy.Row(s*actions+a))
				}
			}
		}
	}
	// Invert I − discount·P in place. It is diagonally dominant, so Gauss-Jordan needs no pivoting.
	factor := make(vec.Row, policy.Len)
	for k := range states {
		copy(factor, at(k, k))
		at(k, k).Fill(1)
		for j := range states {
			at(k, j).Div(at(k, j), factor)
		}
		for i := range states {
			if i == k {
				continue
			}
			factor.Affine(-1, at(i, k), 0)
			at(i, k).Fill(0)
			for j := range states {
				at(i, j).MulAdd(factor, at(k, j), at(i, j))
			}
		}
	}
	occupancy = vec.NewBlock(states, policy.Len)
	for s, p := range d.Start {
		for next := range states {
			occupancy.Row(next).AddScaled(occupancy.Row(next), p, at(s, next))
		}
	}
	return visits, occupancy
}

// Evaluate returns, for each policy, the expected discounted cost from each state, the advantage
// of each pair, and the occupancy of each state.
func (d *Dynamics) Evaluate(policy vec.Block, cost [][]float64) (value, advantage, occupancy vec.Block) {
	chains := markov.Of(markov.Dense(*d)).Under(policy)
	value, advantage = chains.Evaluate(markov.Repeated(slices.Concat(cost...), policy.Len))
	return value, advantage, chains.Occupancy()
}

// Value writes J at each θ. For many calls, the Cost of a [Problem] is faster.
func (m *MDP) Value(dst vec.Row, theta vec.Block) { m.prepare().Value(dst, theta) }

// Gradient writes ∂J/∂θ(s,a) = d(s) π(a|s) advantage(s,a) + λθ(s,a) at each θ.
func (m *MDP) Gradient(dst, theta vec.Block) { m.prepare().Gradient(dst, theta) }
