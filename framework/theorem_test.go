package framework_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/result"
)

func TestTheScheduleIsRunOrRefused(t *testing.T) {
	costly(t)
	t.Parallel()
	if th := run(t, "theorem-audit").Samplers["psgld"].Theorem; th.Verdict != "violated" || th.Equation != "(3.7)" {
		t.Error(th.Sentence)
	} else {
		within(t, "log10 of the bound", th.Log10Bound, 2.219787621398, 1e-9)
	}
	_, err := try(t, "theorem-audit", options(t, "theorem.delta=0.9", "problem.J=(x^2 - 1)^2"))
	wantError(t, err, 2, "theorem.schedule", "would take")
}

// sgdForecast returns the forecast's verdict on psgld, when it watches SGD with the given rate and run length.
func sgdForecast(t *testing.T, rate float64, length, seed int, sets ...string) string {
	sets = append(sets, fmt.Sprint("seed=", seed), fmt.Sprint("learner.step_size=", rate), fmt.Sprint("learner.run_length=", length),
		"learner.agents=2048", "sampler.multikernel.steps=1", "sampler.psgld.steps=4000", "sampler.psgld.start={sd=0.5}")
	f := run(t, "sgd-converging", sets...).Samplers["psgld"].Forecast
	t.Log(rate, length, seed, f.Sentence)
	return f.Verdict
}

func TestTheForecastOfSGDTellsTheSignsApart(t *testing.T) {
	t.Parallel()
	if right, wrong := sgdForecast(t, 0.01, 10, 1), sgdForecast(t, 0.01, 10, 1, "sampler.psgld.as_printed=true"); right != "agrees" || wrong != "disagrees" {
		t.Error(right, wrong)
	}
}

// Every case has one verdict that it must get. Only where long runs repeat an observation may it be "out of range".
func TestTheForecastAgreesWithEveryCorrectRunInItsRange(t *testing.T) {
	long(t)
	for seed := 1; seed <= 20; seed++ {
		f := run(t, "mdp", fmt.Sprint("seed=", seed), "sampler.multikernel.steps=1", "sampler.sgld.steps=1").Samplers["psgld"].Forecast
		if f.Verdict != "agrees" {
			t.Error(f.Sentence)
		}
	}
	for _, c := range []struct {
		rate    float64
		length  int
		verdict string
	}{
		{0.01, 10, "agrees"}, {0.01, 50, "out of range"}, {0.1, 10, "agrees"}, {0.05, 20, "agrees"}, {0.3, 5, "agrees"},
		{0.1, 100, "out of range"}, {0.002, 200, "out of range"},
	} {
		for seed := 1; seed <= 5; seed++ {
			if got := sgdForecast(t, c.rate, c.length, seed); got != c.verdict {
				t.Errorf("%+v on the seed %d: %s", c, seed, got)
			}
		}
	}
}

// offCentre is a scenario whose chains start off to one side of the target.
func offCentre(dim int) string {
	return fmt.Sprintf(`[problem]
dim = %d
beta = 4
J = "dot(x, x) / 2"
[restart]
sd = 1
[learner]
plugin = "iid"
agents = 1024
noise = 1
[sampler.psgld]
chains = 1024
start = { mean = 0.5, sd = 0.3 }
`, dim)
}

func settings(steps, stepSize, bandwidth float64) []string {
	return []string{
		fmt.Sprint("sampler.psgld.steps=", int(steps)), fmt.Sprint("sampler.psgld.step_size=", stepSize),
		fmt.Sprint("sampler.psgld.bandwidth=", bandwidth),
	}
}

