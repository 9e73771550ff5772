package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/qsim-project/qsim/framework/internal/poly"
)

// fma returns a b + c, in a's register.
func fma(a, b vector, c op) vector {
	asm.VFMADD213PD(c, b, a)
	return a
}

// accumulate returns c + a b, in c's register.
func accumulate(c, a vector, b op) vector {
	asm.VFMADD231PD(b, a, c)
	return c
}

func arithmetic() {
	define := func(name, rows, scalars string, f formula) { elementwise(name, rows, scalars, 4, f, f) }
	binary := func(name string, instruction func(...op)) {
		define(name, "a b", "", func(w width, r []op, _ []vector) vector { return w.do(instruction, w.load(r[0]), r[1]) })
	}
	binary("add", asm.VADDPD)
	binary("sub", asm.VSUBPD)
	binary("mul", asm.VMULPD)
	binary("div", asm.VDIVPD)
	define("fill", "", "k", func(_ width, _ []op, k []vector) vector { return k[0] })
	define("mulAdd", "a b c", "", func(w width, r []op, _ []vector) vector { return fma(w.load(r[0]), w.load(r[1]), r[2]) })
	define("affine", "a", "k c", func(w width, r []op, k []vector) vector { return fma(w.load(r[0]), k[0], k[1]) })
	define("addScaled", "a b", "k", func(w width, r []op, k []vector) vector { return fma(w.load(r[1]), k[0], r[0]) })
	define("addSquared", "a b", "k", func(w width, r []op, k []vector) vector {
		d := w.do(asm.VSUBPD, k[0], r[1])
		return fma(d, d, r[0])
	})
	define("atLeast", "a", "k", func(w width, r []op, k []vector) vector { return w.do(asm.VMAXPD, k[0], r[0]) })
	define("sqrt", "a", "", func(w width, r []op, _ []vector) vector { return w.of(asm.VSQRTPD, r[0]) })
}

// Predicates of VCMPPD.
const (
	equal   = 0x00
	less    = 0x11
	notLess = 0x15 // true for NaN
)

func compare(predicate uint64, a vector, b op) vector {
	return into(ymm(), func(v vector) { asm.VCMPPD(imm(predicate), b, a, v) })
}

func choose(mask vector, yes op, no vector) vector {
	return into(ymm(), func(v vector) { asm.VBLENDVPD(mask, yes, no, v) })
}

func (w width) series(c []float64, x vector) vector {
	p := w.load(f64(c[0]))
	for _, k := range c[1:] {
		fma(p, x, f64(k))
	}
	return p
}

func transcendental() {
	elementwise("exp", "a", "", 1, exp256, exp512)
	elementwise("log", "a", "", 1, log256, nil)
}

// split writes eˣ as 2ᵏ p. The low bits of rounded hold k as an integer.
func (w width) split(x vector) (p, k, rounded vector) {
	x = w.do(asm.VMINPD, w.load(f64(poly.ExpMax)), x)
	rounded = accumulate(w.load(f64(poly.Round)), x, f64(math.Log2E))
	k = w.do(asm.VSUBPD, rounded, f64(poly.Round))
	return w.series(poly.Exp[:], accumulate(accumulate(x, k, f64(-poly.Ln2Hi)), k, f64(-poly.Ln2Lo))), k, rounded
}

// In both forms of exp, lanes that underflow work on 0 and are cleared at the end, since subnormals are slow.
func exp256(_ width, rows []op, _ []vector) vector {
	x := ymm.load(rows[0])
	keep := compare(notLess, x, f64(poly.ExpMin))
	p, _, rounded := ymm.split(ymm.do(asm.VANDPD, x, keep))
	biased := ymm.do(asm.VPSUBQ, rounded, u64(math.Float64bits(poly.Round)-2046))
	half := ymm.do(asm.VPSRLQ, biased, imm(1))
	p = ymm.do(asm.VMULPD, p, ymm.do(asm.VPSLLQ, half, imm(52)))
	p = ymm.do(asm.VMULPD, p, ymm.do(asm.VPSLLQ, ymm.do(asm.VPSUBQ, biased, half), imm(52)))
	return ymm.do(asm.VANDPD, p, keep)
}

