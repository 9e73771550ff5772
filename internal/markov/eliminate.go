package markov

import (
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// A plan is an order in which to eliminate the states from v = c + Pv, where P holds the discounted
// chances. Eliminating k joins each state i that leads to it with each j that it leads to:
//
//	P(i,j) += P(i,k) P(k,j) / (1 − P(k,k))
//
// Which entries are not 0 is the same for every policy, so one plan serves them all.
type plan struct {
	states  int
	place   []int32 // 1 + the index of each entry of P, or 0 if it has none; the links come first
	entries int
	steps   []elimination
	work    int
}

// An elimination is a state, with the states that are left which lead into it and out of it.
type elimination struct {
	state     int
	into, out []int
}

// newPlan always takes the state that joins the fewest pairs. It returns nil if the work would pass a limit.
func newPlan(states int, links []link, limit int) *plan {
	p := &plan{states: states, place: make([]int32, states*states)}
	left := make([]elimination, states)
	join := func(i, j int) {
		if p.place[i*states+j] == 0 {
			p.entries++
			p.place[i*states+j] = int32(p.entries)
			if i != j {
				left[i].out, left[j].into = append(left[i].out, j), append(left[j].into, i)
			}
		}
	}
	for _, l := range links {
		join(l.from, l.to)
	}
	waiting := make([]int, states)
	for s := range states {
		join(s, s)
		left[s].state, waiting[s] = s, s
	}
	joins := func(s int) int { return len(left[s].into) * len(left[s].out) }
	for len(waiting) > 0 {
		k := slices.MinFunc(waiting, func(a, b int) int { return joins(a) - joins(b) })
		if p.work += joins(k); p.work > limit {
			return nil
		}
		isK := func(s int) bool { return s == k }
		waiting, p.steps = slices.DeleteFunc(waiting, isK), append(p.steps, left[k])
		for _, j := range left[k].out {
			left[j].into = slices.DeleteFunc(left[j].into, isK)
		}
		for _, i := range left[k].into {
			left[i].out = slices.DeleteFunc(left[i].out, isK)
			for _, j := range left[k].out {
				join(i, j)
			}
		}
	}
	return p
}

// Factors are what a plan leaves of P, for some policies. The diagonal holds 1 − P(k,k).
type factors struct {
	*plan
	numbers vec.Block
}

func (f factors) at(i, j int) vec.Row { return f.numbers.Row(int(f.place[i*f.states+j]) - 1) }

func (p *plan) factor(chances vec.Block) factors {
	f := factors{p, vec.NewBlock(p.entries, chances.Len)}
	f.numbers.Rows(0, chances.Dim).Copy(chances)
	for _, step := range p.steps {
		k := step.state
		leaves := f.at(k, k)
		leaves.Affine(-1, leaves, 1)
		for _, i := range step.into {
			through := f.at(i, k)
			through.Div(through, leaves)
			for _, j := range step.out {
				joined := f.at(i, j)
				joined.MulAdd(through, f.at(k, j), joined)
			}
		}
	}
	return f
}

// values replaces c with the v for which v = c + Pv.
func (f factors) values(c vec.Block) {
	for _, step := range f.steps {
		for _, i := range step.into {
			c.Row(i).MulAdd(f.at(i, step.state), c.Row(step.state), c.Row(i))
		}
	}
	for _, step := range slices.Backward(f.steps) {
		v := c.Row(step.state)
		for _, j := range step.out {
			v.MulAdd(f.at(step.state, j), c.Row(j), v)
		}
		v.Div(v, f.at(step.state, step.state))
	}
}

// visits replaces a start law b with the d for which d = b + Pᵀd.
func (f factors) visits(b vec.Block) {
	for _, step := range f.steps {
		d := b.Row(step.state)
		d.Div(d, f.at(step.state, step.state))
		for _, j := range step.out {
			b.Row(j).MulAdd(f.at(step.state, j), d, b.Row(j))
		}
	}
	for _, step := range slices.Backward(f.steps) {
		d := b.Row(step.state)
		for _, i := range step.into {
			d.MulAdd(f.at(i, step.state), b.Row(i), d)
		}
	}
}
