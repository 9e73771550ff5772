// Package worlds makes the small MDPs that the tests and the benchmark share.
package worlds

import (
	"fmt"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/vec"
)

// A World is a square of states with four actions: left, down, right and up. The pair (s, a) has the index 4s + a.
type World struct {
	Side int
	Icy  bool
	Cost vec.Row // by pair, unless it is icy
	// The rest suits a learner in it.
	Horizon        int
	Discount, Rate float64
}

// Grid slips one time in ten, and has random costs.
func Grid(side int, seed vec.Seed) World {
	w := World{Side: side, Horizon: 40, Discount: 0.9, Rate: 1, Cost: make(vec.Row, 4*side*side)}
	seed.For("costs").Stream(0, 0).Uniform(w.Cost)
	return w
}

// Lake slips to either side two times in three, and pays only for reaching the far corner past four holes.
func Lake() World { return World{Side: 4, Horizon: 100, Discount: 0.95, Rate: 10, Icy: true} }

// Ends reports whether an episode ends on reaching a state.
func (w World) Ends(state int) bool { return w.Icy && slices.Contains([]int{5, 7, 11, 12, 15}, state) }

// Outcome returns the chance that a pair goes in a direction, where that leads, and what it costs.
func (w World) Outcome(pair, direction int) (chance float64, next int, cost float64) {
	x, y := pair/4%w.Side+[]int{-1, 0, 1, 0}[direction], pair/4/w.Side+[]int{0, 1, 0, -1}[direction]
	next = min(max(y, 0), w.Side-1)*w.Side + min(max(x, 0), w.Side-1)
	switch turn := (direction - pair%4 + 4) % 4; {
	case w.Icy && turn == 2:
		return 0, next, 0
	case w.Icy:
		return 1.0 / 3, next, -float64(next / 15)
	case turn == 0:
		return 0.925, next, w.Cost[pair]
	}
	return 0.025, next, w.Cost[pair]
}

// Table returns the transitions as CSV.
func (w World) Table() string {
	table := &strings.Builder{}
	table.WriteString("state,action,next_state,probability,cost,terminated\n")
	for k := range 16 * w.Side * w.Side {
		if chance, next, cost := w.Outcome(k/4, k%4); !w.Ends(k / 16) {
			ends := 0
			if w.Ends(next) {
				ends = 1
			}
			fmt.Fprintf(table, "%d,%d,%d,%v,%v,%d\n", k/16, k/4%4, next, chance, cost, ends)
		}
	}
	return table.String()
}

// Scattered returns the table of an MDP whose pairs each lead to three states at random. Some states lack some actions.
// Each pair has a cost, and a second one called fuel.
func Scattered(states int, seed vec.Seed) string {
	rng, table := seed.Rand(states, 0), &strings.Builder{}
	table.WriteString("state,action,next_state,probability,cost,fuel\n")
	for pair := range 4 * states {
		cost, fuel := rng.Float64(), rng.Float64()
		for k := 0; k < 3 && pair%7 != 0; k++ {
			fmt.Fprintf(table, "%d,%d,%d,%v,%v,%v\n", pair/4, pair%4, rng.IntN(states), 1.0/3, cost, fuel)
		}
	}
	return table.String()
}
