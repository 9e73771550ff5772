package dsl

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/expr-lang/expr"
	"pgregory.net/rapid"

	"github.com/qsim-project/qsim/framework/vec"
)

var scope = Scope{
	Var: "x", Dim: 2,
	Params: map[string]Value{"tilt": {Data: []float64{0.3}}, "β": {Data: []float64{2}}, "M": {Shape: []int{2, 2}, Data: []float64{1, 2, 3, 4}}},
	Tables: map[string]Table{"d": {"y": {1, 2, 6}, "my w": {1, 0, 2}}},
}

func must(t testing.TB, source string) *Func {
	t.Helper()
	f, err := Compile(source, scope)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return f
}

// Values at x = (3, −2).
var values = map[string]float64{
	"-x[0]^2": -9, "x[0]**2": 9, "x[0]² − 2 × x[1] · β": 17, "x[1]⁻²": 0.25, "π": math.Pi, "2^-1": 0.5, "2^3^2": 512, "1 / 2": 0.5,
	"10000000000 * 10000000000": 1e20, "1e-1 * 2E1 + 1.5e+1": 17, "sum((x^2 - 1)^2) + tilt * x[0]": 73.9, "N": 2, "x[1] % 3": 1,
	"dot(x, dot(M, x))": -5, "dot(x, M)[1]": -2, "M[1][0]": 3, "norm(x)^2": 13, "norm([3, 4] * x[0])": 15, "sum(x[1:] - x[:-1])": -5,
	"max(x) + min(x, 0)[1]": 1, "logsumexp([1000, 1000])": 1000 + math.Ln2, "softplus(800) + softplus(-800)": 800, "softplus(-50) / exp(-50)": 1,
	"sum(0..N-1, # > 0 ? x[# - 1] : 0)": 3, "sum(0..1, let i = #; sum(0..1, M[i][#] * x[#]))": 0, "sum(map(x, # * 2))": 2, "sum(1..0, #)": 0,
	"sum(x > 0 ? x : -x)": 5, "0 < x[0] < 2 ? 1 : 7": 7, "x[1] > 0 || !(x[0] == 1) ? sqrt(x[0] + 1) : log(x[1])": 2, "mean(x) * prod(x)": -3,
	"sum(d, (.y - x[0])^2)": 14, `sum(d, .y * #["my w"]) / len(d)`: 13. / 3, "let m = sum(d, .y * x[0]) / 9; sum(d, (.y - m)^2 * x[1])": -28,
	"x[1] > 0 ? sqrt(x[1]) : x[0]^3": 27, "x[0]^x[1]": 1. / 9, "sum(d, x[0])": 9, "laplacian(sum(x^4)) + grad(prod(x))[0]": 154, "sigmoid(x[0] - 3) * log(sum(d, exp(x[1] * 0 * .y)))": math.Log(3) / 2,
}

func TestValues(t *testing.T) {
	for source, want := range values {
		if got := must(t, source).At([]float64{3, -2})[0]; !(math.Abs(got-want) <= 1e-14*(1+math.Abs(want))) {
			t.Errorf("%s = %v, want %v", source, got, want)
		}
	}
}

func TestNaNIsNeverSwallowed(t *testing.T) {
	for _, form := range []string{"max(0, Z)", "min(Z, 0)", "0 * Z", "Z^0", "1^Z", "Z > 0 ? 1 : 2", "Z - Z", "sign(Z)", "softplus(Z)", "logsumexp(Z, 1)"} {
		for _, nan := range []string{"log(x[1])", "log(-1)"} {
			if got := must(t, strings.ReplaceAll(form, "Z", nan)).At([]float64{3, -2})[0]; got == got {
				t.Errorf("%s with %s = %v", form, nan, got)
			}
		}
	}
}

