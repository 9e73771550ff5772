package reinforce

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// A world is an MDP laid out for fast simulation. A pair (s, a) has the index sA + a.
type world struct {
	*problem.MDP
	horizon, episodes int
	states, actions   int
	cost              []float64   // by pair
	discounts         []float64   // γᵗ
	discounted        [][]float64 // their products, by time, if the costs are few enough for a kernel
	process           *markov.Process
	budgets           []budget
	start, moves      lottery // the first pair of the first state, and by pair that of the next
}

func newWorld(m *problem.MDP, horizon, episodes int) *world {
	w := &world{MDP: m, horizon: horizon, episodes: episodes, states: len(m.States), actions: len(m.Actions)}
	var laws [][]float64
	for s := range m.States {
		w.cost, laws = append(w.cost, m.Cost[s]...), append(laws, m.Transitions[s]...)
	}
	laws = w.addEnd(laws)
	for t := range horizon {
		w.discounts, w.discounted = append(w.discounts, math.Pow(m.Discount, float64(t))), append(w.discounted, nil)
		if len(w.cost) <= fewCosts {
			w.discounted[t] = make([]float64, len(w.cost), fewCosts)
			vec.Row(w.discounted[t]).Affine(w.discounts[t], w.cost, 0)
		}
	}
	w.process = markov.Of(markov.Dense(m.Dynamics))
	w.findBudgets()
	firsts := make([]uint32, w.states+1)
	for s, pairs := range w.process.Choices {
		firsts[s] = uint32(pairs[0])
	}
	firsts[w.states] = uint32(w.states * w.actions)
	w.start, w.moves = newLottery([][]float64{m.Start}, firsts), newLottery(laws, firsts)
	return w
}

// addEnd adds a last state that costs nothing and is never left, if an episode can end.
// The policy has no say there, so it adds no coordinate.
func (w *world) addEnd(laws [][]float64) [][]float64 {
	ending := func(law []float64) float64 {
		if rest := 1 - vec.Row(law).Sum(); rest > 1e-6 {
			return rest
		}
		return 0
	}
	if !slices.ContainsFunc(laws, func(law []float64) bool { return ending(law) > 0 }) {
		return laws
	}
	for range w.actions {
		w.cost, laws = append(w.cost, 0), append(laws, make([]float64, w.states))
	}
	for pair, law := range laws {
		laws[pair] = append(slices.Clone(law), ending(law))
	}
	return laws
}

// An outcome is what one update's episodes give, for each agent.
type outcome struct {
	gradient vec.Block
	halves   [2]vec.Block // if wanted, estimates of θ from the even and the odd episodes' counts
}

// A table has a row for each pair, and a column for each agent of a group.
type table [][group]float64

// clear zeroes the first n agents' columns.
func (t table) clear(n int) {
	for p := range t {
		clear(t[p][:n])
	}
}

// A simulator holds the working memory for a group of agents.
type simulator struct {
	*world
	policy  vec.Block
	words   *[group]uint64  // on its own, like toGo, so that it starts on a cache line
	toGo    *[group]float64 // each agent's discounted cost from the present time on
	path    [][group]uint32 // each agent's pair at each time
	bars    [][group]uint32 // the policy's cumulative probabilities, out of 2³²
	returns table           // Σ toGo over the visits to each pair
	visits  table           // Σ γᵗ over them
	counts  [2]table
	prices  vec.Block // what a unit of each budget's cost adds to each agent's own
	walked  func()    // if set, it is called after each episode
}

func (w *world) newSimulator() *simulator {
	pairs := len(w.cost)
	s := &simulator{
		world: w, policy: vec.NewBlock(pairs, group), words: new([group]uint64), toGo: new([group]float64),
		path: make([][group]uint32, w.horizon+1), bars: make([][group]uint32, pairs),
		returns: make(table, pairs), visits: make(table, pairs), counts: [2]table{make(table, pairs), make(table, pairs)},
		prices: vec.NewBlock(len(w.budgets), group),
	}
	for pair := range s.bars { // no word clears the bar of a state's last action
		copy(s.bars[pair][:], slices.Repeat([]uint32{math.MaxUint32}, group))
	}
	return s
}

