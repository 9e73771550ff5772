package markov

import (
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// Chains are the Markov chains that a process follows under some policies.
type Chains struct {
	process *Process
	policy  vec.Block
	chances vec.Block // of each link, times the discount
	factors factors   // if elimination is cheap
}

// Under returns the chains of some policies, best no more than Width.
func (p *Process) Under(policy vec.Block) *Chains {
	c := &Chains{process: p, policy: policy, chances: vec.NewBlock(len(p.links), policy.Len)}
	for k, m := range p.Moves {
		sum := c.chances.Row(p.linkOf[k])
		sum.AddScaled(sum, p.Discount*m.Chance, policy.Row(m.Pair))
	}
	if p.cheap != nil {
		c.factors = p.cheap.factor(c.chances)
	}
	return c
}

// Values returns the expected discounted cost from each state, for each chain and its column of costs.
func (c *Chains) Values(cost vec.Block) vec.Block {
	value := vec.NewBlock(c.process.States, cost.Len)
	for s, pairs := range c.process.Choices {
		for _, pair := range pairs {
			value.Row(s).MulAdd(c.policy.Row(pair), cost.Row(pair), value.Row(s))
		}
	}
	c.solve(value, false)
	return value
}

// Evaluate returns the values, and each pair's advantage: how much more it costs than its state's value.
func (c *Chains) Evaluate(cost vec.Block) (value, advantage vec.Block) {
	p := c.process
	value, advantage = c.Values(cost), vec.NewBlock(p.Pairs(), cost.Len)
	for s, pairs := range p.Choices {
		for _, pair := range pairs {
			advantage.Row(pair).Sub(cost.Row(pair), value.Row(s))
		}
	}
	for _, m := range p.Moves {
		row := advantage.Row(m.Pair)
		row.AddScaled(row, p.Discount*m.Chance, value.Row(m.Next))
	}
	return value, advantage
}

// FromStart returns the mean of some values over the first state.
func (c *Chains) FromStart(value vec.Block) vec.Row {
	mean := make(vec.Row, value.Len)
	for s, chance := range c.process.Start {
		mean.AddScaled(mean, chance, value.Row(s))
	}
	return mean
}

// Occupancy returns the expected discounted number of visits to each state.
func (c *Chains) Occupancy() vec.Block {
	visits := Repeated(c.process.Start, c.policy.Len)
	c.solve(visits, true)
	return visits
}

// Gradient writes the gradient of the discounted cost by the logits: d(s) π(a|s) advantage(s,a).
// A state's first action has no logit of its own, so its pair is left out.
func (c *Chains) Gradient(dst, occupancy, advantage vec.Block) {
	i := 0
	for s, pairs := range c.process.Choices {
		for _, pair := range pairs[1:] {
			dst.Row(i).Mul(c.policy.Row(pair), advantage.Row(pair))
			dst.Row(i).Mul(dst.Row(i), occupancy.Row(s))
			i++
		}
	}
}

// solve replaces b with the x for which x = b + Px, or with P transposed.
func (c *Chains) solve(b vec.Block, transposed bool) {
	solve := factors.values
	if transposed {
		solve = factors.visits
	}
	if c.process.cheap != nil {
		solve(c.factors, b)
	} else if !c.iterate(b, transposed) {
		exact := c.process.exact()
		for lo := 0; lo < b.Len; lo += 8 { // its factors are large
			hi := min(b.Len, lo+8)
			solve(exact.factor(c.chances.Slice(lo, hi)), b.Slice(lo, hi))
		}
	}
}

// iterate sums b + Pb + P²b + … into b. A process that is costly to eliminate is well connected, and
// so its terms soon shrink by a steady ratio, from which the rest of the sum follows. If they do
// not, it leaves b as it is and returns false.
func (c *Chains) iterate(b vec.Block, transposed bool) bool {
	const tolerance = 1e-11
	p, n := c.process, b.Len
	sum, term, next := vec.NewBlock(b.Dim, n), vec.NewBlock(b.Dim, n), vec.NewBlock(b.Dim, n)
	sum.Copy(b)
	term.Copy(b)
	size := Products(b, b)
	for sweep := range 20 * sweepsWorth {
		for s := range next.Dim {
			clear(next.Row(s))
		}
		for k, l := range p.links {
			if transposed {
				l.from, l.to = l.to, l.from
			}
			next.Row(l.from).MulAdd(c.chances.Row(k), term.Row(l.to), next.Row(l.from))
		}
		if sweep%4 == 3 {
			ratio, miss := steadyRatio(term, next, p.Discount)
			miss.AddScaled(miss, -tolerance*tolerance, size)
			if !slices.ContainsFunc(miss, func(v float64) bool { return v > 0 }) {
				ratio.Affine(-1, ratio, 1)
				for s := range b.Dim {
					b.Row(s).Div(next.Row(s), ratio)
					b.Row(s).Add(b.Row(s), sum.Row(s))
				}
				return true
			}
		}
		for s := range sum.Dim {
			sum.Row(s).Add(sum.Row(s), next.Row(s))
		}
		term, next = next, term
	}
	return false
}

// steadyRatio returns the multiple of each term that is nearest to the next, and the squared distance that is left.
func steadyRatio(term, next vec.Block, most float64) (ratio, miss vec.Row) {
	ratio, miss = Products(term, next), make(vec.Row, term.Len)
	for j, square := range Products(term, term) {
		ratio[j] = min(most, ratio[j]/max(square, 1e-300))
	}
	gap := make(vec.Row, term.Len)
	for s := range term.Dim {
		gap.AddProduct(next.Row(s), -1, ratio, term.Row(s))
		miss.MulAdd(gap, gap, miss)
	}
	return ratio, miss
}

// Products returns the product of each point of a with the same point of b.
func Products(a, b vec.Block) vec.Row {
	sums := make(vec.Row, a.Len)
	for i := range a.Dim {
		sums.MulAdd(a.Row(i), b.Row(i), sums)
	}
	return sums
}
