package analysis

import (
	"math"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/scenarios"
)

func TestAParamIsHeldToItsValueWithinItsError(t *testing.T) {
	nan := result.Number(math.NaN())
	e := &result.Estimator{Params: map[string]result.Param{
		"decay":  {Value: result.Values{0.1}, SE: result.Values{0.01}},
		"centre": {Value: result.Values{1, 2}, SE: result.Values{0, nan}},
		"hidden": {Value: result.Values{nan}, SE: result.Values{nan}},
	}}
	for _, c := range []struct {
		key      string
		expected []float64
		want     string
	}{
		{"decay", []float64{0.139}, ""},
		{"decay", []float64{0.141}, "fit: decay is 0.1 ± 0.01, where 0.141 was expected"},
		{"centre", []float64{1.009, 2.01}, ""},
		{"centre", []float64{1, 2.1}, "fit: centre[1] is 2"},
		{"centre", []float64{1}, "fit: centre has 2 numbers"},
		{"hidden", []float64{1}, "fit: hidden is withheld"},
		{"decya", []float64{0.1}, `fit: it has no param "decya"; did you mean "decay"?`},
	} {
		role := &scenarios.Role{Name: "fit", Params: map[string][]float64{c.key: c.expected}}
		got := strings.Join(missedParams(role, e), "\n")
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s = %v: %q", c.key, c.expected, got)
		}
	}
}
