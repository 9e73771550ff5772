// Asmgen writes the vector kernels of package vec. Each kernel handles a prefix of its rows,
// returns that prefix's length, and mirrors a plain Go loop in vec operation by operation.
package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type (
	vector = reg.VecVirtual
	op     = operand.Op
)

func main() {
	asm.ConstraintExpr("!purego")
	arithmetic()
	transcendental()
	reductions()
	generators()
	prefetch()
	asm.Generate()
}

// A kernel is a function under construction, whose first row is named r.
type kernel struct {
	n, i reg.GPVirtual // the prefix's length, and the position in it
}

// begin opens a function that works in multiples of the given number of elements.
func begin(name, signature string, multiple int) kernel {
	asm.TEXT(name, attr.NOSPLIT, signature)
	asm.Pragma("noescape")
	k := kernel{n: asm.GP64(), i: asm.GP64()}
	asm.XORQ(k.n, k.n)
	unless("hasAVX2", "done")
	asm.Load(asm.Param("r").Len(), k.n)
	asm.ANDQ(operand.I8(-multiple), k.n)
	asm.XORQ(k.i, k.i)
	return k
}

// row returns the element of the named row at the current position.
func (k kernel) row(name string) operand.Mem {
	return operand.Mem{Base: asm.Load(asm.Param(name).Base(), asm.GP64()), Index: k.i, Scale: 8}
}

// loop runs body while at least step elements are left.
func (k kernel) loop(label string, step int, body func()) {
	last := asm.GP64()
	asm.LEAQ(operand.Mem{Base: k.n, Disp: -step}, last)
	asm.JMP(operand.LabelRef(label + "_test"))
	asm.Label(label)
	body()
	asm.ADDQ(operand.Imm(uint64(step)), k.i)
	asm.Label(label + "_test")
	asm.CMPQ(k.i, last)
	asm.JLE(operand.LabelRef(label))
}

// end returns the prefix's length as the given result.
func (k kernel) end(result int) {
	asm.VZEROUPPER()
	asm.Label("done")
	asm.Store(k.n, asm.ReturnIndex(result))
	asm.RET()
}

// unless jumps to a label if one of vec's flags for the CPU is false.
func unless(flag, label string) {
	asm.CMPB(operand.NewDataAddr(operand.Symbol{Name: "·" + flag}, 0), operand.Imm(0))
	asm.JEQ(operand.LabelRef(label))
}

// A formula gives one register of a result, from the rows' next elements and the scalars.
type formula func(w width, rows []op, scalars []vector) vector

// elementwise defines r = f(rows, scalars), with the main loops unrolled as given. Any formula for
// AVX-512 goes first, and that for AVX2 does what is left.
func elementwise(name, rows, scalars string, unroll int, avx2, avx512 formula) {
	params := strings.Join(append([]string{"r"}, strings.Fields(rows)...), ", ") + " []float64"
	if scalars != "" {
		params += ", " + strings.Join(strings.Fields(scalars), ", ") + " float64"
	}
	k := begin(name, "func("+params+") int", 4)
	r := k.row("r")
	var in []operand.Mem
	for _, name := range strings.Fields(rows) {
		in = append(in, k.row(name))
	}
	pass := func(label string, f formula, w width, vectors int) {
		var ks []vector
		for _, name := range strings.Fields(scalars) {
			param, err := asm.Param(name).Resolve()
			if err != nil {
				panic(err)
			}
			ks = append(ks, w.of(asm.VBROADCASTSD, param.Addr))
		}
		size := int(w().Size())
		k.loop(label, size/8*vectors, func() {
			for u := range vectors {
				var args []op
				for _, m := range in {
					args = append(args, m.Offset(size*u))
				}
				asm.VMOVUPD(f(w, args, ks), r.Offset(size*u))
			}
		})
	}
	if avx512 != nil {
		unless("hasAVX512", "avx2")
		pass("widest", avx512, zmm, unroll)
		asm.Label("avx2")
	}
	if unroll > 1 {
		pass("wide", avx2, ymm, unroll)
	}
	pass("narrow", avx2, ymm, 1)
	k.end(0)
}

func prefetch() {
	k := begin("prefetch", "func(r []float64) int", 32)
	r := k.row("r")
	k.loop("wide", 32, func() {
		for line := range 4 {
			asm.PREFETCHT1(r.Offset(64 * line))
		}
	})
	k.end(0)
}

func into(v vector, fill func(vector)) vector {
	fill(v)
	return v
}

// A width makes registers of one size, and values in them.
type width func() vector

var ymm, zmm width = asm.YMM, asm.ZMM

func (w width) load(m op) vector { return into(w(), func(v vector) { asm.VMOVUPD(m, v) }) }

// do returns a ∘ b in a new register.
func (w width) do(instruction func(...op), a, b op) vector {
	return into(w(), func(v vector) { instruction(b, a, v) })
}

// of returns f(a) in a new register.
func (w width) of(instruction func(...op), a op) vector {
	return into(w(), func(v vector) { instruction(a, v) })
}

var constants = map[uint64]operand.Mem{}

// u64 returns 64 bytes of memory that repeat the given word.
func u64(bits uint64) operand.Mem {
	if _, ok := constants[bits]; !ok {
		constants[bits] = asm.GLOBL(fmt.Sprintf("k%016x", bits), attr.RODATA|attr.NOPTR)
		for i := range 8 {
			asm.DATA(8*i, operand.U64(bits))
		}
	}
	return constants[bits]
}

func u32(bits uint32) operand.Mem { return u64(uint64(bits)<<32 | uint64(bits)) }
func f64(v float64) operand.Mem   { return u64(math.Float64bits(v)) }
func f32(v float32) operand.Mem   { return u32(math.Float32bits(v)) }
func imm(v uint64) op             { return operand.Imm(v) }
