package problem

import (
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// An mdpCost is an MDP's J, laid out for many evaluations.
type mdpCost struct {
	*MDP
	process *markov.Process
	// The costs are blocks with a column for each policy that is evaluated at once.
	cost    vec.Block
	binding []Constraint
	others  []vec.Block
}

func (m *MDP) prepare() *mdpCost {
	c := &mdpCost{MDP: m, process: markov.Of(markov.Dense(m.Dynamics))}
	c.cost = markov.Repeated(slices.Concat(m.Cost...), c.process.Width())
	for _, constraint := range m.Constraints {
		if constraint.Penalty > 0 {
			c.binding = append(c.binding, constraint)
			c.others = append(c.others, markov.Repeated(slices.Concat(constraint.Cost...), c.cost.Len))
		}
	}
	return c
}

// excess returns how far each policy, with the given values of the constraint k, is above its budget.
func (c *mdpCost) excess(k int, chains *markov.Chains, values vec.Block) vec.Row {
	spent := chains.FromStart(values)
	spent.Affine(1, spent, -c.binding[k].Budget)
	spent.AtLeast(spent, 0)
	return spent
}

func (c *mdpCost) Value(dst vec.Row, theta vec.Block) {
	for lo := 0; lo < theta.Len; lo += c.cost.Len {
		x := theta.Slice(lo, min(lo+c.cost.Len, theta.Len))
		chains, j := c.process.Under(c.Policy(x)), dst[lo:lo+x.Len]
		j.Fill(0)
		for i := range x.Dim {
			j.AddSquared(j, x.Row(i), 0)
		}
		j.AddScaled(chains.FromStart(chains.Values(c.cost.Slice(0, x.Len))), c.WeightDecay/2, j)
		for k, other := range c.others {
			excess := c.excess(k, chains, chains.Values(other.Slice(0, x.Len)))
			j.AddProduct(j, c.binding[k].Penalty/2, excess, excess)
		}
	}
}

func (c *mdpCost) Gradient(dst, theta vec.Block) {
	for lo := 0; lo < theta.Len; lo += c.cost.Len {
		hi := min(lo+c.cost.Len, theta.Len)
		x, g := theta.Slice(lo, hi), dst.Slice(lo, hi)
		chains := c.process.Under(c.Policy(x))
		_, advantage := chains.Evaluate(c.cost.Slice(0, x.Len))
		for k, other := range c.others {
			values, more := chains.Evaluate(other.Slice(0, x.Len))
			excess := c.excess(k, chains, values)
			for pair := range advantage.Dim {
				advantage.Row(pair).AddProduct(advantage.Row(pair), c.binding[k].Penalty, excess, more.Row(pair))
			}
		}
		chains.Gradient(g, chains.Occupancy(), advantage)
		for i := range x.Dim {
			g.Row(i).AddScaled(g.Row(i), c.WeightDecay, x.Row(i))
		}
	}
}
