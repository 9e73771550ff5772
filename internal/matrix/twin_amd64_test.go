//go:build !purego

package matrix

import (
	"math"
	"slices"
	"testing"

	"github.com/qsim-project/qsim/framework/vec"
)

// roundTrip returns WX, and then its rows' products with those of X. It checks both against plain sums.
func roundTrip(t *testing.T, rows, columns, n int) (all []float64) {
	x, w, y, products := NewPanel(columns), NewWeights(rows, columns), NewPanel(rows), NewProducts(rows, columns)
	want := vec.NewBlock(rows, n)
	for k := range columns {
		vec.Seed(1).Stream(k, 0).Normal(x.Row(k))
		for m := range rows {
			w.Set(m, k, math.Sin(float64(m+7*k)))
			want.Row(m).AddScaled(want.Row(m), math.Sin(float64(m+7*k)), x.Row(k))
		}
	}
	y.Multiply(w, 0, x, n)
	products.Add(0, y, x, n)
	for m := range rows {
		if !slices.Equal(y.Row(m)[:n], want.Row(m)) {
			t.Fatalf("row %d of %d×%d×%d is wrong", m, rows, columns, n)
		}
		for k := range columns {
			if all = append(all, products.At(m, k)); math.Abs(products.At(m, k)-want.Row(m).Dot(x.Row(k))) > 1e-10 {
				t.Fatalf("the product (%d, %d) of %d×%d×%d is wrong", m, k, rows, columns, n)
			}
		}
	}
	return all
}

func TestVectorCodeMatchesItsTwin(t *testing.T) {
	if !hasAVX2 {
		t.Skip("this CPU has no AVX2")
	}
	wide := hasAVX512
	defer func() { hasAVX2, hasAVX512 = true, wide }()
	for _, size := range [][3]int{{1, 1, 1}, {4, 4, 32}, {5, 10, 37}, {32, 101, 256}} {
		hasAVX2, hasAVX512 = false, false
		want := roundTrip(t, size[0], size[1], size[2])
		for _, avx512 := range []bool{false, wide} {
			if hasAVX2, hasAVX512 = true, avx512; !slices.Equal(roundTrip(t, size[0], size[1], size[2]), want) {
				t.Errorf("%v, AVX-512 %v: the bits differ", size, avx512)
			}
		}
	}
}
