package reference

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

func build(t *testing.T, spec problem.Spec) *problem.Problem {
	t.Helper()
	spec.Beta = 1
	p, err := problem.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestGibbsMoments(t *testing.T) {
	for _, c := range []struct {
		name, j  string
		dim      int
		mean, sd float64 // of the first coordinate
	}{
		{"gaussian", "(x - 0.5)^2", 1, 0.5, math.Sqrt(0.5)},
		{"a far mode", "-logsumexp([-x^2 / 2, -(x - 200)^2 / 2])", 1, 100, math.Sqrt(10001)},
		{"a narrow peak", "-log(exp(-x^2 / 2) + 100 * exp(-(x - 3)^2 / 2e-4))", 1, 1.5, math.Sqrt(2.75005)},
		{"half the line", "x - 2 * log(x)", 1, 3, math.Sqrt(3)},
		{"heavy tails", "3 * log(1 + x^2 / 5)", 1, 0, math.Sqrt(5.0 / 3)},
		{"far and small", "(x - 5000)^2 / 2e-6", 1, 5000, 1e-3},
		{"a thin ridge", "(x[0] - x[1])^2 / 2e-6 + (x[0] + x[1])^2 / 8", 2, 0, 1},
		{"a curved valley", "x[0]^2 / 2 + 2 * (x[1] - x[0]^2)^2", 2, 0, 1},
		{"three dimensions", "sum(abs(x - 1))", 3, 1, math.Sqrt2},
	} {
		p := build(t, problem.Spec{Dim: c.dim, J: c.j})
		law, err := Gibbs(Target{Cost: p.Cost, Beta: 1, Centre: make([]float64, c.dim), Work: p.J.Work()})
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if math.Abs(law.Mean[0]-c.mean) > 0.005*c.sd || math.Abs(law.SD[0]/c.sd-1) > 0.005 {
			t.Errorf("%s: mean %v and sd %v, want %v and %v", c.name, law.Mean[0], law.SD[0], c.mean, c.sd)
		}
	}
}

func TestGibbsRefusesWhatHasNoIntegral(t *testing.T) {
	for _, j := range []string{"x", "tanh(x)^2", "0.4 * log(1 + x^2)"} {
		if _, err := Gibbs(Target{Cost: build(t, problem.Spec{Dim: 1, J: j}).Cost, Beta: 1, Centre: []float64{0}, Work: 1}); err == nil {
			t.Errorf("%s has a law", j)
		}
	}
}

func TestChainsAreExactInHighDimensions(t *testing.T) {
	// Each coordinate is the logarithm of an Exp(1) draw, and the last is tied to the first.
	p := build(t, problem.Spec{Dim: 6, J: "sum(exp(x[0:5]) - x[0:5]) + (x[5] - x[0])^2 / 2e-4"})
	law, err := Gibbs(Target{Cost: p.Cost, Beta: 1, Centre: make([]float64, 6), Work: p.J.Work()})
	if err != nil {
		t.Fatal(err)
	}
	const mean, sd = -0.5772156649, math.Pi / 2.449489743
	se := sd / math.Sqrt(law.ESS)
	for i := range 6 {
		if math.Abs(law.Mean[i]-mean) > 4*se || math.Abs(law.SD[i]-sd) > 4*1.05*se || law.RHat > 1.05 || !law.Approximate {
			t.Errorf("coordinate %d: mean %v, sd %v, standard error %v, R̂ %v", i, law.Mean[i], law.SD[i], se, law.RHat)
		}
	}
}

func TestKilledMatchesExactSpectra(t *testing.T) {
	const pi2, j0, j1 = math.Pi * math.Pi, 2.404825557695773, 3.831705970207512
	for _, c := range []struct {
		spec                        problem.Spec
		lambda0, gap, variance, ofQ float64
	}{
		{problem.Spec{Dim: 1, Domain: "0 < x < 1"}, pi2 / 2, 3 * pi2 / 2, 0.25 - 2/pi2, 1.0/12 - 1/(2*pi2)},
		{problem.Spec{Dim: 2, Domain: "dot(x, x) < 1"}, j0 * j0 / 2, (j1*j1 - j0*j0) / 2, 0.5 - 2/(j0*j0), (1 - 2/(j0*j0)) / 6},
		{problem.Spec{Dim: 2, Kappa: "dot(x, x)"}, math.Sqrt2, math.Sqrt2, 1 / math.Sqrt2, 0.5 / math.Sqrt2},
		{problem.Spec{Dim: 1, J: "(x + 1)^2 / 4", A: "-(x - 2)^2 / 16"}, 17.0 / 64, 3.0 / 8, 2, 4.0 / 3},
		{problem.Spec{Dim: 1, J: "-log(0.4 * exp(-(x + 1)^2 / 0.72) + 0.6 * exp(-(x - 1)^2 / 0.72))"}, 1.351134, 0.261646, 1.32, 0.993415},
	} {
		d, err := build(t, c.spec).Diffusion()
		if err != nil {
			t.Fatal(err)
		}
		near := vec.NewBlock(c.spec.Dim, 2) // a poor guess, which the grid must outgrow
		for i := range near.Dim {
			copy(near.Row(i), []float64{0.3, 0.4})
		}
		s, err := Killed(d, near)
		if err != nil {
			t.Fatal(c.spec, err)
		}
		pairs := [][2]float64{{s.Values[0], c.lambda0}, {s.Values[1] - s.Values[0], c.gap}, {s.QSD.SD[0] * s.QSD.SD[0], c.variance}, {s.Q.SD[0] * s.Q.SD[0], c.ofQ}}
		if c.spec.J != "" {
			pairs = append(pairs, [2]float64{s.QValues[1], c.gap})
		}
		for k, pair := range pairs {
			t.Logf("%s%s%s: figure %d is off by %.4f%%", c.spec.Domain, c.spec.Kappa, c.spec.J, k, 100*(pair[0]/pair[1]-1))
			if !(math.Abs(pair[0]/pair[1]-1) < 0.005) {
				t.Errorf("figure %d is %v, want %v", k, pair[0], pair[1])
			}
		}
	}
}