func checkSlopes(t *testing.T, source string, f *Func, x []float64) {
	t.Helper()
	exact := f.Gradient().At(x)
	for i := range x {
		up, down := []float64{x[0], x[1]}, []float64{x[0], x[1]}
		up[i] += 1e-6
		down[i] -= 1e-6
		for k, above := range f.At(up) {
			if want, got := (above-f.At(down)[k])/2e-6, exact[2*k+i]; !(math.Abs(got-want) <= 1e-6*(1+math.Abs(want))) {
				t.Errorf("%s: output %d by x[%d] is %v, but differences give %v", source, k, i, got, want)
			}
		}
	}
}

func TestDerivativesMatchDifferences(t *testing.T) {
	sources := []string{"logsumexp(x^2)", "x[0] / x[1]", "norm(x)^3", "max(x[0] * x[1], x[1]^3)", "acosh(2 + x[0] * x[1]^2)"}
	for source := range values {
		sources = append(sources, source)
	}
	for _, f := range functions {
		if f.name != "acosh" {
			sources = append(sources, f.name+"(x[0] * x[1]^2)")
		}
	}
	x := []float64{0.7, -0.9}
	for _, source := range sources {
		f := must(t, source)
		checkSlopes(t, source, f, x)
		checkSlopes(t, source, f.Gradient(), x)
		h := f.Gradient().Gradient().At(x)
		if got := f.Laplacian().At(x)[0]; !(math.Abs(got-h[0]-h[3]) < 1e-12*(1+math.Abs(got))) {
			t.Errorf("%s: Laplacian %v, Hessian %v", source, got, h)
		}
	}
	if got := must(t, "norm(x)^2").Laplacian().At([]float64{0, 0})[0]; got != 4 {
		t.Errorf("the Laplacian of norm(x)^2 at the origin is %v", got)
	}
}

func TestTapeAgreesWithExprsMachine(t *testing.T) {
	var formula func(depth int) *rapid.Generator[string]
	formula = func(depth int) *rapid.Generator[string] {
		if depth == 0 {
			return rapid.SampledFrom([]string{"x[0]", "x[1]", "tilt", "2.0", "0.5"})
		}
		return rapid.Custom(func(t *rapid.T) string {
			form := rapid.SampledFrom([]string{"(%s + %s)", "(%s - %s)", "(%s * %s)", "(%s / (1 + %s^2))", "(-%s^2 + %s)", "max(%s, %s)", "(x[0] < x[1] ? abs(%s) : %s)"})
			return fmt.Sprintf(form.Draw(t, "form"), formula(depth-1).Draw(t, "a"), formula(depth/2).Draw(t, "b"))
		})
	}
	x, got := vec.NewBlock(2, 300), vec.NewBlock(1, 300)
	vec.Seed(1).Stream(0, 0).Uniform(x.Row(0))
	vec.Seed(1).Stream(1, 0).Uniform(x.Row(1))
	for seed := range 300 {
		source := formula(4).Example(seed)
		must(t, source).Eval(got, x)
		for _, j := range []int{0, 255, 299} {
			want, err := expr.Eval(source, map[string]any{"x": x.Point(j), "tilt": 0.3})
			if err != nil || !(math.Abs(got.Row(0)[j]-want.(float64)) <= 1e-11*(1+math.Abs(want.(float64)))) {
				t.Fatalf("%s = %v, want %v (%v)", source, got.Row(0)[j], want, err)
			}
		}
	}
}

// Each mistake has a ‸ where the caret belongs, unless that is anywhere.
var mistakes = map[string]string{
	"x[0]² + ‸tlit": `did you mean "tilt"`, "‸2x": "2 * x", "3 + ‸2exp(1)": "2 * exp", "‸|x|": "abs(x)", "‸||x||^2": "norm(x)", "‸np.exp(x)": "write exp",
	"x ‸// 2": "floor(a / b)", "x[‸2]": "indices start at 0", "‸x": "sum(", "x[0]; 1": "semicolon", "‸t": "only problem.J", "‸x0": "x[0]", "x[0] +": "ends too soon",
	"x ‸+ [1, 2, 3]": "shapes do not match", "‸epx(1)": `"exp"`, "sum(0..1e12, #)": "limit", "sum(d, .z)": "no numeric column", "x[0] ‸> 1": "condition",
	"sum(0..999, sum(0..999, 1))": "limit", "sum(d, sum(d, .y))": "do not nest", "x[x[0]]": "whole number", `"a"`: "no meaning", "": "empty", "‸2(x)": "2 * (",
	"let a = x > 0; " + strings.Repeat("let a = a && a; ", 60) + "1": "limit", strings.Repeat("(", 20000): "nesting",
}

