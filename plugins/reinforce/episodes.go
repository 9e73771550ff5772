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

// A simulator holds the working memory for a group of agents.
// Its tables over pairs have each agent's entries together.
type simulator struct {
	*world
	words   []uint64
	path    []uint32  // each agent's pair at each time
	bars    []uint32  // the policy's cumulative probabilities, out of 2³²
	toGo    []float64 // each agent's discounted cost from the present time on
	returns []float64 // Σ toGo over the visits to each pair
	visits  []float64 // Σ γᵗ over them
	counts  [2][]float64
}

func (w *world) newSimulator(n int) *simulator {
	pairs := n * len(w.cost)
	return &simulator{
		world: w, words: make([]uint64, n), path: make([]uint32, n*(w.horizon+1)), bars: make([]uint32, pairs),
		toGo: make([]float64, n), returns: make([]float64, pairs), visits: make([]float64, pairs),
		counts: [2][]float64{make([]float64, pairs), make([]float64, pairs)},
	}
}

// play runs one update's episodes at each θ, and then lets the baseline learn from them.
func (s *simulator) play(out outcome, theta, baseline vec.Block, rng *vec.Stream) {
	n, pairs := theta.Len, len(s.cost)
	policy := s.Policy(theta)
	for state := range s.states {
		clear(s.toGo)
		for p := state * s.actions; p < (state+1)*s.actions-1; p++ {
			for j, prob := range policy.Row(p) {
				s.toGo[j] += prob
				s.bars[j*pairs+p] = uint32(min(s.toGo[j]*(1<<32), math.MaxUint32))
			}
		}
	}
	watched := out.halves[0].Dim > 0
	for _, table := range [][]float64{s.returns, s.visits, s.counts[0], s.counts[1]} {
		clear(table)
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
		s.gradient(out.gradient, state, theta, policy, baseline)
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
		s.path[j] = uint32(len(s.cost))
	}
	s.moves.draw(s.path[:n], s.path, words)
	for t := range s.horizon {
		rng.Bits(words)
		now := s.path[t*n:][:n]
		for range s.actions - 1 {
			climb(now, words, s.bars, len(s.cost))
		}
		s.moves.draw(s.path[(t+1)*n:][:n], now, words)
	}
}

// climb moves each agent on to the next action, if its word clears the bar of the present one.
// The innermost loops stay functions of their own, so that their variables stay in registers.
//
//go:noinline
func climb(pairs []uint32, words []uint64, bars []uint32, stride int) {
	words = words[:len(pairs)]
	for j, own := 0, 0; j < len(pairs); j, own = j+1, own+stride {
		pairs[j] += uint32((uint64(bars[own+int(pairs[j])]) - words[j]>>32) >> 63)
	}
}

// score adds each visit's discounted cost-to-go to its pair's return.
func (s *simulator) score(n int) {
	clear(s.toGo)
	for t := s.horizon - 1; t >= 0; t-- {
		pay(s.returns, s.toGo, s.path[t*n:][:n], s.discounted[t])
	}
}

//go:noinline
func pay(returns, toGo []float64, pairs []uint32, cost []float64) {
	toGo = toGo[:len(pairs)]
	for j, own := 0, 0; j < len(pairs); j, own = j+1, own+len(cost) {
		p := int(pairs[j])
		v := toGo[j] + cost[p]
		toGo[j] = v
		returns[own+p] += v
	}
}

// tally adds decayᵗ to the pair visited at each time t.
func (s *simulator) tally(table []float64, n int, decay float64) {
	weight, pairs := 1.0, len(s.cost)
	for t := range s.horizon {
		for j, p := range s.path[t*n:][:n] {
			table[j*pairs+int(p)] += weight
		}
		weight *= decay
	}
}

// gradient writes one state's coordinates. For a softmax, the sum in (3.8) is
// W(s,a) − π(a|s) Σ_b W(s,b), where W is a pair's return less its baseline.
func (s *simulator) gradient(g vec.Block, state int, theta, policy, baseline vec.Block) {
	const learning = 0.05
	first, pairs := state*s.actions, len(s.cost)
	total := s.toGo[:g.Len]
	for j := range total {
		w, visits := vec.Row(s.returns[j*pairs+first:][:s.actions]), vec.Row(s.visits[j*pairs+first:][:s.actions])
		if baseline.Dim > 0 {
			w.AddScaled(w, -baseline.Row(state)[j], visits)
			baseline.Row(state)[j] += learning * w.Sum() / max(1, visits.Sum())
		}
		total[j] = 0
		for _, v := range w {
			total[j] += v
		}
	}
	for a := 1; a < s.actions; a++ {
		i := state*(s.actions-1) + a - 1
		row := g.Row(i)
		row.Mul(policy.Row(first+a), total)
		for j := range row {
			row[j] = (s.returns[j*pairs+first+a] - row[j]) / float64(s.episodes)
		}
		row.AddScaled(row, s.WeightDecay, theta.Row(i))
	}
}
