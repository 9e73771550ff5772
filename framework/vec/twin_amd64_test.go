//go:build !purego

package vec

import (
	"math"
	"testing"
)

// everything runs each operation on awkward numbers, and returns the results by name.
func everything(n int) map[string]Row {
	special := []float64{0, math.Copysign(0, -1), 1, -1, math.Inf(1), math.Inf(-1), math.NaN(), 5e-324, 1e-310,
		0x1p-1022, math.MaxFloat64, -745.2, -745.13, -720, -708.4, 709.7, 709.8, 711, math.Sqrt2, 1e300}
	rng := Seed(1).Rand(n, 0)
	in := NewBlock(5, n)
	for i := range in.Dim {
		for j := range n {
			in.Row(i)[j] = rng.NormFloat64() * math.Pow(10, 3*rng.Float64())
			if i < 3 && rng.IntN(3) == 0 {
				in.Row(i)[j] = special[rng.IntN(len(special))]
			}
		}
	}
	a, b, c := in.Row(0), in.Row(1), in.Row(2)
	s := Seed(2).Stream(n, 3)
	out := map[string]Row{"reduce": {in.Row(3).Sum(), in.Row(3).Dot(in.Row(4)), a.Min(), a.Max(), a.Sum()}}
	for _, op := range []struct {
		name string
		f    func(Row)
	}{
		{"fill", func(r Row) { r.Fill(3) }}, {"add", func(r Row) { r.Add(a, b) }}, {"sub", func(r Row) { r.Sub(a, b) }},
		{"mul", func(r Row) { r.Mul(a, b) }}, {"div", func(r Row) { r.Div(a, b) }}, {"mulAdd", func(r Row) { r.MulAdd(a, b, c) }},
		{"affine", func(r Row) { r.Affine(0.3, a, 7) }}, {"addScaled", func(r Row) { r.AddScaled(a, 0.3, b) }},
		{"mulAffine", func(r Row) { r.MulAffine(0.3, a, b, 7) }}, {"addProduct", func(r Row) { r.AddProduct(a, 0.3, b, c) }},
		{"products", func(r Row) { r.Products(0.3, a, b, -7, c, in.Row(3)) }}, {"addSquaredDiff", func(r Row) { r.AddSquaredDiff(a, 0.3, b, c) }},
		{"addSquared", func(r Row) { r.AddSquared(a, b, 0.3) }}, {"atLeast", func(r Row) { r.AtLeast(a, 0) }},
		{"sqrt", func(r Row) { r.Sqrt(a) }}, {"exp", func(r Row) { r.Exp(a) }}, {"log", func(r Row) { r.Log(a) }},
		{"normal", s.Normal}, {"uniform", s.Uniform}, {"normal again", s.Normal},
		{"addNormal", func(r Row) { copy(r, a); s.AddNormal(r, 0.3) }},
		{"bits", func(r Row) {
			w := make([]uint64, n)
			s.Bits(w)
			for i := range r {
				r[i] = float64(w[i] % (1 << 53))
			}
		}},
	} {
		out[op.name] = make(Row, n)
		op.f(out[op.name])
	}
	return out
}

func TestVectorCodeMatchesItsTwin(t *testing.T) {
	if !hasAVX2 {
		t.Skip("this CPU has no AVX2")
	}
	wide := hasAVX512
	defer func() { hasAVX2, hasAVX512 = true, wide }()
	for _, n := range []int{0, 1, 3, 4, 15, 16, 33, 70, 256, 100_003} {
		hasAVX2, hasAVX512 = false, false
		want := everything(n)
		for _, avx512 := range []bool{false, wide} {
			hasAVX2, hasAVX512 = true, avx512
			for name, got := range everything(n) {
				for i, v := range got {
					if w := want[name][i]; math.Float64bits(v) != math.Float64bits(w) && (v == v || w == w) {
						t.Fatalf("%s[%d] of %d, AVX-512 %v: vector %v, plain %v", name, i, n, avx512, v, w)
					}
				}
			}
		}
	}
}