func TestMistakes(t *testing.T) {
	for marked, want := range mistakes {
		before, after, hasCaret := strings.Cut(marked, "‸")
		_, err := Compile(before+after, scope)
		e, ok := errors.AsType[*Error](err)
		if !ok || !strings.Contains(e.Message, want) || hasCaret && e.Offset != len([]rune(before)) {
			t.Errorf("%.40s: got %+v, want %q", marked, e, want)
		}
	}
}

func TestDoublingLetsStaySmall(t *testing.T) {
	f := must(t, "let a = x[0]; "+strings.Repeat("let a = sin(a) + cos(a); ", 200)+"a")
	if work := f.Gradient().Work(); work > 3000 {
		t.Errorf("the gradient takes %d operations", work)
	}
}

func TestLongSumsUseFewRegisters(t *testing.T) {
	f, err := Compile("sum((x^2 - 1)^2)", Scope{Var: "x", Dim: 1000})
	if err != nil {
		t.Fatal(err)
	}
	for _, tape := range []*tape{f.tape(), f.Gradient().tape()} {
		if n := tape.registers - tape.inputs - tape.outputs; n > 6 {
			t.Errorf("%d working registers", n)
		}
	}
}

func TestMinibatchesAreUnbiased(t *testing.T) {
	const n = 20_000
	f := must(t, "sum(d, (.y - x[0])^2) + x[1]")
	x, out := vec.NewBlock(2, n), vec.NewBlock(1, n)
	f.Estimate(out, x, 2, vec.Seed(1).Stream(0, 0))
	mean := out.Row(0).Sum() / n
	se := math.Sqrt((out.Row(0).Dot(out.Row(0))/n - mean*mean) / n)
	if !f.Unbiased() || se == 0 || math.Abs(mean-41) > 4*se {
		t.Errorf("mean %v ± %v, want 41", mean, se)
	}
	if must(t, "sum(d, .y * x[0])^2").Unbiased() || must(t, "x[0]").Unbiased() {
		t.Error("a formula that is not linear in a table's sum passed")
	}
}

func TestWalls(t *testing.T) {
	f, err := Walls("0 < x < 1 && x[0] >= x[1]", scope)
	if err != nil || fmt.Sprint(f.At([]float64{0.25, 2})) != "[0.25 2 0.75 -1 -1.75]" {
		t.Fatal(f.At([]float64{0.25, 2}), err)
	}
	if _, err := Walls("x[0] < 0 || x[0] > 1", scope); err == nil {
		t.Error("a union passed")
	}
}

func FuzzCompile(f *testing.F) {
	for source := range values {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		fn, err := Compile(source, scope)
		if err != nil {
			if e, ok := errors.AsType[*Error](err); !ok || e.Offset < 0 || e.Offset > len(source) {
				t.Fatalf("%#v", err)
			}
			return
		}
		if len(fn.At([]float64{1, 2})) != 1 || len(fn.Gradient().At([]float64{1, 2})) != 2 {
			t.Fatal("wrong number of outputs")
		}
	})
}

func TestTapeFusesProducts(t *testing.T) {
	for source, want := range map[string]int{"sum((x^2 - 1)^2) + tilt * x[0]": 4, "x[0]^2 + 3 * x[0] * x[1]^2": 3} {
		if code := must(t, source).Gradient().tape().code; len(code) != want {
			t.Errorf("the gradient of %s takes %d passes, want %d: %v", source, len(code), want, code)
		}
	}
}
