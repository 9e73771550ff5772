package bound

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

func scenario(t *testing.T, j string, beta float64, declared map[string]float64, box ...[2]float64) (Given, *reference.Law) {
	t.Helper()
	p, err := problem.New(problem.Spec{Dim: 1, Beta: beta, J: j})
	if err != nil {
		t.Fatal(err)
	}
	gibbs, err := reference.Gibbs(reference.TargetOf(p))
	if err != nil {
		t.Fatal(err)
	}
	return Given{Problem: p, Declared: declared, Box: box}, gibbs
}

// The expected values were worked out in 50-digit arithmetic, without logarithms.
func TestConstants(t *testing.T) {
	var cases []struct {
		Name          string
		Inputs, Log10 map[string]float64
	}
	text, _ := os.ReadFile("testdata/constants.json")
	if err := json.Unmarshal(text, &cases); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		sc, gibbs := scenario(t, "x^2", 1, c.Inputs)
		s, err := New(sc, gibbs)
		if err != nil {
			t.Fatal(err)
		}
		b, _ := s.Bound(nil)
		worst := 0.0
		for name, want := range c.Log10 {
			got, ok := b.Log10[name]
			worst = max(worst, math.Abs(float64(got)-want))
			if !ok || !(worst < 1e-9) {
				t.Errorf("%s: log10 %s = %v, want %v", c.Name, name, got, want)
			}
		}
		t.Logf("%s: %d constants, off by at most %.1e", c.Name, len(c.Log10), worst)
	}
}

func TestEstimatesOnABox(t *testing.T) {
	sc, gibbs := scenario(t, "(x^2 - 1)^2 + 0.3 * x", 2, map[string]float64{"m": 1}, [2]float64{-2, 2})
	s := boundOf(t, sc, gibbs, nil)
	for name, want := range map[string]float64{"L_J": 24.3, "L_grad": 44, "m": 1, "b": 1.8026, "A": 1.3054, "B": 0.3} {
		if math.Abs(s.inputs[name]-want) > 1e-3 {
			t.Errorf("%s = %v, want %v", name, s.inputs[name], want)
		}
	}
	sc, gibbs = scenario(t, "x^2 / 2", 4, nil, [2]float64{-3, 3})
	b := boundOf(t, sc, gibbs, nil)
	if delta := math.Pow(10, float64(b.Log10DeltaToWin)); math.Abs(delta-4.2e-4) > 0.5e-4 || math.Abs(float64(b.Log10StepsToWin)-14.6) > 0.1 {
		t.Errorf("(3.7) beats the trivial bound at δ = %v and log10 k = %v", delta, b.Log10StepsToWin)
	}
}

func TestEachVerdictIsReached(t *testing.T) {
	const bowl, well = "x^2 / 2", "(x^2 - 1)^2 + 0.3 * x"
	for _, c := range []struct {
		verdict, j           string
		delta, c, shift, fan float64 // the chains are exact draws, times fan, plus shift
	}{
		{"not evaluable", bowl, 0.1, -1, 0, 1},
		{"hypotheses not met", bowl, 0, 1, 0, 1},
		{"violated", bowl, 0.1, 1, 0, 1e9},
		{"holds but vacuous", well, 0.1, 1, 0, 1e18},
		{"holds", bowl, 1e-4, 1, 0, 1},
		{"inconclusive", bowl, 1e-4, 1, 0.26, 1},
	} {
		sc, gibbs := scenario(t, c.j, 4, map[string]float64{"C": c.c, "zeta": 0.25}, [2]float64{-3, 3})
		run := &Run{Steps: 16000, StepSize: []float64{0.05}}
		sc.Restart = sc.Problem.Restart
		if c.delta > 0 {
			sc.Schedule, sc.Declared["delta"] = true, c.delta
			if s, err := New(sc, gibbs); err == nil { // the error comes again below
				run.StepSize[0] = s.Schedule().StepSize
				sc.Restart, _ = problem.NewLaw(s.Schedule().Restart, 1)
			}
		}
		x := gibbs.Draw(2048, vec.Seed(1))
		x.Row(0).Affine(c.fan, x.Row(0), c.shift)
		s, err := New(sc, gibbs)
		got := NotEvaluable(err)
		if err == nil {
			got, _ = s.Judge(run, x, wasserstein.Exact(x, gibbs.Dense))
		}
		if got.Verdict != c.verdict {
			t.Errorf("got %q, want %q: %s", got.Verdict, c.verdict, got.Sentence)
		}
	}
}

