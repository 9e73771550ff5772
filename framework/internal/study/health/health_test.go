package health

import (
	"math"
	"slices"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/studytest"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

func TestEachFaultOfMotionGetsItsWarningAndVerdict(t *testing.T) {
	for _, c := range []struct {
		codes   string
		verdict study.Verdict
		draw    func(k int) vec.Block
	}{
		{"", study.Usable, func(k int) vec.Block { return studytest.Normal(1000, 0, 1, k) }},
		{"frozen", study.Astray, func(int) vec.Block { return studytest.Normal(1000, 0, 1, 0) }},
		{"diverged", study.Astray, func(k int) vec.Block { return studytest.Normal(1000, 0, math.Pow10(k), k) }},
		{"unsettled", study.Usable, func(k int) vec.Block { return studytest.Normal(1000, float64(k)/5, 1, k) }},
	} {
		found := studytest.Run(t, studytest.Sampler(t, problem.Spec{}, c.draw), Study{})
		if studytest.Codes(found) != c.codes || found.Verdict != c.verdict {
			t.Errorf("got %q with the verdict %d, want %q", studytest.Codes(found), found.Verdict, c.codes)
		}
	}
}

func TestTheDynamicsDecideWhatIsAFault(t *testing.T) {
	for dynamics, want := range map[string][2]string{"": {"out-of-reach", ""}, plugin.PassiveLangevin: {"", "thrown"}} {
		seldom := studytest.Sampler(t, problem.Spec{}, func(k int) vec.Block { return studytest.Normal(1000, 0, 1, k) })
		seldom.Part.Series["out_of_reach"] = slices.Repeat([][]result.Number{{0.9}}, 11)
		far := studytest.Sampler(t, problem.Spec{}, func(k int) vec.Block { return studytest.Normal(1000, float64(min(k, 1))*6, 1, k) })
		for i, in := range []*study.Input{seldom, far} {
			in.Role.Plugin = plugin.Description{Kind: "passive", Dynamics: dynamics}
			if got := studytest.Codes(studytest.Run(t, in, Study{})); got != want[i] {
				t.Errorf("with the dynamics %q, got %q, want %q", dynamics, got, want[i])
			}
		}
	}
}
