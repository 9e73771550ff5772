package killing

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/study/studytest"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Brownian motion killed at the rate x²/2 has λ₀ = 1/2, and its quasistationary law is N(0, 1).
func TestTheDecayRateIsHeldAgainstTheTrueOne(t *testing.T) {
	for rate, codes := range map[float64]string{0.5: "", 0.6: "lambda0"} {
		in := studytest.Sampler(t, problem.Spec{Kappa: "x^2 / 2"}, func(k int) vec.Block { return studytest.Normal(1000, 0, 1, k) })
		in.Role.Plugin.Needs = "diffusion"
		for _, time := range times(in) {
			in.Part.Series["log_survival"] = append(in.Part.Series["log_survival"], []result.Number{result.Number(-rate * time)})
			in.Part.Series["effective"] = append(in.Part.Series["effective"], []result.Number{900})
		}
		found := studytest.Run(t, in, Target{}, Study{})
		k := in.Earlier.Killing
		if math.Abs(float64(k.Lambda0)-rate) > 1e-12 || math.Abs(float64(k.ReferenceLambda0)-0.5) > 1e-3 || studytest.Codes(found) != codes {
			t.Errorf("%+v, %q", *k, studytest.Codes(found))
		}
	}
}

func TestAConditionedSamplerAimsAtTheQProcess(t *testing.T) {
	for conditioned, sd := range map[bool]float64{false: 1, true: math.Sqrt(0.5)} {
		in := studytest.Sampler(t, problem.Spec{Kappa: "x^2 / 2"}, func(k int) vec.Block { return studytest.Normal(1000, 0, 1, k) })
		in.Role.Plugin.Needs, in.Traits.Conditioned = "diffusion", conditioned
		if got := studytest.Run(t, in, Target{}).Target.SD[0]; math.Abs(got-sd) > 1e-3 {
			t.Errorf("the target's sd is %v, want %v", got, sd)
		}
	}
}
