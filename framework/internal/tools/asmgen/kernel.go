package main

import (
	"fmt"
	"strings"
	"sync"

	"github.com/mmcloughlin/avo/attr"
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A kernel is a function under construction. Its row named r sets the length.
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

// scalar returns one register that repeats the named parameter.
func (w width) scalar(name string) bundle {
	param, err := asm.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return w.repeat(param.Addr)
}

// loop runs body while at least step elements are left.
func (k kernel) loop(label string, step int, body func()) {
	last := asm.GP64()
	asm.LEAQ(operand.Mem{Base: k.n, Disp: -step}, last)
	asm.JMP(operand.LabelRef(label + "_test"))
	asm.Label(label)
	body()
	asm.ADDQ(operand.I32(step), k.i)
	asm.Label(label + "_test")
	asm.CMPQ(k.i, last)
	asm.JLE(operand.LabelRef(label))
}

// atEach emits a loop for each width, which takes what the one before has left. Those of AVX-512 come first.
func (k kernel) atEach(widths []width, loop func(w width)) {
	unless("hasAVX512", "avx2")
	avx2 := sync.OnceFunc(func() { asm.Label("avx2") })
	for _, w := range widths {
		if !w.wide() {
			avx2()
		}
		asm.CMPQ(k.i, k.n)
		asm.JEQ(operand.LabelRef("end"))
		loop(w)
	}
	asm.Label("end")
}

func (w width) label(name string) string { return fmt.Sprintf("%s%dx%d", name, w.count, w.size) }

// end returns the prefix's length.
func (k kernel) end() {
	asm.VZEROUPPER()
	asm.Label("done")
	asm.Store(k.n, asm.ReturnIndex(0))
	asm.RET()
}

// unless jumps to a label if one of the package's flags for the CPU is false.
func unless(flag, label string) {
	asm.CMPB(operand.NewDataAddr(operand.Symbol{Name: "·" + flag}, 0), operand.Imm(0))
	asm.JEQ(operand.LabelRef(label))
}

// A formula gives a bundle of results, from the rows' next elements and the scalars.
type formula func(w width, rows, scalars []bundle) bundle

// elementwise defines r = f(rows, scalars).
func elementwise(name, rows, scalars string, f formula, widths ...width) {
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
	k.atEach(widths, func(w width) {
		var args, ks []bundle
		for _, m := range in {
			args = append(args, w.memory(m))
		}
		for _, name := range strings.Fields(scalars) {
			ks = append(ks, w.scalar(name))
		}
		k.loop(w.label("by"), w.size/8*w.count, func() { w.store(w.memory(r), f(w, args, ks)) })
	})
	k.end()
}

func prefetch() {
	k := begin("prefetch", "func(r []float64) int", 32)
	r := k.row("r")
	k.loop("wide", 32, func() {
		for line := range 4 {
			asm.PREFETCHT1(r.Offset(64 * line))
		}
	})
	k.end()
}
