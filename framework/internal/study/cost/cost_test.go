package cost

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/studytest"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// wells returns draws of which three quarters lie near −2, and the rest near 2. If they hop, each
// chain finds a new well at each step of the trace.
func wells(hop bool) func(k int) vec.Block {
	return func(k int) vec.Block {
		x, rng := studytest.Normal(4000, -2, 0.5, k), vec.Seed(2).Rand(0, 0)
		if hop {
			rng = vec.Seed(2).Rand(k, 0)
		}
		for j := range x.Len {
			if rng.IntN(4) == 0 {
				x.Row(0)[j] += 4
			}
		}
		return x
	}
}

func TestWellsGetDepthsOnlyIfChainsCross(t *testing.T) {
	found := studytest.Run(t, studytest.Sampler(t, problem.Spec{Beta: 2}, wells(true)), Study{})
	// The density at the lower peak rests on about 500 draws.
	if m := found.Minima; len(m) != 2 || math.Abs(float64(m[1].Cost)-math.Log(3)/2) > 4/math.Sqrt(500)/2 || studytest.Codes(found) != "" {
		t.Error(m, studytest.Codes(found))
	}
	found = studytest.Run(t, studytest.Sampler(t, problem.Spec{Beta: 2}, wells(false)), Study{})
	if m := found.Minima; len(m) != 2 || m[1].Cost.Known() || studytest.Codes(found) != "unmixed" {
		t.Error(m, studytest.Codes(found))
	}
}

func TestNoCostComesFromDrawsAstrayOrFromANarrowStream(t *testing.T) {
	astray, narrow := studytest.Sampler(t, problem.Spec{}, wells(true)), studytest.Sampler(t, problem.Spec{J: "x^2"}, wells(true))
	astray.Earlier.Verdict = study.Astray
	narrow.Role.Plugin.Kind, narrow.Learner.Narrow = "passive", true
	for _, in := range []*study.Input{astray, narrow} {
		if found := studytest.Run(t, in, Study{}); found.Minima != nil || found.Figures != nil {
			t.Error(found.Minima)
		}
	}
}
