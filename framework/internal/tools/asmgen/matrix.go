package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are the package matrix's, in bytes where they are lengths.
const (
	tile        = 4
	stripBytes  = 32 * 8
	strideBytes = (256 + 32) * 8
)

func matrix() {
	multiply("multiply512", 64, 4)
	multiply("multiply256", 32, 2)
	addProducts("addProducts512", 64, 4)
	addProducts("addProducts256", 32, 2)
}

func registers(size, n int) (all []reg.VecVirtual) {
	for range n {
		if size == 64 {
			all = append(all, asm.ZMM())
		} else {
			all = append(all, asm.YMM())
		}
	}
	return all
}

func base(name string) operand.Mem {
	return operand.Mem{Base: asm.Load(asm.Param(name).Base(), asm.GP64())}
}

// multiply keeps a tile of rows by some registers of sums, and adds each row of x to them with its four weights.
func multiply(name string, size, across int) {
	asm.TEXT(name, attr.NOSPLIT, "func(dst, weights, x []float64)")
	asm.Pragma("noescape")
	dst := base("dst")
	for from := 0; from < stripBytes; from += size * across {
		weights, x, left := base("weights"), base("x"), asm.Load(asm.Param("weights").Len(), asm.GP64())
		sums, row, weight := registers(size, tile*across), registers(size, across), registers(size, 1)[0]
		for _, sum := range sums {
			asm.VXORPD(sum, sum, sum)
		}
		loop := fmt.Sprint("from", from)
		asm.Label(loop)
		for k, r := range row {
			asm.VMOVUPD(x.Offset(from+k*size), r)
		}
		for m := range tile {
			asm.VBROADCASTSD(weights.Offset(8*m), weight)
			for k, r := range row {
				asm.VFMADD231PD(r, weight, sums[m*across+k])
			}
		}
		asm.ADDQ(operand.I32(strideBytes), x.Base)
		asm.ADDQ(operand.I32(8*tile), weights.Base)
		asm.SUBQ(operand.I32(tile), left)
		asm.JG(operand.LabelRef(loop))
		for i, sum := range sums {
			asm.VMOVUPD(sum, dst.Offset(i/across*strideBytes+from+i%across*size))
		}
	}
	asm.VZEROUPPER()
	asm.RET()
}

// addProducts keeps the eight partial sums of each of a's four rows with some of b's, and runs along the rows.
func addProducts(name string, size, across int) {
	asm.TEXT(name, attr.NOSPLIT, "func(sums, a, b []float64, n int)")
	asm.Pragma("noescape")
	stored := base("sums")
	for first := 0; first < tile; first += across {
		for lane := 0; lane < 64; lane += size {
			a, b, left := base("a"), base("b"), asm.Load(asm.Param("n"), asm.GP64())
			sums, rows, own := registers(size, tile*across), registers(size, across), registers(size, 1)[0]
			place := func(i int) operand.Mem { return stored.Offset((i/across*tile+first+i%across)*64 + lane) }
			for i, sum := range sums {
				asm.VMOVUPD(place(i), sum)
			}
			loop := fmt.Sprintf("row%d_lane%d", first, lane)
			asm.Label(loop)
			for k, r := range rows {
				asm.VMOVUPD(b.Offset((first+k)*strideBytes+lane), r)
			}
			for m := range tile {
				asm.VMOVUPD(a.Offset(m*strideBytes+lane), own)
				for k, r := range rows {
					asm.VFMADD231PD(r, own, sums[m*across+k])
				}
			}
			asm.ADDQ(operand.I32(64), a.Base)
			asm.ADDQ(operand.I32(64), b.Base)
			asm.SUBQ(operand.I32(8), left)
			asm.JG(operand.LabelRef(loop))
			for i, sum := range sums {
				asm.VMOVUPD(sum, place(i))
			}
		}
	}
	asm.VZEROUPPER()
	asm.RET()
}