func TestEachFaultRaisesItsOwnPartAndTheAdviceMendsIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		fault                      string
		dim                        int
		steps, stepSize, bandwidth float64
	}{
		{"step_size", 1, 200, 0.2, 0.1},
		{"bandwidth", 1, 4000, 0.01, 0.8},
		{"steps", 1, 400, 0.005, 0.1},
		{"step_size", 3, 1000, 2, 0.25},
		{"steps", 3, 1000, 0.1, 0.25},
	} {
		t.Run(fmt.Sprint(c.fault, c.dim), func(t *testing.T) {
			if c.dim > 1 {
				costly(t)
			}
			s := run(t, offCentre(c.dim), settings(c.steps, c.stepSize, c.bandwidth)...).Samplers["psgld"]
			p := s.Theorem.Parts
			t.Logf("W2 is %.3f, with the floor %.3f: %+v", s.W2.Value, s.W2.Floor, *p)
			raised, other := p.Discretisation-p.DiscretisationFloor, p.Diffusion-p.DiffusionFloor
			if c.fault == "steps" {
				raised, other = other, raised
			}
			if !(raised > 3*other) || p.Change[c.fault] == 0 {
				t.Error("the fault is laid elsewhere")
			}
			between(t, "the parts over the whole", (p.Discretisation+p.Diffusion)/s.W2.Value, 0.9, 3)
			times := func(v float64, key string) float64 { return v * float64(cmp.Or(p.Change[key], 1)) }
			mended := settings(times(c.steps, "steps"), times(c.stepSize, "step_size"), times(c.bandwidth, "bandwidth"))
			after := run(t, offCentre(c.dim), mended...).Samplers["psgld"].W2
			between(t, "the share of W2's excess that is left", (after.Value-after.Floor)/(s.W2.Value-s.W2.Floor), -1, 0.3)
		})
	}
}

// checkMDP holds one run of the scenario mdp to what the theorem's study promises, and returns log10 of its bound.
func checkMDP(t *testing.T, seed int) float64 {
	r := run(t, "mdp", fmt.Sprint("seed=", seed), "sampler.sgld.steps=1")
	s := r.Samplers["psgld"]
	between(t, "log10 of the bound", s.Theorem.Log10Bound, 0, 8)
	between(t, "the parts over the whole", (s.Theorem.Parts.Discretisation+s.Theorem.Parts.Diffusion)/s.W2.Value, 0.9, 3)
	for _, name := range []string{"psgld", "multikernel"} {
		route := r.Samplers[name].Route
		if !slices.Equal(route.Policy, []string{"run", "repair"}) {
			t.Error(name, route.Policy)
		}
		for state, truth := range r.MDP.TrueAdvantages {
			within(t, name+"'s miss, in its errors", (route.Advantages[state][0]-truth[0])/route.AdvantagesSE[state][0], 0, 3)
			between(t, "that error", route.AdvantagesSE[state][0], 0, 0.25)
		}
	}
	return float64(s.Theorem.Log10Bound)
}

func TestTheTheoremOnTheMDP(t *testing.T) {
	costly(t)
	t.Parallel()
	checkMDP(t, 1)
}

func TestTheTheoremOnTheMDPIsSteady(t *testing.T) {
	long(t)
	var bounds []float64
	for seed := 11; seed <= 15; seed++ {
		bounds = append(bounds, checkMDP(t, seed))
	}
	between(t, "the largest bound over the least", math.Pow(10, slices.Max(bounds)-slices.Min(bounds)), 1, 1.1)
}

func TestTheSweepOfTheRates(t *testing.T) {
	costly(t)
	t.Parallel()
	plan := framework.Plan{Vary: []string{"params.eps=0.1,0.2,0.4", "params.time=4,12"}, Seeds: 1}
	s := must(framework.Sweep(t.Context(), "theorem-rates", plan, options(t))).Sweep
	if len(s.Rates) != 2 || len(s.Trends) == 0 || s.Trends[len(s.Trends)-1] != (result.Trend{Sampler: "psgld", Key: "params.time", Shape: "falls"}) {
		t.Fatal(s.Rates, s.Trends)
	}
	between(t, "the power of ε", s.Rates[0].Rate, 0.7, 1.2)
	// The mean relaxes at about βπ²/2, and π² lies between 0.05 and 0.07 where the chains are.
	between(t, "the rate in kε", s.Rates[1].Rate, 0.1, 0.14)
}

