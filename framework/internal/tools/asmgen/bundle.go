package main

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type (
	vector      = reg.VecVirtual
	op          = operand.Op
	instruction = any // one of avo's functions, which differ in their number of operands
)

// A bundle has an operand for each of several vectors that are worked on side by side, so that an
// instruction seldom waits for the one before it. A bundle of one operand serves them all.
type bundle []op

func (b bundle) at(j int) op { return b[j%len(b)] }

// A width is the size of a register in bytes, and how many of them make a bundle.
type width struct{ size, count int }

func ymm(count int) width { return width{32, count} }
func zmm(count int) width { return width{64, count} }

// wide reports whether the registers are those of AVX-512.
func (w width) wide() bool { return w.size == 64 }

// one is the width of a single such register.
func (w width) one() width { return width{w.size, 1} }

func (w width) register() op {
	if w.wide() {
		return asm.ZMM()
	}
	return asm.YMM()
}

func (w width) each(f func(j int) op) (b bundle) {
	for j := range w.count {
		b = append(b, f(j))
	}
	return b
}

// memory returns consecutive vectors, from m on.
func (w width) memory(m operand.Mem) bundle {
	return w.each(func(j int) op { return m.Offset(w.size * j) })
}

// update emits an instruction for each vector. It takes operands in Intel's order, the result first.
func (w width) update(in instruction, dst bundle, args ...bundle) bundle {
	for j := range w.count {
		var operands []reflect.Value
		for _, a := range slices.Backward(append([]bundle{dst}, args...)) {
			operands = append(operands, reflect.ValueOf(a.at(j)))
		}
		reflect.ValueOf(in).Call(operands)
	}
	return dst
}

// do is update into new registers.
func (w width) do(in instruction, args ...bundle) bundle {
	return w.update(in, w.each(func(int) op { return w.register() }), args...)
}

// test is do for an instruction whose result is a mask, which AVX-512 keeps in registers of their own.
func (w width) test(in instruction, args ...bundle) bundle {
	if w.wide() {
		return w.update(in, w.each(func(int) op { return asm.K() }), args...)
	}
	return w.do(in, args...)
}

func (w width) load(m bundle) bundle { return w.do(asm.VMOVUPD, m) }
func (w width) store(m, v bundle)    { w.update(asm.VMOVUPD, m, v) }

var constants = map[uint64]operand.Mem{}

// u64 returns one register that repeats the given word.
func (w width) u64(bits uint64) bundle {
	if _, ok := constants[bits]; !ok {
		constants[bits] = asm.ConstData(fmt.Sprintf("k%016x", bits), operand.U64(bits))
	}
	return w.repeat(constants[bits])
}

// repeat returns one register that repeats the word at m.
func (w width) repeat(m operand.Mem) bundle {
	return w.one().do(asm.VBROADCASTSD, bundle{m})
}

func (w width) u32(bits uint32) bundle { return w.u64(uint64(bits)<<32 | uint64(bits)) }
func (w width) f64(v float64) bundle   { return w.u64(math.Float64bits(v)) }
func (w width) f32(v float32) bundle   { return w.u32(math.Float32bits(v)) }

func imm(v uint64) bundle { return bundle{operand.Imm(v)} }
