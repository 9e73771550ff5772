// Package poly holds the constants that the plain Go kernels and the assembly generator share.
// Polynomials list their highest power first, the order of Horner's rule.
package poly

const (
	// Ln2Hi + Ln2Lo is ln 2. Ln2Hi ends in zero bits, so its product with an exponent is exact.
	Ln2Hi = 0x1.62e42feep-1
	Ln2Lo = 0x1.a39ef35793c76p-33
	// Round, added to a number below 2⁵¹, leaves the nearest integer in the low bits.
	Round = 0x1.8p52
	// Below ExpMin the exponential rounds to 0, and above ExpMax it has overflowed.
	ExpMin = -745.14
	ExpMax = 710.0
	// SqrtHalf64 and SqrtHalf32 are the bits of √½.
	SqrtHalf64 = 0x3fe6a09e667f3bcd
	SqrtHalf32 = 0x3f3504f3
)

// Exp is the Taylor series of eʳ, good to an ulp for |r| ≤ ln 2 / 2.
var Exp = [...]float64{
	1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320,
	1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1, 1,
}

// Atanh is the series of (2 atanh(s) − 2s) / s³ in s².
var Atanh = [...]float64{2. / 21, 2. / 19, 2. / 17, 2. / 15, 2. / 13, 2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3}

// Chebyshev interpolants for the Box-Muller transform, each good to 1e-7.
var (
	// Radius is −2 ln(1+f) / f for √½ ≤ 1+f ≤ √2.
	Radius = [...]float32{-0.170666263, 0.285385162, -0.29954803, 0.331559867, -0.399118662, 0.500027061, -0.666683853, 0.99999994, -2}
	// Sin is sin(πx) / x and Cos is cos(πx), in x², for |x| ≤ ½.
	Sin = [...]float32{0.0776559114, -0.598290384, 2.55007744, -5.1677103, 3.14159274}
	Cos = [...]float32{0.219682425, -1.33187294, 4.05841064, -4.934793, 0.99999994}
)
