package main

import (
	"math"
	"slices"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/qsim-project/qsim/framework/internal/numeric/poly"
)

// fma returns a b + c, in a's registers.
func (w width) fma(a, b, c bundle) bundle { return w.update(asm.VFMADD213PD, a, b, c) }

// accumulate returns c + a b, in c's registers.
func (w width) accumulate(c, a, b bundle) bundle { return w.update(asm.VFMADD231PD, c, a, b) }

func arithmetic() {
	define := func(name, rows, scalars string, f formula) {
		elementwise(name, rows, scalars, f, zmm(4), ymm(4), ymm(1))
	}
	binary := func(name string, in instruction) {
		define(name, "a b", "", func(w width, r, _ []bundle) bundle { return w.do(in, w.load(r[0]), r[1]) })
	}
	binary("add", asm.VADDPD)
	binary("sub", asm.VSUBPD)
	binary("mul", asm.VMULPD)
	binary("div", asm.VDIVPD)
	define("fill", "", "k", func(_ width, _, k []bundle) bundle { return k[0] })
	define("mulAdd", "a b c", "", func(w width, r, _ []bundle) bundle { return w.fma(w.load(r[0]), w.load(r[1]), r[2]) })
	define("affine", "a", "k c", func(w width, r, k []bundle) bundle { return w.fma(w.load(r[0]), k[0], k[1]) })
	define("addScaled", "a b", "k", func(w width, r, k []bundle) bundle { return w.fma(w.load(r[1]), k[0], r[0]) })
	define("mulAffine", "a b", "k c", func(w width, r, k []bundle) bundle {
		return w.fma(w.do(asm.VMULPD, w.load(r[0]), r[1]), k[0], k[1])
	})
	define("addProduct", "a b c", "k", func(w width, r, k []bundle) bundle {
		return w.fma(w.do(asm.VMULPD, w.load(r[1]), r[2]), k[0], r[0])
	})
	define("products", "a b c d", "k l", func(w width, r, k []bundle) bundle {
		second := w.do(asm.VMULPD, w.do(asm.VMULPD, w.load(r[2]), r[3]), k[1])
		return w.fma(w.do(asm.VMULPD, w.load(r[0]), r[1]), k[0], second)
	})
	define("addSquaredDiff", "a b c", "k", func(w width, r, k []bundle) bundle {
		d := w.do(asm.VSUBPD, w.load(r[1]), r[2])
		return w.fma(w.do(asm.VMULPD, d, d), k[0], r[0])
	})
	define("addSquared", "a b", "k", func(w width, r, k []bundle) bundle {
		d := w.do(asm.VSUBPD, k[0], r[1])
		return w.fma(d, d, r[0])
	})
	define("atLeast", "a", "k", func(w width, r, k []bundle) bundle { return w.do(asm.VMAXPD, k[0], r[0]) })
	define("sqrt", "a", "", func(w width, r, _ []bundle) bundle { return w.do(asm.VSQRTPD, r[0]) })
}

// Predicates of VCMPPD.
const (
	equal   = 0x00
	less    = 0x11
	notLess = 0x15 // true for NaN
)

func (w width) compare(predicate uint64, a bundle, b float64) bundle {
	return w.test(asm.VCMPPD, a, w.f64(b), imm(predicate))
}

func (w width) choose(mask, yes, no bundle) bundle { return w.do(asm.VBLENDVPD, no, yes, mask) }

func (w width) series(c []float64, x bundle) bundle {
	p := w.load(w.f64(c[0]))
	for _, k := range c[1:] {
		w.fma(p, x, w.f64(k))
	}
	return p
}

func transcendental() {
	elementwise("exp", "a", "", exp, zmm(4), zmm(2), ymm(2), ymm(1))
	elementwise("log", "a", "", log256, ymm(2), ymm(1))
}

// split writes eˣ as 2ᵏ p. The low bits of rounded hold k as an integer.
func (w width) split(x bundle) (p, k, rounded bundle) {
	x = w.do(asm.VMINPD, w.f64(poly.ExpMax), x)
	rounded = w.fma(w.load(x), w.f64(math.Log2E), w.f64(poly.Round))
	k = w.do(asm.VSUBPD, rounded, w.f64(poly.Round))
	return w.series(poly.Exp[:], w.accumulate(w.accumulate(x, k, w.f64(-poly.Ln2Hi)), k, w.f64(-poly.Ln2Lo))), k, rounded
}

