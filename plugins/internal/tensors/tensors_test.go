package tensors

import (
	"strings"
	"testing"

	"github.com/qsim-project/qsim/dsl"
)

func TestOneFormulaServesEveryOrder(t *testing.T) {
	values := map[string]float64{"fc.weight[0][0]": 1, "fc.weight[0][1]": 2, "fc.bias[0]": 3, "0.scale": 4, "k": 99, "exp": 99, "d": 99}
	const formula = `let d = 1e3; dot(fc.weight[0], [1, 10]) + 100 * fc.bias + d * tensor("0.scale") * exp(0.0) + k`
	for _, order := range []string{
		"fc.weight[0][0] fc.weight[0][1] fc.bias[0] 0.scale k exp d",
		"d fc.weight[0][1] 0.scale fc.bias[0] fc.weight[0][0] exp k",
	} {
		var point []float64
		names := strings.Fields(order)
		for _, name := range names {
			point = append(point, values[name])
		}
		source, err := InX(formula, names, []string{"k"})
		if err != nil {
			t.Fatal(err)
		}
		f, err := dsl.Compile(source, dsl.Scope{Var: "x", Dim: len(point), Params: map[string]dsl.Value{"k": {Data: []float64{0.5}}}})
		if err != nil || f.At(point)[0] != 4321.5 {
			t.Errorf("%s: %v", source, err)
		}
	}
	if _, err := InX(`tensor("bias")`, []string{"fc.bias[0]"}, nil); err == nil || !strings.Contains(err.Error(), "fc.bias[0]") {
		t.Error(err)
	}
}