func TestAnnealingFindsTheDeeperWell(t *testing.T) {
	t.Parallel()
	r := run(t, "annealing", "sampler.sgld.chains=256")
	within(t, "the annealed mean", r.Samplers["sgld"].Mean[0], -1.06, 0.03)
	within(t, "the last β", r.Beta, 40, 0.01)
	cold := run(t, "annealing", "sampler.sgld.chains=256", "problem.beta=40", "sampler.sgld.step_size=0.0004")
	within(t, "the mean at a constant β", cold.Samplers["sgld"].Mean[0], 0.9, 0.03)
}

// With J = x²/2, the law at the last β has the sd 1/√β. Each sampler has a last step of its own.
func TestEachSamplerFollowsItsSchedules(t *testing.T) {
	t.Parallel()
	r := run(t, `[problem]
J = "x^2 / 2"
beta = "t < 500 ? 1 : (t < 5000 ? 16 : 4)"
[learner]
plugin = "iid"
agents = 512
[sampler.sgld]
steps = 2000
step_size = "t < 400 ? 1 : 0.002"
[sampler.multikernel]
chains = 512
steps = 700
step_size = "t < 400 ? 1 : 0.005"
[sampler.psgld]
chains = 512
steps = 10000
step_size = "0.02 / (1 + t / 5000)"
bandwidth = 0.1
start = { sd = 0.3 }
`)
	for name, sd := range map[string]float64{"sgld": 0.25, "multikernel": 0.25, "psgld": 0.5} {
		within(t, name+"'s sd", r.Samplers[name].SD[0], sd, 4*sd/32)
		within(t, "its target's", r.Samplers[name].Reference.SD[0], sd, 1e-3)
	}
	for set, cause := range map[string]string{
		"sampler.sgld.step_size=0.1/t":     "at t = 0",
		"problem.beta=10 - t/100":          "at t = 1000",
		"sampler.sgld.steps=auto":          "is needed",
		"sampler.sgld.plugin=killed":       "cannot follow",
		"sampler.sgld.step_size=1/(t + u)": "unknown name",
	} {
		_, err := try(t, "annealing", options(t, set))
		wantError(t, err, 2, cause)
	}
}

// psgld needs π itself, with its integral, so a law that was drawn or scaled wrongly would show in its draws.
func TestAJointRestartLawServesPSGLD(t *testing.T) {
	costly(t)
	t.Parallel()
	scenario := strings.Replace(offCentre(2), "sd = 1\n", "density = 'exp(-(x[0]^2 - x[0] * x[1] + x[1]^2) / 1.5)'\n", 1)
	s := run(t, scenario, settings(10000, 0.02, 0.15)...).Samplers["psgld"]
	for i := range 2 {
		within(t, "the sd", s.SD[i], 0.5, 0.05)
	}
	if s.Forecast.Verdict != "agrees" || s.Theorem.Verdict != "hypotheses not met" || slices.Contains(s.Theorem.Unmet, "A3.4") {
		t.Error(s.Forecast.Sentence, s.Theorem.Sentence)
	}
}

func TestDrawsThatHaveNotSettledGiveNoCost(t *testing.T) {
	costly(t)
	t.Parallel()
	r := run(t, "mdp", "sampler.multikernel={chains=1024, steps=30, step_size=0.01, bandwidth=0.15}", "sampler.psgld.steps=1", "sampler.sgld.steps=1")
	if s := r.Samplers["multikernel"]; s.Route != nil {
		t.Error(s.Route)
	}
	const short = "sampler.multikernel={chains=512, steps=20, step_size=0.002, start={mean=[0.4, 0.2], sd=0.05}}"
	if s := run(t, "training-log", "problem.beta=4", short).Samplers["multikernel"]; s.Minima != nil {
		t.Error(s.Minima)
	}
}
