//go:build !purego

package reinforce

import "golang.org/x/sys/cpu"

// The kernels read these, and do nothing on a CPU that lacks their instructions.
var (
	hasAVX2   = cpu.X86.HasAVX2
	hasAVX512 = hasAVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ
)
