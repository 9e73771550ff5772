package reinforce

import (
	"math"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// A world is an MDP laid out for fast simulation. A pair (s, a) has the index sA + a.
type world struct {
	*problem.MDP
	horizon, episodes int
	states, actions   int
	cost              []float64   // by pair
	discounted        [][]float64 // γᵗ times that, by time
	moves             lottery     // the next state's first pair, by pair; one more entry draws the first state
}

func newWorld(m *problem.MDP, horizon, episodes int) *world {
	w := &world{MDP: m, horizon: horizon, episodes: episodes, states: len(m.States), actions: len(m.Actions)}
	var laws [][]float64
	for s := range m.States {
		w.cost, laws = append(w.cost, m.Cost[s]...), append(laws, m.Transitions[s]...)
	}
	for t := range horizon {
		w.discounted = append(w.discounted, make([]float64, len(w.cost)))
		vec.Row(w.discounted[t]).Affine(math.Pow(m.Discount, float64(t)), w.cost, 0)
	}
	w.moves = newLottery(append(laws, m.Start), uint32(w.actions))
	return w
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
	words   [group]uint64
	toGo    [group]float64  // each agent's discounted cost from the present time on
	path    [][group]uint32 // each agent's pair at each time
	bars    [][group]uint32 // the policy's cumulative probabilities, out of 2³²
	returns table           // Σ toGo over the visits to each pair
	visits  table           // Σ γᵗ over them
	counts  [2]table
}

func (w *world) newSimulator() *simulator {
	pairs := len(w.cost)
	return &simulator{
		world: w, path: make([][group]uint32, w.horizon+1), bars: make([][group]uint32, pairs),
		returns: make(table, pairs), visits: make(table, pairs), counts: [2]table{make(table, pairs), make(table, pairs)},
	}
}

// play runs one update's episodes at each θ, and then lets the baseline learn from them.
func (s *simulator) play(out outcome, theta, baseline vec.Block, rng *vec.Stream) {
	n, policy := theta.Len, s.Policy(theta)
	for state := range s.states {
		below := vec.Row(s.toGo[:n])
		clear(below)
		for p := state * s.actions; p < (state+1)*s.actions-1; p++ {
			below.Add(below, policy.Row(p))
			for j, prob := range below {
				s.bars[p][j] = uint32(min(int64(prob*(1<<32)), math.MaxUint32))
			}
		}
	}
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
		s.gradient(out.gradient, state, theta, policy)
	}
	if watched {
		s.estimate(out.halves[0], s.counts[0])
		s.estimate(out.halves[1], s.counts[1])
	}
}

// walk simulates one episode for each agent. All agents take each step together, and no choice is
// a branch, so that the processor overlaps their work. The high half of a word picks the action, and
// the low half the next state.
func (s *simulator) walk(n int, rng *vec.Stream) {
	words := s.words[:n]
	rng.Bits(words)
	for j := range words {
		s.path[0][j] = uint32(len(s.cost))
	}
	s.moves.draw(&s.path[0], &s.path[0], words)
	for t := range s.horizon {
		rng.Bits(words)
		for range s.actions - 1 {
			climb(&s.path[t], words, s.bars)
		}
		s.moves.draw(&s.path[t+1], &s.path[t], words)
	}
}

// climb moves each agent on to the next action, if its word clears the bar of the present one.
// The innermost loops stay functions of their own, so that their variables stay in registers.
//
//go:noinline
func climb(pairs *[group]uint32, words []uint64, bars [][group]uint32) {
	for j, word := range words[:min(len(words), group)] {
		pairs[j] += uint32((uint64(bars[pairs[j]][j]) - word>>32) >> 63)
	}
}

// score adds each visit's discounted cost-to-go to its pair's return.
func (s *simulator) score(n int) {
	clear(s.toGo[:])
	for t := s.horizon - 1; t >= 0; t-- {
		pay(s.returns, &s.toGo, s.path[t][:n], s.discounted[t])
	}
}

//go:noinline
func pay(returns table, toGo *[group]float64, pairs []uint32, cost []float64) {
	returns = returns[:len(cost)]
	for j, p := range pairs[:min(len(pairs), group)] {
		v := toGo[j] + cost[p]
		toGo[j] = v
		returns[p][j] += v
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

// gradient writes one state's coordinates. For a softmax, the sum in (3.8) is
// W(s,a) − π(a|s) Σ_b W(s,b), where W is a pair's return less its baseline.
func (s *simulator) gradient(g vec.Block, state int, theta, policy vec.Block) {
	first, total := state*s.actions, vec.Row(s.toGo[:g.Len])
	clear(total)
	for a := range s.actions {
		total.Add(total, s.returns[first+a][:])
	}
	for a := 1; a < s.actions; a++ {
		i := state*(s.actions-1) + a - 1
		row := g.Row(i)
		row.Mul(policy.Row(first+a), total)
		for j := range row {
			row[j] = (s.returns[first+a][j] - row[j]) / float64(s.episodes)
		}
		row.AddScaled(row, s.WeightDecay, theta.Row(i))
	}
}
