//go:build !purego

package vec

import "golang.org/x/sys/cpu"

// The kernels read these, and do nothing on a CPU that lacks their instructions.
var (
	hasAVX2   = cpu.X86.HasAVX2 && cpu.X86.HasFMA
	hasAVX512 = hasAVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ
)

func normals(state *[4][8]uint64, r, ahead []float64) int {
	if hasAVX512 {
		return normals512(state, r, ahead)
	}
	return normals256(state, r, ahead)
}

func addNormals(state *[4][8]uint64, r, ahead []float64, k float64) int {
	if hasAVX512 {
		return addNormals512(state, r, ahead, k)
	}
	return addNormals256(state, r, ahead, k)
}

func words(state *[4][8]uint64, r []uint64) int {
	if hasAVX512 {
		return words512(state, r)
	}
	return words256(state, r)
}
