package reinforce

import (
	"math"
	"math/bits"
)

// A lottery draws from any of several discrete laws in constant time, by Walker's alias method.
// A draw's low bits pick one of a law's slots, and the whole of it picks between that slot's two prizes.
type lottery struct {
	width uint32 // the slots to a law, a power of 2
	trays []tray
}

// A slot is a bar, the prize for a draw within it, and the prize for a draw above it.
type slot = [3]uint32

const (
	bar = iota
	within
	above
)

// A tray holds eight slots side by side, as vector registers do.
type tray = [3][8]uint32

// newLottery makes a lottery with a prize for each outcome.
func newLottery(laws [][]float64, prizes []uint32) lottery {
	widest := 1
	for _, law := range laws {
		support := 0
		for _, p := range law {
			support += int(math.Ceil(p))
		}
		widest = max(widest, support)
	}
	l := lottery{width: 1 << bits.Len(uint(widest-1))}
	l.trays = make([]tray, (len(laws)*int(l.width)+7)/8)
	for k, law := range laws {
		for i, s := range aliases(law, int(l.width), prizes) {
			at := k*int(l.width) + i
			for row, v := range s {
				l.trays[at/8][row][at%8] = v
			}
		}
	}
	return l
}

func aliases(law []float64, n int, prizes []uint32) []slot {
	slots, share := make([]slot, n), make([]float64, n)
	used := 0
	for outcome, p := range law {
		if p > 0 {
			slots[used], share[used] = slot{math.MaxUint32, prizes[outcome], prizes[outcome]}, p*float64(n)
			used++
		}
	}
	var poor, rich []int
	for i, s := range share {
		if s < 1 {
			poor = append(poor, i)
		} else {
			rich = append(rich, i)
		}
	}
	for len(poor) > 0 && len(rich) > 0 {
		p, r := poor[len(poor)-1], rich[0]
		poor = poor[:len(poor)-1]
		slots[p][bar], slots[p][above] = uint32(share[p]*(1<<32)), slots[r][within]
		if share[p] == 0 {
			slots[p][within] = slots[r][within]
		}
		share[r] -= 1 - share[p]
		if share[r] < 1 {
			poor, rich = append(poor, r), rich[1:]
		}
	}
	return slots
}
