package problem

import (
	"math"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/vec"
)

func TestMDPGradientMatchesDifferences(t *testing.T) {
	m := &MDP{
		Dynamics: Dynamics{
			States: []string{"a", "b"}, Actions: []string{"x", "y", "z"}, Start: []float64{0.2, 0.8}, Discount: 0.9,
			Transitions: [][][]float64{{{0.7, 0.3}, {1, 0}, {0.1, 0.9}}, {{0, 1}, {0.8, 0.2}, {0.5, 0.5}}},
		},
		Cost: [][]float64{{0, 1, -1}, {2, 1.2, 0.3}}, WeightDecay: 0.1,
	}
	theta, exact := []float64{0.3, -1, 2, 0.5}, make([]float64, 4)
	m.Gradient(vec.BlockOf(4, 1, exact), vec.BlockOf(4, 1, theta))
	for i := range theta {
		x, j := vec.BlockOf(4, 1, theta).Pick([]int{0, 0}), make(vec.Row, 2)
		x.Row(i)[0] += 1e-6
		x.Row(i)[1] -= 1e-6
		m.Value(j, x)
		if want := (j[0] - j[1]) / 2e-6; math.Abs(exact[i]-want) > 1e-7 {
			t.Errorf("coordinate %d: %v, want %v", i, exact[i], want)
		}
	}
}

func TestKernelsAreNormalised(t *testing.T) {
	for _, c := range []struct {
		source   string
		dim      int
		peak, sd float64
		gaussian bool
	}{
		{"gaussian", 10, math.Pow(2*math.Pi, -5), 1, true},
		{"3 * exp(-2 * sum(u^2))", 2, 2 / math.Pi, 0.5, true},
		{"epanechnikov", 1, 0.75, math.Sqrt(0.2), false},
		{"epanechnikov", 4, 6 / (math.Pi * math.Pi), math.Sqrt(1. / 8), false},
		{"exp(-sum(abs(u)))", 2, 0.25, math.Sqrt2, false},
		{"prod(max(0, 1 - abs(u)))", 3, 1, math.Sqrt(1. / 6), false},
	} {
		k, err := NewKernel(Formula{Source: c.source}, c.dim)
		if err != nil || k.Gaussian != c.gaussian || math.Abs(math.Exp(k.LogPeak)/c.peak-1) > 5e-3 || math.Abs(k.SD/c.sd-1) > 5e-3 {
			t.Errorf("%s in %d dimensions: %+v, %v", c.source, c.dim, k, err)
		}
	}
}

func TestBadKernels(t *testing.T) {
	for source, want := range map[string]string{
		"1 - dot(u, u)": "negative", "exp(-sum((u - 1)^2))": "K(−u)", "1 / norm(u)": "bounded", "1": "finite integral",
		"(1 + dot(u, u))^-2.5": "second moment", "exp(-sum(abs(u)))": "norm(u) alone", "gausian": `"gaussian"`,
	} {
		if _, err := NewKernel(Formula{Source: source}, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestLawFromDensity(t *testing.T) {
	exact, _ := NewLaw(LawSpec{Mean: []float64{40}, SD: []float64{0.5}, Scale: 2}, 2)
	law, err := NewLaw(LawSpec{Density: &Formula{Source: "7 * exp(-2 * (x - 40)^2)"}, Scale: 2}, 2)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range []*Law{exact, law} {
		log, score := make(vec.Row, 1), vec.NewBlock(2, 1)
		l.LogDensity(log, score, vec.BlockOf(2, 1, []float64{81, 78}))
		got := []float64{log[0], score.Row(0)[0], score.Row(1)[0], l.Mean[1], l.SD[1], l.Quantile(0, 0.8413447)}
		for i, want := range []float64{-2.5 - math.Log(2*math.Pi), -1, 2, 80, 1, 81} {
			if math.Abs(got[i]-want) > 1e-5 {
				t.Errorf("Gaussian %v: figure %d is %v, want %v", l.Gaussian(), i, got[i], want)
			}
		}
	}
	for source, want := range map[string]string{"x": "negative", "1 / (1 + abs(x))": "finite integral", "0 * x": "0 everywhere"} {
		if _, err := NewLaw(LawSpec{Density: &Formula{Source: source}}, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestAGaussianDensityHoldsAtAnyScale(t *testing.T) {
	for _, sd := range []float64{1e-300, 1e-160, 0.5, 1, 1e155, 1e300} {
		law, err := NewLaw(LawSpec{Mean: []float64{sd}, SD: []float64{sd}}, 1)
		if err != nil {
			t.Fatal(err)
		}
		log, score := vec.Row{0}, vec.NewBlock(1, 1)
		law.LogDensity(log, score, vec.BlockOf(1, 1, []float64{3 * sd}))
		if want := -2 - math.Log(sd*math.Sqrt(2*math.Pi)); !(math.Abs(log[0]-want) < 1e-12 && math.Abs(score.Row(0)[0]*sd+2) < 1e-12) {
			t.Errorf("sd %v: ln π = %v, want %v; the score is %v, want %v", sd, log[0], want, score.Row(0)[0], -2/sd)
		}
	}
}
