package dsl

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func wantValueAndSlope(t *testing.T, source string, x, value, slope float64) {
	t.Helper()
	f, at := must(t, "let z = x[0]; "+source), []float64{x, 0}
	if got, gradient := f.At(at)[0], f.Gradient().At(at)[0]; !(math.Abs(got-value) < 1e-12*(1+math.Abs(value)) && math.Abs(gradient-slope) < 1e-12) {
		t.Errorf("%s at %v is %v with the slope %v, want %v and %v", source, x, got, gradient, value, slope)
	}
}

func TestCornersThatCancelLeaveTheRightSlope(t *testing.T) {
	wantValueAndSlope(t, "max(z, 0) + log1p(exp(-abs(z)))", 0, math.Ln2, 0.5)
	for _, line := range []string{"max(z, 0) + min(z, 0)", "max(0, z) + min(0, z)", "max(z, 0) - max(-z, 0)", "2 * max(z, 0) - abs(z)", "max(z, z)"} {
		wantValueAndSlope(t, line, 0, 0, 1)
	}
}

func TestLikelihoodsAreTakenInLogSpace(t *testing.T) {
	for _, z := range []float64{-800, -40, -1, 0, 2, 40, 800} {
		softplus, sigmoid := max(z, 0)+math.Log1p(math.Exp(-math.Abs(z))), 1/(1+math.Exp(-z))
		for _, source := range []string{"log1p(exp(z))", "log(1 + exp(z))", "log(2 * exp(z) + 2) - log(2)", "-log1p(-sigmoid(z))", "log(cosh(z / 2)) + z / 2 + log(2)"} {
			wantValueAndSlope(t, source, z, softplus, sigmoid)
		}
		for _, p := range []string{"sigmoid(z)", "1 / (1 + exp(-z))", "exp(z) / (1 + exp(z))"} {
			for _, y := range []float64{0, 0.25, 1} {
				wantValueAndSlope(t, fmt.Sprintf("let p = %s; let y = %v; y * log(p) + (1 - y) * log(1 - p)", p, y), z, y*z-softplus, y-sigmoid)
			}
			wantValueAndSlope(t, "let p = "+p+"; log(p^0.25 * (1 - p)^0.75)", z, z/4-softplus, 0.25-sigmoid)
		}
	}
}

func TestMeanRowAndReshape(t *testing.T) {
	s := Scope{
		Var: "x", Dim: 4, Tables: map[string]Table{"d": {"f2": {1, 3}, "f10": {2, 0}, "y": {1, 0}}},
		Columns: map[string][]string{"d": {"f2", "f10", "y"}},
	}
	for source, want := range map[string]float64{
		`mean(d, .f2)`: 2, `mean(x)`: 2.5, `reshape(x, 2, 2)[1][0]`: 3,
		`sum(d, dot(row("f*"), x[:2]))`:                   1 + 4 + 3,
		`sum(d, dot(reshape(x, 2, 2), row("f*"))[.y])`:    3 + 8 + 3,
		`let row = 2; let reshape = 3; row * reshape * N`: 24,
	} {
		if f, err := Compile(source, s); err != nil {
			t.Error(source, err)
		} else if got := f.At([]float64{1, 2, 3, 4})[0]; got != want {
			t.Errorf("%s is %v, want %v", source, got, want)
		}
	}
	for source, part := range map[string]string{
		`row("f*")[0]`: "inside a sum", `sum(d, row("g*")[0])`: `matches "g*"`, `reshape(x, 3, 2)[0][0]`: "4", `sum(d, x[:2][.f2])`: "index 3",
	} {
		if _, err := Compile(source, s); err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%s gives %v", source, err)
		}
	}
}
