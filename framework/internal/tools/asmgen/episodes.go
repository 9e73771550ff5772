package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// group is the length of a row in reinforce's tables.
const group = 128

// episodes defines reinforce's kernels. Gathers are slow on many CPUs, so where the plain loop looks
// up one entry of a table, a kernel goes through them all and keeps the one that matches.
func episodes() {
	climb()
	draw()
	pay()
}

// integers returns the element of the named row of uint32 at the current position.
func (k kernel) integers(name string) operand.Mem {
	m := k.row(name)
	m.Scale = 4
	return m
}

// halves returns the low (0) or the high (1) half of each word at m.
func (w width) halves(m operand.Mem, half uint64) bundle {
	first, second := w.load(w.rounds(m, w.size/4)), w.rounds(m.Offset(w.size), w.size/4)
	if !w.wide() {
		return w.do(asm.VPERMQ, w.do(asm.VSHUFPS, first, second, imm(0x88+0x55*half)), imm(0xd8))
	}
	const evens = 0x0e0c0a0806040200 // a byte each
	low, high := w.u64(evens + half*0x0101010101010101)[0].(vector), w.u64(evens + (16+half)*0x0101010101010101)[0].(vector)
	asm.VPUNPCKLQDQ(high.AsX(), low.AsX(), low.AsX())
	return w.update(asm.VPERMT2D, first, w.one().do(asm.VPMOVZXBD, bundle{low.AsX()}), second)
}

// atMost returns the mask of a ≤ b, for uint32.
func (w width) atMost(a, b bundle) bundle {
	if w.wide() {
		return w.test(asm.VPCMPUD, a, b, imm(2))
	}
	return w.do(asm.VPCMPEQD, w.do(asm.VPMAXUD, a, b), b)
}

// through runs body on each entry of the named table, which may not be empty. The size is an entry's, in bytes.
func (w width) through(table string, size int, body func(entry operand.Mem)) {
	entry, left := asm.Load(asm.Param(table).Base(), asm.GP64()), asm.Load(asm.Param(table).Len(), asm.GP64())
	asm.Label(w.label(table))
	body(operand.Mem{Base: entry})
	asm.ADDQ(operand.I32(size), entry)
	asm.DECQ(left)
	asm.JGT(operand.LabelRef(w.label(table)))
}

func climb() {
	k := begin("climbAll", "func(r []uint32, words []uint64, bars [][128]uint32) int", 16)
	r, words := k.integers("r"), k.row("words")
	k.atEach([]width{zmm(4), ymm(2)}, func(w width) {
		k.loop(w.label("agents"), w.size/4*w.count, func() {
			pair, word, p, one := w.load(w.memory(r)), w.halves(words, 1), w.u32(0), w.u32(1)
			w.through("bars", 4*group, func(row operand.Mem) {
				bar, here := w.memory(row.Idx(k.i, 4)), w.test(asm.VPCMPEQD, pair, p)
				if w.wide() {
					w.update(asm.VPADDD, pair, w.update(asm.VPCMPUD, here, here, word, bar, imm(6)), pair, one)
				} else {
					w.update(asm.VPSUBD, pair, pair, w.do(asm.VPANDN, w.atMost(word, bar), here))
				}
				w.one().update(asm.VPADDD, p, p, one)
			})
			w.store(w.memory(r), pair)
		})
	})
	k.end()
}

func draw() {
	k := begin("drawAll", "func(r, laws []uint32, words []uint64, trays [][3][8]uint32, width uint64) int", 16)
	r, laws, words := k.integers("r"), k.integers("laws"), k.row("words")
	k.atEach([]width{zmm(4), ymm(2)}, func(w width) {
		slots := w.one().do(asm.VPSHUFD, w.scalar("width"), imm(0))
		last := w.one().do(asm.VPSUBD, slots, w.u32(1))
		k.loop(w.label("agents"), w.size/4*w.count, func() {
			word := w.halves(words, 0)
			slot := w.do(asm.VPADDD, w.do(asm.VPMULLD, slots, w.memory(laws)), w.do(asm.VANDPS, word, last))
			won := w.load(slot)
			w.through("trays", 3*32, func(tray operand.Mem) {
				entry := func(row int) bundle {
					table := bundle{tray.Offset(32 * row)}
					if w.wide() {
						table = w.one().do(asm.VBROADCASTI32X8, table)
					}
					return w.do(asm.VPERMD, slot, table)
				}
				// A slot is negative once its tray has passed.
				if within := w.atMost(word, entry(0)); w.wide() {
					prize := w.do(asm.VPBLENDMD, within, entry(2), entry(1))
					w.update(asm.VPBLENDMD, won, w.test(asm.VPMOVD2M, slot), prize, won)
				} else {
					w.update(asm.VBLENDVPS, won, w.do(asm.VBLENDVPS, entry(2), entry(1), within), won, slot)
				}
				w.update(asm.VPSUBD, slot, slot, w.u32(8))
			})
			w.store(w.memory(r), won)
		})
	})
	k.end()
}

// addWhere adds v to sum in the lanes of the mask.
func (w width) addWhere(sum, mask, v bundle) bundle {
	if w.wide() {
		return w.update(asm.VADDPD, sum, mask, sum, v)
	}
	return w.update(asm.VADDPD, sum, sum, w.do(asm.VANDPD, mask, v))
}

// pay takes at most eight costs, and reads that many whatever their length.
func pay() {
	k := begin("payAll", "func(r []float64, returns [][128]float64, pairs []uint32, cost []float64) int", 16)
	r, pairs := k.row("r"), k.integers("pairs")
	k.atEach([]width{zmm(4), ymm(2)}, func(w width) {
		k.loop(w.label("agents"), w.size/8*w.count, func() {
			toGo, pair := w.load(w.memory(r)), w.do(asm.VPMOVZXDQ, w.rounds(pairs, w.size/16))
			// matches calls body with the masks of the agents at each pair in turn.
			matches := func(table string, size int, body func(entry operand.Mem, mask bundle)) {
				p := w.u64(0)
				w.through(table, size, func(entry operand.Mem) {
					body(entry, w.test(asm.VPCMPEQQ, pair, p))
					w.one().update(asm.VPADDQ, p, p, w.u64(1))
				})
			}
			if w.wide() {
				costs := operand.Mem{Base: asm.Load(asm.Param("cost").Base(), asm.GP64())}
				w.update(asm.VADDPD, toGo, toGo, w.do(asm.VPERMPD, pair, bundle{costs}))
			} else {
				matches("cost", 8, func(cost operand.Mem, mask bundle) { w.addWhere(toGo, mask, w.repeat(cost)) })
			}
			matches("returns", 8*group, func(row operand.Mem, mask bundle) {
				sums := w.memory(row.Idx(k.i, 8))
				w.store(sums, w.addWhere(w.load(sums), mask, toGo))
			})
			w.store(w.memory(r), toGo)
		})
	})
	k.end()
}
