package dsl

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/floats"
)

func randomTable(rows int, names ...string) Table {
	t := Table{}
	for k, name := range names {
		t[name] = make([]float64, rows)
		vec.Seed(24).Stream(k, 0).Normal(t[name])
	}
	for row, v := range t["y"] {
		t["y"][row] = min(2, math.Floor(math.Abs(v)*1.5))
	}
	return t
}

func randomPoints(dim, n int) vec.Block {
	x := vec.NewBlock(dim, n)
	for i := range dim {
		vec.Seed(1).Stream(i, 0).Normal(x.Row(i))
	}
	return x
}

func evaluated(f *Func, x vec.Block) vec.Block {
	out := vec.NewBlock(f.Outputs(), x.Len)
	f.Eval(out, x)
	return out
}

func TestTallSumsAgreeWithTheLoopOverRows(t *testing.T) {
	scope := Scope{Var: "x", Dim: 6, Tables: map[string]Table{"d": randomTable(701, "f0", "f1", "f2", "f3", "f4", "f5", "y")}}
	for _, source := range []string{
		`sum(d, let z = dot(row("f*"), x); softplus(z) - .y * z)`,
		`mean(d, let z = dot(reshape(x, 3, 2), row("f0", "f1")); logsumexp(z) - z[.y]) + dot(x, x)`,
		`sum(d, (.y - x[0] - x[1] * .f0 - exp(x[2]) * .f1^2 + 1)^2 / (1 + x[3]^2))`,
		`sum(d, max(0, 1 - .y * dot(row("f*"), x)))`,
		`sum(d, .y > 0 ? log(.y) * x[0] + x[1] * .f0 + x[2] : sin(x[1] * .f1))`,
		`let m = mean(d, .f0 * x[0] + .f1); sum(d, (.f2 * x[1] - m)^2)`,
		`sum(d, sum(tanh(x * row("f*")))) + sum(d, x[0]) + sum(d, .f0) + sum(d, 2)`,
	} {
		f, err := Compile(source, scope)
		if err != nil {
			t.Fatal(source, err)
		}
		for _, f := range []*Func{f, f.Gradient(), f.Laplacian(), f.Gradient().Gradient()} {
			x := randomPoints(6, 37)
			got, alone := evaluated(f, x), f.At(x.Point(21))
			for i := range f.tape().code {
				f.tape().code[i].tall = nil
			}
			want := evaluated(f, x).Flat()
			if !floats.EqualApprox(got.Flat(), want, 1e-11*floats.Norm(want, 2)+1e-12) || !slices.Equal(alone, got.Point(21)) {
				t.Errorf("%s, with %d outputs, is off by %g", source, f.Outputs(), floats.Distance(got.Flat(), want, 2))
			}
		}
	}
}

func TestAThinnedSumIsNearTheWholeOne(t *testing.T) {
	f, _ := Compile(`sum(d, (x - .f0)^2)`, Scope{Var: "x", Dim: 1, Tables: map[string]Table{"d": randomTable(50_000, "f0")}})
	thin := f.Thinned(2000)
	if miss := thin.At([]float64{0})[0]/f.At([]float64{0})[0] - 1; math.Abs(miss) > 4*math.Sqrt(2.0/2000) || thin.Rows() != 2000 || f.Rows() != 50_000 {
		t.Error(miss, thin.Rows())
	}
}

func BenchmarkTallGradient(b *testing.B) {
	for _, dim := range []int{10, 100} {
		names := []string{"y"}
		for i := range dim {
			names = append(names, fmt.Sprint("f", i))
		}
		f, _ := Compile(`sum(d, let z = dot(row("f*"), x); softplus(z) - .y * z)`, Scope{Var: "x", Dim: dim, Tables: map[string]Table{"d": randomTable(100_000, names...)}})
		g, x := f.Gradient(), randomPoints(dim, 256)
		b.Run(fmt.Sprint("N=", dim), func(b *testing.B) {
			for b.Loop() {
				evaluated(g, x)
			}
		})
	}
}
