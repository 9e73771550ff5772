//go:build !amd64 || purego

package matrix

// Without vector kernels, the plain Go forms do all the work.

func multiply(dst, weights, x []float64) bool      { return false }
func addProducts(sums, a, b []float64, n int) bool { return false }