// exp has lanes that underflow work on 0, and clears them at the end, since subnormals are slow.
func exp(w width, rows, _ []bundle) bundle {
	x := w.load(rows[0])
	keep := w.compare(notLess, x, poly.ExpMin)
	if w.wide() {
		p, k, _ := w.split(w.do(asm.VMOVAPD_Z, keep, x))
		return w.do(asm.VSCALEFPD_Z, keep, p, k)
	}
	p, _, rounded := w.split(w.do(asm.VANDPD, x, keep))
	biased := w.do(asm.VPSUBQ, rounded, w.u64(math.Float64bits(poly.Round)-2046))
	half := w.do(asm.VPSRLQ, biased, imm(1))
	p = w.do(asm.VMULPD, p, w.do(asm.VPSLLQ, half, imm(52)))
	p = w.do(asm.VMULPD, p, w.do(asm.VPSLLQ, w.do(asm.VPSUBQ, biased, half), imm(52)))
	return w.do(asm.VANDPD, p, keep)
}

func log256(w width, rows, _ []bundle) bundle {
	x := w.load(rows[0])
	tiny := w.compare(less, x, 0x1p-1022)
	scaled := w.choose(tiny, w.do(asm.VMULPD, x, w.f64(0x1p54)), x)
	bits := w.do(asm.VPADDQ, scaled, w.u64(1023<<52-poly.SqrtHalf64))
	e := w.do(asm.VORPD, w.do(asm.VPSRLQ, bits, imm(52)), w.f64(0x1p52))
	e = w.do(asm.VSUBPD, w.do(asm.VSUBPD, e, w.f64(0x1p52+1023)), w.do(asm.VANDPD, tiny, w.f64(54)))
	m := w.do(asm.VPADDQ, w.do(asm.VANDPD, bits, w.u64(1<<52-1)), w.u64(poly.SqrtHalf64))
	s := w.do(asm.VDIVPD, w.do(asm.VSUBPD, m, w.f64(1)), w.do(asm.VADDPD, m, w.f64(1)))
	z := w.do(asm.VMULPD, s, s)
	y := w.fma(w.series(poly.Atanh[:], z), w.do(asm.VMULPD, s, z), w.do(asm.VMULPD, e, w.f64(poly.Ln2Lo)))
	y = w.accumulate(w.accumulate(y, s, w.f64(2)), e, w.f64(poly.Ln2Hi))
	y = w.choose(w.compare(notLess, x, math.Inf(1)), x, y)
	y = w.choose(w.compare(less, x, 0), w.f64(math.NaN()), y)
	return w.choose(w.compare(equal, x, 0), w.f64(math.Inf(-1)), y)
}

// reduction defines a fold over 16 lanes that start at zero.
func reduction(name, params string, zero float64, combine func(...op), rows []string, step func(w width, acc, first, last bundle)) {
	k, w := begin(name, "func("+params+" []float64) (float64, int)", 16), ymm(4)
	var in []operand.Mem
	for _, name := range rows {
		in = append(in, k.row(name))
	}
	acc := w.load(w.f64(zero))
	fold := func(w width, acc bundle) {
		k.loop(w.label("by"), 16, func() { step(w, acc, w.memory(in[0]), w.memory(in[len(in)-1])) })
	}
	unless("hasAVX512", "avx2")
	wide := zmm(2).load(zmm(2).f64(zero))
	fold(zmm(2), wide)
	w.update(asm.VEXTRACTF64X4, acc, bundle{wide[0], wide[0], wide[1], wide[1]}, slices.Concat(imm(0), imm(1)))
	asm.Label("avx2")
	fold(w, acc)
	pairs := ymm(2).do(combine, bundle{acc[0], acc[2]}, bundle{acc[1], acc[3]})
	q := ymm(1).do(combine, pairs[:1], pairs[1:])[0].(vector)
	low, high := asm.XMM(), asm.XMM()
	asm.VEXTRACTF128(operand.Imm(1), q, high)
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
	fold := func(name string, zero float64, in func(...op)) {
		reduction(name, "r", zero, in, []string{"r"}, func(w width, acc, r, _ bundle) { w.update(in, acc, w.load(r), acc) })
	}
	fold("sum", 0, asm.VADDPD)
	fold("minimum", math.Inf(1), asm.VMINPD)
	fold("maximum", math.Inf(-1), asm.VMAXPD)
	reduction("dot", "r, a", 0, asm.VADDPD, []string{"r", "a"}, func(w width, acc, r, a bundle) { w.accumulate(acc, w.load(r), a) })
}
