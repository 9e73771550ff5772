package plugins_test

import (
	"math"
	"os"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin/plugintest"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins"
)

func TestMain(m *testing.M) { plugintest.Main(m, plugins.Builtin()...) }

func TestEveryBuiltinIsCertified(t *testing.T) {
	if os.Getenv("QSIM_TEST_ALL") == "" {
		t.Skip("a costly case; set QSIM_TEST_ALL=1 to run it")
	}
	plugintest.Certify(t, nil)
}

func TestREINFORCEIsUnbiased(t *testing.T) {
	mdp := &problem.MDP{
		Dynamics: problem.Dynamics{
			States: []string{"a", "b", "c"}, Actions: []string{"x", "y", "z"}, Start: []float64{0.2, 0.8, 0}, Discount: 0.8,
			Transitions: [][][]float64{{{0.7, 0.3, 0}, {0.1, 0.2, 0.7}, {0, 0, 1}}, {{0, 1, 0}, {0.8, 0.1, 0.1}, {0.5, 0, 0.5}}, {{1, 0, 0}, {0.3, 0.3, 0.4}, {0, 0.6, 0.4}}},
		},
		Cost: [][]float64{{0, 1, 3}, {2, 1.2, 0}, {4, -1, 1}}, WeightDecay: 0.3,
	}
	spec := problem.Spec{Dim: 6, MDP: mdp, Restart: problem.LawSpec{Mean: []float64{0.5, -1, 0, 1, -0.5, 0.3}, SD: []float64{0}}}
	measure := func(options map[string]any) (worst, noise float64) {
		options["run_length"] = 1 // so θ stays where it starts
		theta, g := plugintest.Observe(t, "reinforce", spec, options, 1000, 200).Pooled()
		exact := vec.NewBlock(6, 1)
		mdp.Gradient(exact, theta.Slice(0, 1))
		for i := range 6 {
			mean, sd := stat.MeanStdDev(g.Row(i), nil)
			worst, noise = max(worst, math.Abs(mean-exact.Row(i)[0])/stat.StdErr(sd, float64(g.Len))), noise+sd*sd
		}
		t.Logf("%v: %.2f standard errors", options, worst)
		return worst, noise
	}
	plain, loud := measure(map[string]any{"horizon": 60})
	based, quiet := measure(map[string]any{"horizon": 60, "baseline": true})
	averaged, _ := measure(map[string]any{"horizon": 60, "episodes": 3})
	if max(plain, based, averaged) > 4 || quiet > loud {
		t.Errorf("biased, or the baseline raised the noise from %v to %v", loud, quiet)
	}
	if short, _ := measure(map[string]any{"horizon": 4}); short < 4 {
		t.Error("the same check passes episodes that are cut short")
	}
}

func TestSGDFollowsItsRuleAndRestarts(t *testing.T) {
	for _, random := range []bool{false, true} {
		options := map[string]any{"step_size": 0.1, "run_length": 8, "random_runs": random, "noise": 1}
		b := plugintest.Observe(t, "sgd", problem.Spec{Dim: 1, J: "x^2"}, options, 400, 201)
		restarts, most := 0, 0
		for k := range 200 {
			now := 0
			for j, theta := range b.Theta(k).Row(0) {
				if math.Abs(theta-0.1*b.Grad(k).Row(0)[j]-b.Theta(k + 1).Row(0)[j]) > 1e-12 {
					now++
				}
			}
			restarts, most = restarts+now, max(most, now)
		}
		if se := math.Sqrt(10000 * 7.0 / 8); random && math.Abs(float64(restarts-10000)) > 4*se || !random && (restarts != 10000 || most != 50) {
			t.Errorf("with random runs %v: %d restarts, and up to %d in a step", random, restarts, most)
		}
	}
}
