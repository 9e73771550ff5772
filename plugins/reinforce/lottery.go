package reinforce

import (
	"math"
	"math/bits"
)

// A lottery draws from any of several discrete laws in constant time, by Walker's alias method.
// A draw's low bits pick one of a law's slots, and the whole of it picks between that slot's two prizes.
type lottery struct {
	width uint32 // the slots to a law, a power of 2
	slots []slot
}

type slot struct {
	bar    uint32
	prizes [2]uint32 // for a draw at most the bar, and above it
	_      uint32
}

// newLottery makes a lottery whose prizes are the outcomes times a unit.
func newLottery(laws [][]float64, unit uint32) lottery {
	widest := 1
	for _, law := range laws {
		support := 0
		for _, p := range law {
			support += int(math.Ceil(p))
		}
		widest = max(widest, support)
	}
	l := lottery{width: 1 << bits.Len(uint(widest-1))}
	for _, law := range laws {
		l.slots = append(l.slots, aliases(law, int(l.width), unit)...)
	}
	return l
}

func aliases(law []float64, n int, unit uint32) []slot {
	slots, share := make([]slot, n), make([]float64, n)
	used := 0
	for prize, p := range law {
		if p > 0 {
			slots[used], share[used] = slot{bar: math.MaxUint32, prizes: [2]uint32{unit * uint32(prize), unit * uint32(prize)}}, p*float64(n)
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
		slots[p].bar, slots[p].prizes[1] = uint32(share[p]*(1<<32)), slots[r].prizes[0]
		if share[p] == 0 {
			slots[p].prizes[0] = slots[r].prizes[0]
		}
		share[r] -= 1 - share[p]
		if share[r] < 1 {
			poor, rich = append(poor, r), rich[1:]
		}
	}
	return slots
}

// draw draws from each law by the low half of its word.
//
//go:noinline
func (l *lottery) draw(dst, laws *[group]uint32, words []uint64) {
	slots, width := l.slots, l.width
	for j := range min(len(words), group) {
		word := uint32(words[j])
		s := &slots[laws[j]*width+word&(width-1)]
		dst[j] = s.prizes[(uint64(s.bar)-uint64(word))>>63]
	}
}