func exp512(_ width, rows []op, _ []vector) vector {
	x, keep := zmm.load(rows[0]), asm.K()
	asm.VCMPPD(imm(notLess), f64(poly.ExpMin), x, keep)
	asm.VMOVAPD_Z(x, keep, x)
	p, k, _ := zmm.split(x)
	asm.VSCALEFPD_Z(k, p, keep, p)
	return p
}

func log256(_ width, rows []op, _ []vector) vector {
	x := ymm.load(rows[0])
	tiny := compare(less, x, f64(0x1p-1022))
	scaled := choose(tiny, ymm.do(asm.VMULPD, x, f64(0x1p54)), x)
	bits := ymm.do(asm.VPADDQ, scaled, u64(1023<<52-poly.SqrtHalf64))
	e := ymm.do(asm.VORPD, ymm.do(asm.VPSRLQ, bits, imm(52)), f64(0x1p52))
	e = ymm.do(asm.VSUBPD, ymm.do(asm.VSUBPD, e, f64(0x1p52+1023)), ymm.do(asm.VANDPD, tiny, f64(54)))
	m := ymm.do(asm.VPADDQ, ymm.do(asm.VANDPD, bits, u64(1<<52-1)), u64(poly.SqrtHalf64))
	s := ymm.do(asm.VDIVPD, ymm.do(asm.VSUBPD, m, f64(1)), ymm.do(asm.VADDPD, m, f64(1)))
	z := ymm.do(asm.VMULPD, s, s)
	y := fma(ymm.series(poly.Atanh[:], z), ymm.do(asm.VMULPD, s, z), ymm.do(asm.VMULPD, e, f64(poly.Ln2Lo)))
	y = accumulate(accumulate(y, s, f64(2)), e, f64(poly.Ln2Hi))
	y = choose(compare(notLess, x, f64(math.Inf(1))), x, y)
	y = choose(compare(less, x, f64(0)), f64(math.NaN()), y)
	return choose(compare(equal, x, f64(0)), f64(math.Inf(-1)), y)
}

// reduction defines a fold over 16 lanes that start at zero.
func reduction(name, params string, zero float64, combine func(...op), rows []string, step func(acc vector, rows []op)) {
	k := begin(name, "func("+params+" []float64) (float64, int)", 16)
	var in []operand.Mem
	for _, name := range rows {
		in = append(in, k.row(name))
	}
	var acc [4]vector
	for u := range acc {
		acc[u] = ymm.load(f64(zero))
	}
	k.loop("wide", 16, func() {
		for u := range acc {
			step(acc[u], []op{in[0].Offset(32 * u), in[len(in)-1].Offset(32 * u)})
		}
	})
	q := ymm.do(combine, ymm.do(combine, acc[0], acc[1]), ymm.do(combine, acc[2], acc[3]))
	low, high := asm.XMM(), asm.XMM()
	asm.VEXTRACTF128(imm(1), q, high)
	combine(high, q.AsX(), low)
	asm.VUNPCKHPD(low, low, high)
	combine(high, low, low)
	asm.VZEROUPPER()
	asm.Store(low, asm.ReturnIndex(0))
	asm.Store(k.n, asm.ReturnIndex(1))
	asm.RET()
	asm.Label("done")
	asm.XORPS(low, low)
	asm.Store(low, asm.ReturnIndex(0))
	asm.Store(k.n, asm.ReturnIndex(1))
	asm.RET()
}

func reductions() {
	reduction("sum", "r", 0, asm.VADDPD, []string{"r"}, func(acc vector, r []op) { asm.VADDPD(r[0], acc, acc) })
	reduction("dot", "r, a", 0, asm.VADDPD, []string{"r", "a"}, func(acc vector, r []op) { accumulate(acc, ymm.load(r[0]), r[1]) })
	reduction("minimum", "r", math.Inf(1), asm.VMINPD, []string{"r"}, func(acc vector, r []op) { asm.VMINPD(acc, ymm.load(r[0]), acc) })
	reduction("maximum", "r", math.Inf(-1), asm.VMAXPD, []string{"r"}, func(acc vector, r []op) { asm.VMAXPD(acc, ymm.load(r[0]), acc) })
}
