package wasserstein

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/qsim-project/qsim/framework/vec"
)

func cloud(seed, dim, n int, shift float64) vec.Block {
	x := vec.NewBlock(dim, n)
	for i := range dim {
		vec.Seed(seed).Stream(i, 0).Normal(x.Row(i))
	}
	x.Row(0).Affine(1, x.Row(0), shift)
	return x
}

// brute tries every matching, after repeating the points until both samples have one size.
func brute(a, b vec.Block, size int) float64 {
	best := slices.Repeat([]float64{math.Inf(1)}, 1<<size) // by the set of b's points that are taken
	best[0] = 0
	for set := range best {
		next := 0
		for j := range size {
			next += set >> j & 1
		}
		for j := range size {
			if set>>j&1 == 0 {
				d := vec.Row(a.Point(next % a.Len))
				d.Sub(d, b.Point(j%b.Len))
				best[set|1<<j] = min(best[set|1<<j], best[set]+d.Dot(d))
			}
		}
	}
	return math.Sqrt(best[len(best)-1] / float64(size))
}

func TestExactAgreesWithBruteForce(t *testing.T) {
	rng, sizes := vec.Seed(1).Rand(0, 0), [][3]int{{1, 1, 1}, {1, 5, 5}, {7, 1, 7}, {2, 3, 6}, {4, 3, 12}, {6, 4, 12}, {5, 10, 10}, {9, 9, 9}, {11, 11, 11}}
	for trial := range 300 {
		size, dim := sizes[trial%len(sizes)], 1+rng.IntN(4)
		a, b := cloud(2*trial, dim, size[0], 0), cloud(2*trial+1, dim, size[1], rng.Float64())
		for _, x := range []vec.Block{a, b} {
			for i := range dim * (trial % 2) { // whole numbers give ties and repeated points
				for j, v := range x.Row(i) {
					x.Row(i)[j] = math.Round(v)
				}
			}
		}
		if got, want := Exact(a, b), brute(a, b, size[2]); math.Abs(got-want) > 1e-12 {
			t.Fatalf("trial %d: %v, want %v", trial, got, want)
		}
	}
}

func TestExactOnLargeCloudsWithKnownAnswers(t *testing.T) {
	// On a line in the plane, the answer comes from sorting.
	a, b := cloud(1, 2, 700, 0), cloud(2, 2, 451, 0.5)
	want := math.Hypot(Exact(a.Rows(0, 1), b.Rows(0, 1)), 3)
	a.Row(1).Fill(0)
	b.Row(1).Fill(3)
	if got := Exact(a, b); math.Abs(got-want) > 1e-10 {
		t.Errorf("on a line: %v, want %v", got, want)
	}
	// The gradient of a convex function is the best map to its own image.
	a = cloud(3, 3, 800, 0)
	b, want = vec.NewBlock(3, 800), 0
	for j := range a.Len {
		p := vec.Row(a.Point(j))
		size := p.Dot(p)
		p.Affine(size, p, 0)
		b.SetPoint(799-j, p)
		want += (size - 1) * (size - 1) * size / 800
	}
	if got := Exact(a, b); math.Abs(got-math.Sqrt(want)) > 1e-10 {
		t.Errorf("under a map: %v, want %v", got, math.Sqrt(want))
	}
}

func TestExactAtAnyScale(t *testing.T) {
	a, b := cloud(1, 2, 50, 0), cloud(2, 2, 50, 1)
	for _, exponent := range []int{-900, 900} {
		if got, want := Exact(scaled(a, exponent), scaled(b, exponent)), math.Ldexp(Exact(a, b), exponent); got != want {
			t.Errorf("at 2^%d: %v, want %v", exponent, got, want)
		}
	}
}

func TestCheaperDistances(t *testing.T) {
	a, b := cloud(1, 1, 300, 0), cloud(2, 1, 1000, 0.3)
	if got, want := NewSlices(b, a.Len).Distance(a), Exact(a, b); math.Abs(got-want) > 1e-12 {
		t.Errorf("on the line, sliced is %v and exact is %v", got, want)
	}
	a = cloud(3, 3, 200, 0)
	b = vec.BlockOf(3, 200, a.Flat())
	for i := range 3 {
		b.Row(i).Affine(2, b.Row(i), 1)
	}
	if got, want := Gelbrich(a, b), Exact(a, b); math.Abs(got-want) > 1e-9 {
		t.Errorf("for a shifted and scaled copy, Gelbrich's bound is %v and W2 is %v", got, want)
	}
	b = cloud(4, 3, 200, 0.2)
	if exact := Exact(a, b); Gelbrich(a, b) >= exact || NewSlices(b, 200).Distance(a) >= exact {
		t.Error("a lower bound is not below W2")
	}
}

func BenchmarkExact(b *testing.B) {
	for _, c := range [][2]int{{2, 512}, {2, 2048}, {2, 4000}, {10, 4000}} {
		x, y := cloud(1, c[0], c[1], 0), cloud(2, c[0], c[1], 0.5)
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			for b.Loop() {
				Exact(x, y)
			}
		})
	}
}
