package fit

import (
	"math"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/studytest"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
)

// given returns the input of a fit in two coordinates, with one param a = 1 ± 0.1. Its support is about a square.
func given(t *testing.T, formula string, radius float64) *study.Input {
	in := studytest.Input(t, problem.Spec{Dim: 2})
	in.Record.Learner.Last = []float64{0.5, 0.5}
	var points [][]float64
	for k := range 49 {
		points = append(points, []float64{float64(k%7-3)*radius/4 + 0.01, float64(k/7-3)*radius/4 + 0.02})
	}
	in.Fit = &plugin.Fit{Cost: &plugin.FittedCost{
		Formula: formula, Params: []plugin.Param{{Name: "a", Value: dsl.Value{Data: []float64{1}}}}, Covariance: [][]float64{{0.01}},
		Support: []plugin.Region{{Points: points, Radius: radius / 4}},
	}}
	return in
}

func TestErrorsAreCarriedToEachFigureOfAMinimum(t *testing.T) {
	// The wells are at ±√a, with the curvature 8a. The second is higher by about 2√a/1000.
	m := studytest.Run(t, given(t, "(x[0]^2 - a)^2 + x[0] / 1000 + x[1]^2 / 2", 2), Cost{}).Estimator.Minima
	if len(m) != 2 {
		t.Fatal(m)
	}
	for name, pair := range map[string][2]result.Number{
		"the place": {m[0].At[0], -1}, "its error": {m[0].AtSE[0], 0.05}, "the depth": {m[1].Cost, 0.002}, "the depth's error": {m[1].CostSE, 0.0001},
		"the least curvature": {m[0].Curvatures[0], 1}, "the greatest": {m[0].Curvatures[1], 8}, "the curvature's error": {m[0].CurvaturesSE[1], 0.8},
	} {
		if !(math.Abs(float64(pair[0]/pair[1]-1)) < 0.01) {
			t.Errorf("%s is %v, want %v", name, pair[0], pair[1])
		}
	}
}

func TestWhichMinimaAreListed(t *testing.T) {
	for formula, want := range map[string]struct {
		minima int
		codes  string
	}{
		"x[0]^2 / 2 + 5 * a * (x[1] - x[0]^2)^2": {1, ""},               // a curved valley that slopes
		"a * x[0]^4 + x[1]^2":                    {1, ""},               // no curvature, and yet a minimum
		"a * (dot(x, x) - 1)^2":                  {0, "flat-direction"}, // a ring
		"a * (x[0] - x[1])^2":                    {0, "flat-direction"},
		"(a - 0.9) * x[0]^2 + x[1]^2":            {0, "flat-direction"}, // one standard error from level
		"-a * dot(x, x)":                         {0, "maximising"},
		"a * x[0]^2 - x[1]^2":                    {0, ""},
		"a * (x[0] - 3)^2 + x[1]^2":              {0, ""}, // outside the support
	} {
		found := studytest.Run(t, given(t, formula, 2), Cost{})
		if len(found.Estimator.Minima) != want.minima || studytest.Codes(found) != want.codes {
			t.Errorf("%s has the minima %v, and the warnings %q", formula, found.Estimator.Minima, studytest.Codes(found))
		}
	}
}

func TestAMinimumInACornerIsExact(t *testing.T) {
	m := studytest.Run(t, given(t, "(x[0] - 1.5)^2 / 2 + (x[1] - 0.5)^2 / 2 + a * sum(abs(x))", 2), Cost{}).Estimator.Minima
	if len(m) != 1 || math.Abs(float64(m[0].At[0])-0.5) > 1e-9 || m[0].At[1] != 0 || math.Abs(float64(m[0].AtSE[0])-0.1) > 1e-6 || m[0].AtSE[1] != 0 {
		t.Error(m)
	}
}

func TestAMalformedFitIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*plugin.FittedCost){
		"unknown name":    func(c *plugin.FittedCost) { c.Formula = "b * x[0]" },
		"no support":      func(c *plugin.FittedCost) { c.Support = nil },
		"must be 1 by 1":  func(c *plugin.FittedCost) { c.Covariance = [][]float64{{1, 0}, {0, 1}} },
		"has the shape":   func(c *plugin.FittedCost) { c.Params[0].Shape = []int{3} },
		"have 2 numbers":  func(c *plugin.FittedCost) { c.Support[0].Points[3] = []float64{1} },
		"needs a centre":  func(c *plugin.FittedCost) { c.Projection = &plugin.Projection{} },
		"must be above 0": func(c *plugin.FittedCost) { c.Support[0].Radius = 0 },
	} {
		in := given(t, "a * x[0]", 1)
		spoil(in.Fit.Cost)
		if err := Check(in.Fit, in.Scenario.Problem, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnMDPIsScoredOnlyIfItsCostsAreKnown(t *testing.T) {
	dynamics := problem.Dynamics{States: []string{"s"}, Actions: []string{"x", "y"}, Start: []float64{1}, Discount: 0.5, Transitions: [][][]float64{{{1}, {1}}}}
	for _, cost := range [][][]float64{nil, {{0, 2}}} {
		in := studytest.Input(t, problem.Spec{Dim: 1, MDP: &problem.MDP{Dynamics: dynamics, Cost: cost}})
		in.Fit = &plugin.Fit{MDP: &plugin.FittedMDP{Advantages: [][]result.Number{{1, -1}}, AdvantagesSE: [][]result.Number{{1, 1}}}}
		// The fit has the wrong sign, so its policy pays 2 at each step.
		m := studytest.Run(t, in, MDP{}).MDP
		if m.Policy[0] != "y" || cost == nil && m.Regret.Known() || cost != nil && (m.Regret != 4 || m.RelativeError != 2) {
			t.Errorf("%+v", *m)
		}
	}
}
