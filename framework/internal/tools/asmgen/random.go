package main

import (
	"fmt"
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/qsim-project/qsim/framework/internal/numeric/poly"
)

// xoshiro is four or eight lanes of the generator, held in registers.
type xoshiro struct {
	width
	s [4]bundle
}

func (x xoshiro) rotate(dst, v bundle, by uint64) bundle {
	if x.wide() {
		return x.update(asm.VPROLQ, dst, v, imm(by))
	}
	return x.update(asm.VORPD, dst, x.do(asm.VPSLLQ, v, imm(by)), x.do(asm.VPSRLQ, v, imm(64-by)))
}

// xor sets dst ^= a ^ b.
func (x xoshiro) xor(dst, a, b bundle) {
	if x.wide() {
		x.update(asm.VPTERNLOGQ, dst, a, b, imm(0x96))
	} else {
		x.update(asm.VXORPD, dst, x.do(asm.VXORPD, a, b), dst)
	}
}

func (x xoshiro) next() op {
	s := x.s
	sum := x.do(asm.VPADDQ, s[0], s[3])
	out := x.do(asm.VPADDQ, x.rotate(sum, sum, 23), s[0])
	t := x.do(asm.VPSLLQ, s[1], imm(17))
	x.update(asm.VXORPD, s[3], s[3], s[1])
	x.xor(s[1], s[2], s[0])
	x.xor(s[2], s[0], t)
	x.update(asm.VXORPD, s[0], s[0], s[3])
	x.rotate(s[3], s[3], 45)
	return out[0]
}

// generator defines a function that fills r in rounds, as many at a time as w says while it can. With
// four lanes to a register it makes two passes, one for each half of the stream.
func generator(name, params string, w width, round int, body func(w width, next func() op, out operand.Mem)) {
	k := begin(name, "func(state *[4][8]uint64, "+params+") int", round)
	state, out := operand.Mem{Base: asm.Load(asm.Param("state"), asm.GP64())}, k.row("r")
	for half := 0; half < 64; half += w.size {
		x := xoshiro{width: w.one()}
		for j := range x.s {
			x.s[j] = x.load(bundle{state.Offset(64*j + half)})
		}
		asm.XORQ(k.i, k.i)
		for _, w := range []width{w, x.width} {
			k.loop(fmt.Sprintf("by%dfrom%d", w.count, half), w.count*round, func() { body(w, x.next, out.Offset(half*min(2, round/8))) })
		}
		for j := range x.s {
			x.store(bundle{state.Offset(64*j + half)}, x.s[j])
		}
	}
	k.end()
}

// rounds returns the memory at out in consecutive rounds of the given number of elements.
func (w width) rounds(out operand.Mem, round int) bundle {
	return w.each(func(j int) op { return out.Offset(8 * round * j) })
}

func generators() {
	for _, w := range []width{ymm(2), zmm(4)} {
		bits := fmt.Sprint(8 * w.size)
		generator("words"+bits, "r []uint64", w, 8, func(w width, next func() op, out operand.Mem) {
			w.store(w.rounds(out, 8), w.each(func(int) op { return next() }))
		})
		generator("normals"+bits, "r, ahead []float64", w, 32, func(w width, next func() op, out operand.Mem) {
			w.boxMuller(next, out, w.store)
		})
		generator("addNormals"+bits, "r, ahead []float64, k float64", w, 32, func(w width, next func() op, out operand.Mem) {
			w.boxMuller(next, out, func(m, z bundle) { w.store(m, w.fma(z, w.scalar("k"), m)) })
		})
	}
	generator("uniforms", "r []float64", ymm(2), 8, func(w width, next func() op, out operand.Mem) {
		v := w.do(asm.VORPD, w.do(asm.VPSRLQ, w.each(func(int) op { return next() }), imm(12)), w.f64(1))
		w.store(w.rounds(out, 8), w.do(asm.VSUBPD, v, w.f64(1-0x1p-53)))
	})
}

// boxMuller makes a bundle of rounds, and hands put each part with the memory where it belongs.
func (w width) boxMuller(next func() op, out operand.Mem, put func(m, z bundle)) {
	// The row named ahead is prefetched along with r, a line at each step of the polynomials.
	ahead, lines := out, 4*w.count
	ahead.Base, ahead.Disp = asm.Load(asm.Param("ahead").Base(), asm.GP64()), 0
	fma := func(a, b, c bundle) bundle { return w.update(asm.VFMADD213PS, a, b, c) }
	horner := func(c []float32, x bundle) bundle {
		p := w.load(w.f32(c[0]))
		for _, k := range c[1:] {
			if ahead.Disp < 64*lines {
				asm.PREFETCHT1(ahead)
				ahead.Disp += 64
			}
			fma(p, x, w.f32(k))
		}
		return p
	}
	var a, b bundle
	for range w.count {
		a = append(a, next())
		b = append(b, next())
	}
	fraction := w.do(asm.VCVTDQ2PS, w.mask(b, 0x1ff, 1))
	u := fma(fraction, w.f32(0x1p-9), w.do(asm.VCVTDQ2PS, w.do(asm.VPSRLD, a, imm(1))))
	bits := w.do(asm.VPSUBD, u, w.u32(poly.SqrtHalf32+31<<23))
	whole := w.do(asm.VMULPS, w.do(asm.VCVTDQ2PS, w.do(asm.VPSRAD, bits, imm(23))), w.f32(-2*math.Ln2))
	f := w.do(asm.VSUBPS, w.do(asm.VPADDD, w.do(asm.VANDPS, bits, w.u32(1<<23-1)), w.u32(poly.SqrtHalf32)), w.f32(1))
	radius := w.do(asm.VSQRTPS, fma(horner(poly.Radius[:], f), f, whole))

	x := w.do(asm.VSUBPS, w.do(asm.VORPS, w.do(asm.VPSRLD, b, imm(9)), w.f32(1)), w.f32(1.5))
	radius = w.do(asm.VXORPS, radius, w.do(asm.VPSLLD, b, imm(31)))
	z := w.do(asm.VMULPS, x, x)
	cos, sin := horner(poly.Cos[:], z), w.do(asm.VMULPS, horner(poly.Sin[:], z), x)
	for half := range 2 {
		r, at := w.widen(radius, half), out.Offset(half*w.size)
		put(w.rounds(at, 32), w.do(asm.VMULPD, r, w.widen(cos, half)))
		put(w.rounds(at.Offset(8*16), 32), w.do(asm.VMULPD, r, w.widen(sin, half)))
	}
}

// mask returns v&and | or, in words of 32 bits.
func (w width) mask(v bundle, and, or uint32) bundle {
	if w.wide() {
		return w.update(asm.VPTERNLOGD, w.load(v), w.u32(and), w.u32(or), imm(0xea))
	}
	return w.do(asm.VORPS, w.do(asm.VANDPS, v, w.u32(and)), w.u32(or))
}

// widen converts one half of each register of float32 to float64.
func (w width) widen(v bundle, half int) bundle {
	return w.do(asm.VCVTPS2PD, w.each(func(j int) op {
		whole := v[j].(vector)
		switch {
		case w.wide() && half == 0:
			return whole.AsY()
		case half == 0:
			return whole.AsX()
		case w.wide():
			return ymm(1).do(asm.VEXTRACTF64X4, v[j:], imm(1))[0]
		}
		high := asm.XMM()
		asm.VEXTRACTF128(operand.Imm(1), whole, high)
		return high
	}))
}
