package bound

import (
	"encoding/json"
	"math"
	"os"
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
	sc, gibbs := scenario(t, "(x^2 - 1)^2 + 0.3 * x", 2, nil, [2]float64{-2, 2})
	s, err := New(sc, gibbs)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]float64{"L_J": 24.3, "L_grad": 44, "m": 1, "b": 1.8026, "A": 1.3054, "B": 0.3} {
		if math.Abs(s.inputs[name]-want) > 1e-3 {
			t.Errorf("%s = %v, want %v", name, s.inputs[name], want)
		}
	}
	sc, gibbs = scenario(t, "x^2 / 2", 4, nil, [2]float64{-3, 3})
	s, _ = New(sc, gibbs)
	b, _ := s.Bound(nil)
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
