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

// generator defines a function that fills r in rounds. With four lanes to a register it makes two
// passes, one for each half of the stream.
func generator(name, element string, lanes, round int, body func(x xoshiro, out operand.Mem, firstLane int)) {
	k := begin(name, fmt.Sprintf("func(state *[4][8]uint64, r []%s) int", element), round)
	state, out := operand.Mem{Base: asm.Load(asm.Param("state"), asm.GP64())}, k.row("r")
	for first := 0; first < 8; first += lanes {
		x := xoshiro{width: map[int]width{4: ymm, 8: zmm}[lanes], lanes: lanes}
		for j := range x.s {
			x.s[j] = x.load(state.Offset(64*j + 8*first))
		}
		asm.XORQ(k.i, k.i)
		k.loop(fmt.Sprint("lane", first), round, func() { body(x, out, first) })
		for j := range x.s {
			asm.VMOVUPD(x.s[j], state.Offset(64*j+8*first))
		}
	}
	k.end(0)
}

func generators() {
	generator("words", "uint64", 4, 8, func(x xoshiro, out operand.Mem, first int) {
		asm.VMOVUPD(x.next(), out.Offset(8*first))
	})
	generator("uniforms", "float64", 4, 8, func(x xoshiro, out operand.Mem, first int) {
		v := x.do(asm.VORPD, x.do(asm.VPSRLQ, x.next(), imm(12)), f64(1))
		asm.VMOVUPD(x.do(asm.VSUBPD, v, f64(1-0x1p-53)), out.Offset(8*first))
	})
	generator("normals256", "float64", 4, 32, boxMuller)
	generator("normals512", "float64", 8, 32, boxMuller)
}

func boxMuller(x xoshiro, out operand.Mem, first int) {
	horner := func(c []float32, v vector) vector {
		p := x.load(f32(c[0]))
		for _, k := range c[1:] {
			p = x.do(asm.VADDPS, x.do(asm.VMULPS, p, v), f32(k))
		}
		return p
	}
	a, b := x.next(), x.next()
	fraction := x.of(asm.VCVTDQ2PS, x.do(asm.VORPS, x.do(asm.VANDPS, b, u32(0x1ff)), u32(1)))
	u := x.do(asm.VADDPS, x.of(asm.VCVTDQ2PS, x.do(asm.VPSRLD, a, imm(1))), x.do(asm.VMULPS, fraction, f32(0x1p-9)))
	w := x.do(asm.VPSUBD, u, u32(poly.SqrtHalf32))
	e := x.of(asm.VCVTDQ2PS, x.do(asm.VPSUBD, x.do(asm.VPSRAD, w, imm(23)), u32(31)))
	f := x.do(asm.VSUBPS, x.do(asm.VPADDD, x.do(asm.VANDPS, w, u32(1<<23-1)), u32(poly.SqrtHalf32)), f32(1))
	square := x.do(asm.VADDPS, x.do(asm.VMULPS, horner(poly.Radius[:], f), f), x.do(asm.VMULPS, e, f32(-2*math.Ln2)))
	radius := x.do(asm.VXORPS, x.of(asm.VSQRTPS, square), x.do(asm.VPSLLD, b, imm(31)))

	angle := x.do(asm.VSUBPS, x.do(asm.VORPS, x.do(asm.VPSRLD, b, imm(9)), f32(1)), f32(1.5))
	z := x.do(asm.VMULPS, angle, angle)
	cos, sin := horner(poly.Cos[:], z), x.do(asm.VMULPS, horner(poly.Sin[:], z), angle)

	for half := range 2 {
		r := x.widen(radius, half)
		at := out.Offset(8 * (2*first + half*x.lanes))
		asm.VMOVUPD(x.do(asm.VMULPD, r, x.widen(cos, half)), at)
		asm.VMOVUPD(x.do(asm.VMULPD, r, x.widen(sin, half)), at.Offset(8*16))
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
