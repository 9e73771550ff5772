package verdict

import (
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/result"
)

func TestAFitThatVisiblyFailedIsNotCalledClean(t *testing.T) {
	sound, right := &result.HeldOut{Explained: 0.4, Systematic: 0.02}, &result.FitScore{GradientError: 0.01}
	for _, c := range []struct {
		fit          result.Estimator
		colour, says string
	}{
		{result.Estimator{HeldOut: sound}, result.Grey, "No check drew a warning"},
		{result.Estimator{HeldOut: sound, Score: right}, result.Green, "It worked"},
		{result.Estimator{HeldOut: sound, Unsupported: true}, result.Amber, "nowhere"},
		{result.Estimator{Score: right, Unsupported: true}, result.Amber, "nowhere"},
		{result.Estimator{HeldOut: &result.HeldOut{Explained: -0.865}}, result.Amber, "worse than no fit"},
		{result.Estimator{HeldOut: &result.HeldOut{Explained: 0.9, Systematic: 0.19}}, result.Amber, "at least 19%"},
		{result.Estimator{Outcome: result.Outcome{Error: "it broke"}}, result.Red, "The run failed in e."},
	} {
		r := &result.Result{EstimatorOrder: []string{"e"}, Estimators: map[string]*result.Estimator{"e": &c.fit}}
		if got := Of(r, true); got.Colour != c.colour || !strings.Contains(got.Sentence, c.says) {
			t.Errorf("got %v, want %s and %q", got, c.colour, c.says)
		}
	}
}

func TestARunThatWasNotAnalysedClaimsNoChecks(t *testing.T) {
	if got := Of(&result.Result{}, false); !strings.Contains(got.Sentence, "not been analysed") {
		t.Error(got)
	}
}
