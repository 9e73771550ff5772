// Package markov evaluates policies of a Markov decision process, at a cost that grows with its
// number of transitions and not with the cube of its states.
//
// A pair (s, a) of a state and an action has the index sA + a. A policy or a cost is a block with a
// row for each pair, and many of them are evaluated at once, one in each column.
package markov

import (
	"slices"
	"sync"

	"github.com/qsim-project/qsim/framework/vec"
)

// Dense has the fields of problem.Dynamics, and so converts from it.
type Dense struct {
	States, Actions []string
	Start           []float64
	Discount        float64
	Transitions     [][][]float64
	Available       [][]bool
}

// A Move is one outcome of a pair. What a pair's chances lack of 1 is the chance that the episode ends.
type Move struct {
	Pair, Next int
	Chance     float64
}

// A Process is an MDP without its costs. It is safe for concurrent use.
type Process struct {
	States, Actions int
	Start           []float64
	Discount        float64
	Choices         [][]int // the pairs that each state offers
	Moves           []Move

	links  []link // the distinct steps from a state to a state
	linkOf []int  // for each move
	cheap  *plan  // nil if elimination would cost more than iteration
	exact  func() *plan
}

type link struct{ from, to int }

// Of returns the process that some dense tables describe.
func Of(d Dense) *Process {
	p := Process{States: len(d.States), Actions: len(d.Actions), Start: d.Start, Discount: d.Discount, Choices: make([][]int, len(d.States))}
	for s, laws := range d.Transitions {
		for a, law := range laws {
			if d.Available != nil && !d.Available[s][a] {
				continue
			}
			p.Choices[s] = append(p.Choices[s], s*p.Actions+a)
			for next, chance := range law {
				if chance > 0 {
					p.Moves = append(p.Moves, Move{s*p.Actions + a, next, chance})
				}
			}
		}
	}
	return New(p)
}

// sweepsWorth is about how many passes over the links an iteration takes.
const sweepsWorth = 100

// New prepares a process whose exported fields are set.
func New(p Process) *Process {
	known := map[link]int{}
	for _, m := range p.Moves {
		l := link{m.Pair / p.Actions, m.Next}
		if _, ok := known[l]; !ok {
			known[l], p.links = len(p.links), append(p.links, l)
		}
		p.linkOf = append(p.linkOf, known[l])
	}
	p.cheap = newPlan(p.States, p.links, sweepsWorth*len(p.links))
	p.exact = sync.OnceValue(func() *plan { return newPlan(p.States, p.links, p.States*p.States*p.States) })
	return &p
}

// Pairs returns the number of rows of a policy.
func (p *Process) Pairs() int { return p.States * p.Actions }

// Work estimates the operations that evaluating one policy takes.
func (p *Process) Work() int {
	solving := sweepsWorth * len(p.links)
	if p.cheap != nil {
		solving = p.cheap.work + 4*p.cheap.entries
	}
	return solving + 2*len(p.Moves) + 25*p.Pairs()
}

// Width returns how many policies to evaluate at once, so that their numbers stay near the processor.
func (p *Process) Width() int {
	rows := len(p.links) + p.Pairs()
	if p.cheap != nil {
		rows += p.cheap.entries
	}
	for width := vec.Width; width > 8; width /= 2 {
		if rows*width <= 1<<18 || width <= 32 && rows*width <= 1<<23 {
			return width
		}
	}
	return 8
}

// Uniform returns the policy that takes each of a state's actions equally often.
func (p *Process) Uniform() vec.Row {
	policy := make(vec.Row, p.Pairs())
	for _, pairs := range p.Choices {
		for _, pair := range pairs {
			policy[pair] = 1 / float64(len(pairs))
		}
	}
	return policy
}

// Always returns the policy that takes one pair in each state.
func (p *Process) Always(pairs []int) vec.Row {
	policy := make(vec.Row, p.Pairs())
	for _, pair := range pairs {
		if pair >= 0 {
			policy[pair] = 1
		}
	}
	return policy
}

// Repeated returns a block with n copies of one point.
func Repeated(point []float64, n int) vec.Block {
	b := vec.NewBlock(len(point), n)
	for i, v := range point {
		b.Row(i).Fill(v)
	}
	return b
}

// Advantages returns the advantages of each of many costs, under one policy.
func (p *Process) Advantages(policy vec.Row, costs vec.Block) vec.Block {
	all := vec.NewBlock(p.Pairs(), costs.Len)
	for lo, width := 0, p.Width(); lo < costs.Len; lo += width {
		hi := min(costs.Len, lo+width)
		_, advantages := p.Under(Repeated(policy, hi-lo)).Evaluate(costs.Slice(lo, hi))
		all.Slice(lo, hi).Copy(advantages)
	}
	return all
}

// Usage returns the expected discounted number of times that a policy takes each pair.
// Its product with a cost is the policy's expected discounted cost.
func (p *Process) Usage(policy vec.Row) vec.Row {
	visits, usage := p.Under(Repeated(policy, 1)).Occupancy().Point(0), make(vec.Row, p.Pairs())
	for pair, chance := range policy {
		usage[pair] = chance * visits[pair/p.Actions]
	}
	return usage
}

// Optimal returns the best pair in each state, by policy iteration. It is −1 where a state offers none.
func (p *Process) Optimal(cost vec.Row) []int {
	best := slices.Repeat([]int{-1}, p.States)
	for s, pairs := range p.Choices {
		if len(pairs) > 0 {
			best[s] = pairs[0]
		}
	}
	for improved := true; improved; {
		improved = false
		value, advantage := p.Under(Repeated(p.Always(best), 1)).Evaluate(Repeated(cost, 1))
		values, excess := vec.Row(value.Point(0)), advantage.Point(0)
		rounding := 1e-10 * max(values.Max(), -values.Min())
		for s, pairs := range p.Choices {
			for _, pair := range pairs {
				if excess[pair] < excess[best[s]]-rounding {
					best[s], improved = pair, true
				}
			}
		}
	}
	return best
}
