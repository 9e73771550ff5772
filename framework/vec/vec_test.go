package vec

import (
	"math"
	"slices"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/numeric/poly"
)

func TestExpAndLogAreAccurate(t *testing.T) {
	x, y := make(Row, 100_000), make(Row, 100_000)
	Seed(1).Stream(0, 0).Uniform(x)
	x.Affine(1400, x, -700)
	x[0], x[1] = 0, 1e-9
	y.Exp(x)
	for i := range x {
		if want := math.Exp(x[i]); math.Abs(y[i]-want) > 5e-16*want {
			t.Fatalf("exp(%v) = %v, want %v", x[i], y[i], want)
		}
	}
	x.Log(y)
	for i := range x {
		if want := math.Log(y[i]); math.Abs(x[i]-want) > 5e-16*math.Abs(want) {
			t.Fatalf("log(%v) = %v, want %v", y[i], x[i], want)
		}
	}
	if exp1(-745.13) != 5e-324 || !math.IsInf(exp1(709.79), 1) || math.Abs(log1(5e-324)+1074*math.Ln2) > 1e-12 {
		t.Error("wrong at the ends of the range")
	}
}

// tailError returns the largest miss, in standard errors, of the counts beyond ±0.5, ±1, …, ±5.
func tailError(distort func(float64) float64) (worst float64) {
	const blocks, n = 1 << 15, 1 << 10
	var counts [2][11]float64
	z := make(Row, n)
	for b := range blocks {
		Seed(1).Stream(b/16, b%16).Normal(z)
		for _, v := range z {
			v = distort(v)
			counts[math.Float64bits(v)>>63][min(int(2*math.Abs(v)), 10)]++
		}
	}
	for _, side := range counts {
		beyond := 0.0
		for k := 10; k > 0; k-- {
			beyond += side[k]
			p := math.Erfc(float64(k)/2/math.Sqrt2) / 2
			worst = max(worst, math.Abs(beyond-blocks*n*p)/math.Sqrt(blocks*n*p*(1-p)))
		}
	}
	return worst
}

func TestNormalTails(t *testing.T) {
	if e := tailError(func(v float64) float64 { return v }); e > 4 {
		t.Errorf("a tail is off by %.1f standard errors", e)
	}
	if e := tailError(func(v float64) float64 { return 1.002 * v }); e < 4 {
		t.Errorf("draws 0.2%% too wide passed, at %.1f standard errors", e)
	}
}

func TestStreamsAreIndependent(t *testing.T) {
	const steps, n = 4000, 64
	draw := func(s Seed, step, block, shift int) Row {
		z := make(Row, 2*n)
		s.Stream(step, block).Normal(z)
		return z[shift : shift+n]
	}
	for name, other := range map[string]func(k int) Row{
		"next step": func(k int) Row { return draw(1, k+1, 0, 0) }, "next block": func(k int) Row { return draw(1, k, 1, 0) },
		"next seed": func(k int) Row { return draw(2, k, 0, 0) }, "named": func(k int) Row { return draw(Seed(1).For("a"), k, 0, 0) },
		"neighbour": func(k int) Row { return draw(1, k, 0, 1) }, "partner": func(k int) Row { return draw(1, k, 0, round/2) },
		"transposed": func(k int) Row { return draw(1, 0, k+1, 0) }, "itself": func(k int) Row { return draw(1, k, 0, 0) },
	} {
		var plain, squared float64
		for k := range steps {
			a, b := draw(1, k, 0, 0), other(k)
			for i := range a {
				plain += a[i] * b[i]
				squared += (a[i]*a[i] - 1) * (b[i]*b[i] - 1) / 2
			}
		}
		z := max(math.Abs(plain), math.Abs(squared)) / math.Sqrt(steps*n)
		if (z > 4) != (name == "itself") {
			t.Errorf("%s: correlated at %.1f standard errors", name, z)
		}
	}
}

func TestAddNormalAddsNormalsDraws(t *testing.T) {
	for _, n := range []int{1, 32, 45, 300} {
		got, want := make(Row, n), make(Row, n)
		got.Fill(2)
		Seed(1).Stream(n, 0).AddNormal(got, 0.3)
		Seed(1).Stream(n, 0).Normal(want)
		if want.Affine(0.3, want, 2); !slices.Equal(got, want) {
			t.Errorf("%d draws: got %v, want %v", n, got, want)
		}
	}
}

// roundsTwice reports whether a b + c, on its way through a float64, is moved onto a tie between two
// float32. Only then can fma32 differ from a fused multiply-add.
func roundsTwice(a, b, c float32) bool {
	p, q := float64(a)*float64(b), float64(c)
	s := p + q
	return math.Float64bits(s)&(1<<29-1) == 1<<28 && (s-p != q || s-q != p)
}

func TestNoDrawRoundsTwice(t *testing.T) {
	if !roundsTwice(1+0x1p-23, 0x1p-24-0x1p-47, 1+0x1p-23) {
		t.Fatal("a sum just short of a tie went unnoticed")
	}
	series := func(c []float32, x float32) float32 {
		p := c[0]
		for _, k := range c[1:] {
			if roundsTwice(p, x, k) {
				t.Fatalf("%v × %v + %v rounds twice", p, x, k)
			}
			p = fma32(p, x, k)
		}
		return p
	}
	for m := range uint32(1 << 23) {
		// The radius's last sum is exact in a float64: it is under 2⁶, and a multiple of 2⁻⁴⁷.
		f := math.Float32frombits(m+poly.SqrtHalf32) - 1
		if last := float64(series(poly.Radius[:], f)) * float64(f) * 0x1p47; last != math.Floor(last) {
			t.Fatalf("the radius's series has bits below 2⁻⁴⁷ at %v", f)
		}
		x := math.Float32frombits(m|127<<23) - 1.5
		series(poly.Cos[:], x*x)
		series(poly.Sin[:], x*x)
	}
}

func BenchmarkRow(b *testing.B) {
	r, x := make(Row, Width), make(Row, Width)
	s := Seed(1).Stream(0, 0)
	s.Uniform(x)
	for name, f := range map[string]func(){
		"seed": func() { Seed(1).Stream(1, 2).Normal(nil) }, "normal": func() { s.Normal(r) }, "exp": func() { r.Exp(x) },
		"addNormal": func() { s.AddNormal(r, 0.1) },
		"log":       func() { r.Log(x) }, "mulAdd": func() { r.MulAdd(x, x, x) }, "dot": func() { r[0] = x.Dot(x) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f()
			}
		})
	}
}
