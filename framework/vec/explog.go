package vec

import (
	"math"

	"github.com/qsim-project/qsim/framework/internal/numeric/poly"
)

// The standard library's Exp and Log give different bits on different CPUs. These do not, and
// follow the vector kernels operation by operation. A conversion float64(…) forbids fusing.

// exp1 writes x = k ln 2 + r and returns 2ᵏ eʳ. It scales in two halves, so that overflow and
// gradual underflow come out right.
func exp1(x float64) float64 {
	switch {
	case x != x:
		return x
	case x < poly.ExpMin:
		return 0
	}
	x = min(x, poly.ExpMax)
	k := math.FMA(x, math.Log2E, poly.Round) - poly.Round
	r := math.FMA(k, -poly.Ln2Lo, math.FMA(k, -poly.Ln2Hi, x))
	p := poly.Exp[0]
	for _, c := range poly.Exp[1:] {
		p = math.FMA(p, r, c)
	}
	biased := uint64(int64(k) + 2046)
	half := biased >> 1
	return float64(p*math.Float64frombits(half<<52)) * math.Float64frombits((biased-half)<<52)
}

// log1 writes x = 2ᵉ m with √½ ≤ m < √2, and returns e ln 2 + 2 atanh((m−1)/(m+1)).
func log1(x float64) float64 {
	switch {
	case x == 0:
		return math.Inf(-1)
	case x < 0:
		return math.NaN()
	case !(x < math.Inf(1)):
		return x
	}
	bias := 1023.0
	if x < 0x1p-1022 {
		x, bias = x*0x1p54, bias+54
	}
	bits := math.Float64bits(x) + (1023<<52 - poly.SqrtHalf64)
	e := float64(bits>>52) - bias
	m := math.Float64frombits(bits&(1<<52-1) + poly.SqrtHalf64)
	s := (m - 1) / (m + 1)
	z := float64(s * s)
	p := poly.Atanh[0]
	for _, c := range poly.Atanh[1:] {
		p = math.FMA(p, z, c)
	}
	small := math.FMA(float64(s*z), p, float64(e*poly.Ln2Lo))
	return math.FMA(e, poly.Ln2Hi, math.FMA(s, 2, small))
}
