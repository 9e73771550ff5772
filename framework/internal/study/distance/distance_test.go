package distance

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/study/studytest"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// W2 between two normal laws of one width is the distance between their means.
func TestW2OfShiftedDraws(t *testing.T) {
	const n = 4000
	for shift, codes := range map[float64]string{0: "", 0.5: "off-target"} {
		in := studytest.Sampler(t, problem.Spec{J: "x^2 / 2"}, func(k int) vec.Block { return studytest.Normal(n, shift, 1, k) })
		found := studytest.Run(t, in, Gibbs{}, Score{})
		if w := found.W2; math.Abs(float64(w.Value)-shift) > 4/math.Sqrt(n) || w.AtFloor != (shift == 0) || studytest.Codes(found) != codes {
			t.Errorf("a shift of %v gives %+v and %q", shift, *w, studytest.Codes(found))
		}
		if figures := studytest.Run(t, in, Draws{}).Figures; len(figures) != 1 || figures[0].Section != "draws" || len(figures[0].Series) != 2 {
			t.Error("the draws are not shown beside the target")
		}
	}
}

func TestWithoutACostNothingIsScored(t *testing.T) {
	in := studytest.Sampler(t, problem.Spec{}, func(k int) vec.Block { return studytest.Normal(100, 0, 1, k) })
	if found := studytest.Run(t, in, Gibbs{}); studytest.Codes(found) != "" || (Score{}).Applies(in) {
		t.Error(found)
	}
}
