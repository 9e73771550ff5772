package problem

import "github.com/qsim-project/qsim/framework/vec"

// Dynamics is a Markov decision process without its costs.
//
// A point θ stands for a softmax policy whose first action has logit 0, so it has S(A−1)
// coordinates, ordered by state and then action. Blocks over pairs have the row sA + a.
type Dynamics struct {
	States   []string  `json:"states"`
	Actions  []string  `json:"actions"`
	Start    []float64 `json:"start"`
	Discount float64   `json:"discount"`
	// Transitions are [state][action][next state]. What a law lacks of 1 is the chance that the episode ends.
	Transitions [][][]float64 `json:"transitions"`
}

// An MDP is the cost J(θ) = Σ d_θ(s,a) C(s,a) + (λ/2)|θ|², where d_θ is the discounted occupancy
// (Snow and Krishnamurthy, §3.4).
type MDP struct {
	Dynamics
	Cost        [][]float64 `json:"cost"` // [state][action]; nil if it is not known
	WeightDecay float64     `json:"weight_decay"`
}

// Dim returns the number of policy parameters.
func (d *Dynamics) Dim() int { return len(d.States) * (len(d.Actions) - 1) }

// Policy returns π(a|s) for each θ.
func (d *Dynamics) Policy(theta vec.Block) vec.Block {
	policy := vec.NewBlock(len(d.States)*len(d.Actions), theta.Len)
	d.FillPolicy(policy, theta, make(vec.Row, theta.Len))
	return policy
}

// FillPolicy is Policy for a loop that must not allocate. It overwrites scratch, a row as long as theta's.
func (d *Dynamics) FillPolicy(policy, theta vec.Block, scratch vec.Row) {
	actions := len(d.Actions)
	for s := range d.States {
		logits, chances := theta.Rows(s*(actions-1), (s+1)*(actions-1)), policy.Rows(s*actions, (s+1)*actions)
		top, total := chances.Row(0), scratch
		top.AtLeast(logits.Row(0), 0)
		for a := 1; a < logits.Dim; a++ {
			for j, v := range logits.Row(a) {
				top[j] = max(top[j], v)
			}
		}
		for a := range logits.Dim {
			chances.Row(a+1).Sub(logits.Row(a), top)
		}
		chances.Row(0).Affine(-1, top, 0)
		total.Fill(0)
		for a := range actions {
			p := chances.Row(a)
			p.Exp(p)
			total.Add(total, p)
		}
		for a := range actions {
			chances.Row(a).Div(chances.Row(a), total)
		}
	}
}

// Visits returns, for each policy, the expected discounted number of visits to s′ from s in row
// sS + s′, and the same from the start law in row s′ of occupancy.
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
	states, actions := len(d.States), len(d.Actions)
	visits, occupancy := d.Visits(policy)
	value, advantage = vec.NewBlock(states, policy.Len), vec.NewBlock(states*actions, policy.Len)
	mean := make(vec.Row, policy.Len)
	for s := range states {
		mean.Fill(0)
		for a, c := range cost[s] {
			mean.AddScaled(mean, c, policy.Row(s*actions+a))
		}
		for from := range states {
			value.Row(from).MulAdd(visits.Row(from*states+s), mean, value.Row(from))
		}
	}
	for s := range states {
		for a, law := range d.Transitions[s] {
			row := advantage.Row(s*actions + a)
			row.Affine(-1, value.Row(s), cost[s][a])
			for next, p := range law {
				if p > 0 {
					row.AddScaled(row, d.Discount*p, value.Row(next))
				}
			}
		}
	}
	return value, advantage, occupancy
}

// Value writes J at each θ.
func (m *MDP) Value(dst vec.Row, theta vec.Block) {
	for lo := 0; lo < theta.Len; lo += vec.Width {
		x := theta.Slice(lo, min(lo+vec.Width, theta.Len))
		value, _, _ := m.Evaluate(m.Policy(x), m.Cost)
		j := dst[lo : lo+x.Len]
		j.Fill(0)
		for i := range x.Dim {
			j.AddSquared(j, x.Row(i), 0)
		}
		j.Affine(m.WeightDecay/2, j, 0)
		for s, p := range m.Start {
			j.AddScaled(j, p, value.Row(s))
		}
	}
}

// Gradient writes ∂J/∂θ(s,a) = d(s) π(a|s) advantage(s,a) + λθ(s,a) at each θ.
func (m *MDP) Gradient(dst, theta vec.Block) {
	actions := len(m.Actions)
	for lo := 0; lo < theta.Len; lo += vec.Width {
		x := theta.Slice(lo, min(lo+vec.Width, theta.Len))
		policy := m.Policy(x)
		_, advantage, occupancy := m.Evaluate(policy, m.Cost)
		for i := range x.Dim {
			s := i / (actions - 1)
			g := dst.Row(i)[lo : lo+x.Len]
			g.Mul(policy.Row(i+s+1), advantage.Row(i+s+1))
			g.Mul(g, occupancy.Row(s))
			g.AddScaled(g, m.WeightDecay, x.Row(i))
		}
	}
}
