//go:build !amd64 || purego

package reinforce

// Without vector kernels, each leaves all of its work to the plain Go loop that follows its call.

func climbAll(r []uint32, words []uint64, bars [][group]uint32) int            { return 0 }
func drawAll(r, laws []uint32, words []uint64, trays []tray, width uint64) int { return 0 }
func payAll(r []float64, returns table, pairs []uint32, cost []float64) int    { return 0 }
