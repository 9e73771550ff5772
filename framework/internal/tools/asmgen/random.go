package main

import (
	"fmt"
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/qsim-project/qsim/framework/internal/poly"
)

// xoshiro is four or eight lanes of the generator, held in registers.
type xoshiro struct {
	width
	lanes int
	s     [4]vector
}

func (x xoshiro) rotate(v vector, by uint64) vector {
	if x.lanes == 8 {
		return x.do(asm.VPROLQ, v, imm(by))
	}
	return x.do(asm.VORPD, x.do(asm.VPSLLQ, v, imm(by)), x.do(asm.VPSRLQ, v, imm(64-by)))
}

func (x xoshiro) next() vector {
	s := x.s
	out := x.do(asm.VPADDQ, x.rotate(x.do(asm.VPADDQ, s[0], s[3]), 23), s[0])
	t := x.do(asm.VPSLLQ, s[1], imm(17))
	for _, pair := range [][2]vector{{s[2], s[0]}, {s[3], s[1]}, {s[1], s[2]}, {s[0], s[3]}, {s[2], t}} {
		asm.VXORPD(pair[1], pair[0], pair[0])
	}
	asm.VMOVUPD(x.rotate(s[3], 45), s[3])
	return out
}

// generator defines a function that fills r in rounds, two at a time while it can. With four lanes
// to a register it makes two passes, one for each half of the stream.
func generator(name, element string, lanes, round int, body func(x xoshiro, outs []operand.Mem, firstLane int)) {
	k := begin(name, fmt.Sprintf("func(state *[4][8]uint64, r []%s) int", element), round)
	state, out := operand.Mem{Base: asm.Load(asm.Param("state"), asm.GP64())}, k.row("r")
	for first := 0; first < 8; first += lanes {
		x := xoshiro{width: map[int]width{4: ymm, 8: zmm}[lanes], lanes: lanes}
		for j := range x.s {
			x.s[j] = x.load(state.Offset(64*j + 8*first))
		}
		asm.XORQ(k.i, k.i)
		k.loop(fmt.Sprint("wide", first), 2*round, func() { body(x, []operand.Mem{out, out.Offset(8 * round)}, first) })
		k.loop(fmt.Sprint("narrow", first), round, func() { body(x, []operand.Mem{out}, first) })
		for j := range x.s {
			asm.VMOVUPD(x.s[j], state.Offset(64*j+8*first))
		}
	}
	k.end(0)
}

func generators() {
	words := func(x xoshiro, outs []operand.Mem, first int) {
		for _, out := range outs {
			asm.VMOVUPD(x.next(), out.Offset(8*first))
		}
	}
	generator("words256", "uint64", 4, 8, words)
	generator("words512", "uint64", 8, 8, words)
	generator("uniforms", "float64", 4, 8, func(x xoshiro, outs []operand.Mem, first int) {
		for _, out := range outs {
			v := x.do(asm.VORPD, x.do(asm.VPSRLQ, x.next(), imm(12)), f64(1))
			asm.VMOVUPD(x.do(asm.VSUBPD, v, f64(1-0x1p-53)), out.Offset(8*first))
		}
	})
	generator("normals256", "float64", 4, 32, boxMuller)
	generator("normals512", "float64", 8, 32, boxMuller)
}

// boxMuller makes some rounds side by side. One round alone would mostly wait for its polynomials.
func boxMuller(x xoshiro, outs []operand.Mem, first int) {
	each := func(f func(j int) vector) (all []vector) {
		for j := range outs {
			all = append(all, f(j))
		}
		return all
	}
	horner := func(c []float32, v []vector) []vector {
		p := each(func(j int) vector { return x.do(asm.VADDPS, x.do(asm.VMULPS, v[j], f32(c[0])), f32(c[1])) })
		for _, k := range c[2:] {
			p = each(func(j int) vector { return x.do(asm.VADDPS, x.do(asm.VMULPS, p[j], v[j]), f32(k)) })
		}
		return p
	}
	b := make([]vector, len(outs))
	w := each(func(j int) vector {
		a := x.next()
		b[j] = x.next()
		fraction := x.of(asm.VCVTDQ2PS, x.do(asm.VORPS, x.do(asm.VANDPS, b[j], u32(0x1ff)), u32(1)))
		u := x.do(asm.VADDPS, x.of(asm.VCVTDQ2PS, x.do(asm.VPSRLD, a, imm(1))), x.do(asm.VMULPS, fraction, f32(0x1p-9)))
		return x.do(asm.VPSUBD, u, u32(poly.SqrtHalf32))
	})
	f := each(func(j int) vector {
		return x.do(asm.VSUBPS, x.do(asm.VPADDD, x.do(asm.VANDPS, w[j], u32(1<<23-1)), u32(poly.SqrtHalf32)), f32(1))
	})
	series := horner(poly.Radius[:], f)
	radius := each(func(j int) vector {
		e := x.of(asm.VCVTDQ2PS, x.do(asm.VPSUBD, x.do(asm.VPSRAD, w[j], imm(23)), u32(31)))
		square := x.do(asm.VADDPS, x.do(asm.VMULPS, series[j], f[j]), x.do(asm.VMULPS, e, f32(-2*math.Ln2)))
		return x.do(asm.VXORPS, x.of(asm.VSQRTPS, square), x.do(asm.VPSLLD, b[j], imm(31)))
	})

	angle := each(func(j int) vector {
		return x.do(asm.VSUBPS, x.do(asm.VORPS, x.do(asm.VPSRLD, b[j], imm(9)), f32(1)), f32(1.5))
	})
	z := each(func(j int) vector { return x.do(asm.VMULPS, angle[j], angle[j]) })
	cos, sinc := horner(poly.Cos[:], z), horner(poly.Sin[:], z)

	for j, out := range outs {
		sin := x.do(asm.VMULPS, sinc[j], angle[j])
		for half := range 2 {
			r := x.widen(radius[j], half)
			at := out.Offset(8 * (2*first + half*x.lanes))
			asm.VMOVUPD(x.do(asm.VMULPD, r, x.widen(cos[j], half)), at)
			asm.VMOVUPD(x.do(asm.VMULPD, r, x.widen(sin, half)), at.Offset(8*16))
		}
	}
}

// widen converts one half of a register of float32 to float64.
func (x xoshiro) widen(v vector, half int) vector {
	var part op
	switch {
	case x.lanes == 8 && half == 0:
		part = v.AsY()
	case x.lanes == 8:
		part = ymm.do(asm.VEXTRACTF64X4, v, imm(1))
	case half == 0:
		part = v.AsX()
	default:
		part = into(asm.XMM(), func(high vector) { asm.VEXTRACTF128(imm(1), v, high) })
	}
	return x.of(asm.VCVTPS2PD, part)
}
