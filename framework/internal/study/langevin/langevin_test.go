package langevin

import (
	"slices"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/distance"
	"github.com/qsim-project/qsim/framework/internal/study/studytest"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// atRest returns chains that begin at the Gibbs law of x²/2, and end with the given sd.
func atRest(t *testing.T, sd float64) *study.Input {
	in := studytest.Sampler(t, problem.Spec{J: "x^2 / 2"}, func(k int) vec.Block { return studytest.Normal(4000, 0, 1+(sd-1)*float64(k)/10, k) })
	in.Role.Plugin = plugin.Description{Kind: "passive", Dynamics: plugin.PassiveLangevin}
	in.Role.From = "restart"
	in.Traits = plugin.Traits{Kernel: &problem.Formula{Source: "gaussian"}, Bandwidth: []float64{0.1}}
	in.Learner = plugin.Traits{WhiteNoise: true, Fresh: true}
	return in
}

func TestTheForecastTellsARightRunFromAWrongOne(t *testing.T) {
	for sd, want := range map[float64]string{1: "agrees", 1.2: "disagrees"} {
		if found := studytest.Run(t, atRest(t, sd), Forecast{}); found.Forecast.Verdict != want || (found.Symptom != nil) != (sd != 1) {
			t.Error(found.Forecast.Sentence)
		}
	}
	in := atRest(t, 1)
	in.Learner.WhiteNoise = false
	if f := studytest.Run(t, in, Forecast{}).Forecast; f.Verdict != "out of range" {
		t.Error(f.Sentence)
	}
}

func TestTheTheoremTakesTheLearnersTraits(t *testing.T) {
	in := atRest(t, 1)
	in.Learner.NoiseSD, in.Learner.StepSize = new(0.5), 0.125
	inputs := studytest.Run(t, in, distance.Gibbs{}, distance.Score{}, Theorem{}).Theorem.Bound.Inputs
	for _, want := range []result.Input{{Name: "zeta", Value: 0.25, Source: "exact"}, {Name: "eta", Value: 0.125, Source: "exact"}} {
		if !slices.Contains(inputs, want) {
			t.Errorf("%v lacks %v", inputs, want)
		}
	}
	in.X = vec.Block{}
	if verdict := studytest.Run(t, in, Theorem{}).Theorem.Verdict; verdict != "not evaluable" {
		t.Error("for a sampler that failed:", verdict)
	}
}