// play runs one update's episodes at each θ, and then lets the baseline learn from them.
func (s *simulator) play(out outcome, theta, baseline vec.Block, rng *vec.Stream) {
	n, policy := theta.Len, s.policy.Slice(0, theta.Len)
	s.FillPolicy(policy, theta, s.toGo[:n])
	s.setBars(policy)
	s.setPrices(policy)
	watched := out.halves[0].Dim > 0
	s.returns.clear(n)
	if baseline.Dim > 0 {
		s.visits.clear(n)
	}
	if watched {
		s.counts[0].clear(n)
		s.counts[1].clear(n)
	}
	for e := range s.episodes {
		s.walk(n, rng)
		s.score(n)
		s.charge(n)
		if s.walked != nil {
			s.walked()
		}
		if baseline.Dim > 0 {
			s.tally(s.visits, n, s.Discount)
		}
		if watched {
			s.tally(s.counts[e%2], n, 1)
		}
	}
	for state := range s.states {
		if baseline.Dim > 0 {
			s.subtract(state, baseline.Row(state))
		}
	}
	s.gradient(out.gradient, theta, policy)
	if watched {
		s.estimate(out.halves[0], s.counts[0])
		s.estimate(out.halves[1], s.counts[1])
	}
}

// setBars turns the policy into cumulative probabilities.
func (s *simulator) setBars(policy vec.Block) {
	below := vec.Row(s.toGo[:policy.Len])
	for _, pairs := range s.process.Choices {
		clear(below)
		for p := pairs[0]; p < pairs[len(pairs)-1]; p++ {
			below.Add(below, policy.Row(p))
			bars := s.bars[p][:len(below)]
			for j, prob := range below {
				bars[j] = uint32(min(int64(prob*(1<<32)), math.MaxUint32))
			}
		}
	}
}

// walk simulates one episode for each agent. All agents take each step together, and no choice is
// a branch, so that the processor overlaps their work. The high half of a word picks the action, and
// the low half the next state.
func (s *simulator) walk(n int, rng *vec.Stream) {
	words := s.words[:n]
	rng.Bits(words)
	clear(s.path[0][:])
	s.start.draw(&s.path[0], &s.path[0], words)
	for t := range s.horizon {
		rng.Bits(words)
		climb(&s.path[t], words, s.bars, s.actions)
		s.moves.draw(&s.path[t+1], &s.path[t], words)
	}
}

// score adds each visit's discounted cost-to-go to its pair's return.
func (s *simulator) score(n int) {
	clear(s.toGo[:])
	for t := s.horizon - 1; t >= 0; t-- {
		pay(s.returns, s.toGo, s.path[t][:n], s.discounts[t], s.cost, s.discounted[t])
	}
}

// tally adds decayᵗ to the pair visited at each time t.
func (s *simulator) tally(sums table, n int, decay float64) {
	weight := 1.0
	for t := range s.horizon {
		for j, p := range s.path[t][:n] {
			sums[p][j] += weight
		}
		weight *= decay
	}
}

// subtract takes a state's baseline from its returns, and moves the baseline towards them.
func (s *simulator) subtract(state int, baseline vec.Row) {
	const learning = 0.05
	for j, b := range baseline {
		var excess, visits float64
		for p := state * s.actions; p < (state+1)*s.actions; p++ {
			s.returns[p][j] = math.FMA(-b, s.visits[p][j], s.returns[p][j])
			excess, visits = excess+s.returns[p][j], visits+s.visits[p][j]
		}
		baseline[j] += learning * excess / max(1, visits)
	}
}

// gradient writes the gradient. For a softmax, the sum in (3.8) is
// W(s,a) − π(a|s) Σ_b W(s,b), where W is a pair's return less its baseline.
func (s *simulator) gradient(g, theta, policy vec.Block) {
	total, i := vec.Row(s.toGo[:g.Len]), 0
	for _, pairs := range s.process.Choices {
		clear(total)
		for _, pair := range pairs {
			total.Add(total, s.returns[pair][:])
		}
		for _, pair := range pairs[1:] {
			row := g.Row(i)
			row.AddProduct(s.returns[pair][:], -1, policy.Row(pair), total)
			row.Affine(1/float64(s.episodes), row, 0)
			row.AddScaled(row, s.WeightDecay, theta.Row(i))
			i++
		}
	}
}
