package framework_test

import (
	"fmt"
	"testing"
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
