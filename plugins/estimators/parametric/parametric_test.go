package parametric

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// fit gives a formula the gradients of |x|² plus an L1 term, at scattered points. It returns k with its standard error.
func fit(t *testing.T, formula string, l1 float64) (k, se float64, found plugin.Fit) {
	rng := rand.New(rand.NewPCG(1, 30))
	var rows plugin.Rows
	var points, gradients [][]float64
	for run := range 4000 {
		x, g := vec.Row{rng.NormFloat64(), rng.NormFloat64()}, make(vec.Row, 2)
		for i, v := range x {
			g[i] = 2*v + math.Copysign(l1, v) + 0.1*rng.NormFloat64()
		}
		rows.Run, rows.Step, points, gradients = append(rows.Run, run), append(rows.Step, 0), append(points, x), append(gradients, g)
	}
	rows.Theta, rows.Grad = linalg.Points(2, points...), linalg.Points(2, gradients...)
	o := &options{J: problem.Formula{Source: formula}, Unknown: map[string]dsl.Value{"k": {Data: []float64{0.5}}}}
	e, err := newEstimator(o, plugin.Env{Jobs: 1}, &plugin.Task{Coordinates: []string{"a", "b"}})
	if err != nil {
		t.Fatal(err)
	}
	e.Observe(t.Context(), rows)
	if found, err = e.Fit(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, row := range found.Cost.Factor {
		se = math.Hypot(se, row[0])
	}
	return found.Cost.Params[0].Data[0], se, found
}

func TestAMissingTermIsNamedAndWidensTheError(t *testing.T) {
	k, tight, found := fit(t, "k * dot(x, x)", 0)
	if math.Abs(k-1) > 3*tight || found.Warnings != nil {
		t.Error("the right formula gives", k, tight, found.Warnings)
	}
	k, se, found := fit(t, "k * dot(x, x)", 0.09)
	if math.Abs(k-1) < 10*tight {
		t.Error("the missing term does not even move k from 1:", k)
	}
	if math.Abs(k-1) > 2*se || len(found.Warnings) != 1 || !strings.Contains(found.Warnings[0].Text, "an L1 term") {
		t.Error(k, se, found.Warnings)
	}
}

func TestAFormulaThatIsFarOffGivesNoNumber(t *testing.T) {
	if _, _, found := fit(t, "k * sum(x^4)", 0); !found.Cost.Params[0].Undetermined || found.Warnings[0].Code != "misfit" {
		t.Error(found.Cost.Params, found.Warnings)
	}
}
