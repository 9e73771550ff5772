package framework_test

import (
	"fmt"
	"testing"
)

func TestTheScheduleIsRunOrRefused(t *testing.T) {
	t.Parallel()
	if th := run(t, "theorem-audit").Samplers["psgld"].Theorem; th.Verdict != "violated" || th.Equation != "(3.7)" {
		t.Error(th.Sentence)
	} else {
		within(t, "log10 of the bound", th.Log10Bound, 2.219787621398, 1e-9)
	}
	_, err := try(t, "theorem-audit", options(t, "theorem.delta=0.9", "problem.J=(x^2 - 1)^2"))
	wantError(t, err, 2, "theorem.schedule", "would take")
}

func TestTheForecastNeverDisagreesWithACorrectRun(t *testing.T) {
	long(t)
	verdicts := map[string]int{}
	for seed := range 20 {
		f := run(t, "mdp", fmt.Sprint("seed=", seed+1), "sampler.multikernel.steps=1", "sampler.sgld.steps=1").Samplers["psgld"].Forecast
		verdicts["mdp "+f.Verdict]++
	}
	for _, learner := range [][2]float64{{0.01, 10}, {0.01, 50}, {0.1, 10}, {0.05, 20}, {0.1, 100}, {0.3, 5}, {0.002, 200}} {
		for seed := range 5 {
			f := run(t, "sgd-converging", fmt.Sprint("seed=", seed+1), fmt.Sprint("learner.step_size=", learner[0]), fmt.Sprint("learner.run_length=", learner[1]),
				"learner.agents=2048", "sampler.multikernel.steps=1", "sampler.psgld.steps=4000", "sampler.psgld.start={sd=0.5}").Samplers["psgld"].Forecast
			verdicts["sgd "+f.Verdict]++
		}
	}
	t.Log(verdicts)
	if verdicts["mdp agrees"] < 20 || verdicts["sgd disagrees"] > 0 || verdicts["sgd agrees"] == 0 {
		t.Fail()
	}
}
