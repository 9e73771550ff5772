package reinforce

// These loops take one move of every agent in a group. Each hands a prefix to a vector kernel, which
// gives the same bits, and does the rest in plain Go. They are kept from being inlined, so that
// their variables stay in registers.

// A kernel goes through a whole table for each agent, which pays only while it is small.
const (
	fewBars  = 24
	fewTrays = 6
	fewCosts = 8 // one register, which the kernel reads whole
)

// climb moves each agent on to the next action, for as long as its word clears the bar of the present one.
//
//go:noinline
func climb(pairs *[group]uint32, words []uint64, bars [][group]uint32, actions int) {
	done := 0
	if len(bars) <= fewBars {
		done = climbAll(pairs[:len(words)], words, bars[:len(bars)-1])
	}
	for range actions - 1 {
		for j := done; j < min(len(words), group); j++ {
			pairs[j] += uint32((uint64(bars[pairs[j]][j]) - words[j]>>32) >> 63)
		}
	}
}

// draw draws from each law by the low half of its word.
//
//go:noinline
func (l *lottery) draw(dst, laws *[group]uint32, words []uint64) {
	trays, width, done := l.trays, l.width, 0
	if len(trays) <= fewTrays {
		done = drawAll(dst[:len(words)], laws[:], words, trays, uint64(width))
	}
	for j := done; j < min(len(words), group); j++ {
		word := uint32(words[j])
		at := laws[j]*width + word&(width-1)
		t := &trays[at/8]
		dst[j] = t[within+(uint64(t[bar][at%8])-uint64(word))>>63][at%8]
	}
}

// pay adds the discounted cost of each agent's pair to its cost to go, and that to the pair's return.
//
//go:noinline
func pay(returns table, toGo *[group]float64, pairs []uint32, discount float64, cost, discounted []float64) {
	returns, done := returns[:len(cost)], 0
	if discounted != nil {
		done = payAll(toGo[:len(pairs)], returns, pairs, discounted)
	}
	for j := done; j < min(len(pairs), group); j++ {
		p := pairs[j]
		v := toGo[j] + float64(discount*cost[p])
		toGo[j] = v
		returns[p][j] += v
	}
}
