//go:build !purego

package matrix

import "golang.org/x/sys/cpu"

var (
	hasAVX2   = cpu.X86.HasAVX2 && cpu.X86.HasFMA
	hasAVX512 = hasAVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ
)

// Each of these reports whether the processor has a kernel for it.

func multiply(dst, weights, x []float64) bool {
	if hasAVX512 {
		multiply512(dst, weights, x)
	} else if hasAVX2 {
		multiply256(dst, weights, x)
	}
	return hasAVX2
}

func addProducts(sums, a, b []float64, n int) bool {
	if hasAVX512 {
		addProducts512(sums, a, b, n)
	} else if hasAVX2 {
		addProducts256(sums, a, b, n)
	}
	return hasAVX2
}