func boundOf(t *testing.T, given Given, gibbs *reference.Law, run *Run) *Bound {
	t.Helper()
	s, err := New(given, gibbs)
	if err != nil {
		t.Fatal(err)
	}
	b, err := s.Bound(run)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestNoDeclaredMGivesALowerBound(t *testing.T) {
	given, gibbs := scenario(t, "(x^2 - 1)^2 + 0.3 * x", 2, nil)
	given.Restart = given.Problem.Restart
	run := &Run{Steps: 1000, StepSize: []float64{0.05}}
	chosen := boundOf(t, given, gibbs, run)
	for m := 1e-4; m < 100; m *= 1.7 {
		given.Declared = map[string]float64{"m": m}
		if other := boundOf(t, given, gibbs, run); other.lnBound < chosen.lnBound-1e-3 {
			t.Errorf("m = %v gives %v, below the %v of m = %v", m, other.lnBound, chosen.lnBound, chosen.inputs["m"])
		}
	}
}

func TestTheBaseOfALawThatIsGivenByItsDensity(t *testing.T) {
	baseOf := func(density string, dim int) *base {
		law, err := problem.NewLaw(problem.LawSpec{Density: &problem.Formula{Source: density}}, dim)
		if err != nil {
			t.Fatal(err)
		}
		return newBase(law, slices.Repeat([]float64{1}, dim))
	}
	got, want := baseOf("exp(-x^2 / 8)", 2), gaussianBase(2, 2*math.Sqrt(2*math.Pi))
	for k, pair := range [][2]float64{
		{got.gamma, want.gamma}, {got.i, want.i}, {got.iPrime, want.iPrime}, {got.spread(0), want.spread(0)}, {got.radius(50), want.radius(50)},
	} {
		if math.Abs(pair[0]/pair[1]-1) > 0.02 {
			t.Errorf("constant %d is %v, want %v", k, pair[0], pair[1])
		}
	}
	for density, want := range map[string][3]bool{ // A3.4, A3.5 and A3.6
		"exp(-x^2 / 8)":      {true, true, true},
		"exp(-x^4)":          {true, true, true},
		"1 / cosh(x)":        {false, true, true},
		"1 / (1 + x^2)^3":    {false, true, true},
		"exp(-(x^2 - 1)^2)":  {true, true, false},
		"abs(x) < 1 ? 1 : 0": {true, false, false},
		"max(0, 1 - x^2)^2":  {true, true, false},
	} {
		if b := baseOf(density, 1); [3]bool{b.decays, b.lipschitz, b.unimodal} != want {
			t.Errorf("%s: got %v %v %v, want %v", density, b.decays, b.lipschitz, b.unimodal, want)
		}
	}
}

// A run with the step sizes (4ε, ε/4) is one with the step size ε, in the coordinates (x/2, 2y).
func TestUnequalStepSizesAreAChangeOfCoordinates(t *testing.T) {
	bound := func(j string, sd, stepSize []float64, declared map[string]float64) *Bound {
		p, _ := problem.New(problem.Spec{Dim: 2, Beta: 1, J: j, Restart: problem.LawSpec{SD: sd}})
		gibbs, _ := reference.Gibbs(reference.TargetOf(p))
		return boundOf(t, Given{Problem: p, Restart: p.Restart, Declared: declared}, gibbs, &Run{Steps: 100, StepSize: stepSize})
	}
	unequal := bound("dot(x, x) / 2", []float64{2, 0.5}, []float64{0.04, 0.0025}, map[string]float64{"m": 1, "b": 0, "L_J": 10})
	equal := bound("2 * x[0]^2 + x[1]^2 / 8", []float64{1}, []float64{0.01}, map[string]float64{"m": 0.25, "b": 0, "L_J": 20})
	if math.Abs(unequal.lnBound-equal.lnBound-math.Log(2)) > 0.01 {
		t.Error(unequal.lnBound, equal.lnBound)
	}
}
