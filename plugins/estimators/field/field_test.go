package field

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// fit descends a field in two coordinates from ten starts, and fits the gradients.
func fit(t *testing.T, family string, steps int, noise float64, field func(x vec.Row) vec.Row) plugin.Fit {
	rng := rand.New(rand.NewPCG(1, 30))
	var rows plugin.Rows
	var points, gradients [][]float64
	for run := range 10 {
		x := vec.Row{2 * rng.NormFloat64(), 2 * rng.NormFloat64()}
		for step := range steps {
			g := field(x)
			g.AddScaled(g, noise, vec.Row{rng.NormFloat64(), rng.NormFloat64()})
			rows.Run, rows.Step = append(rows.Run, run), append(rows.Step, step)
			points, gradients = append(points, x), append(gradients, g)
			x = vec.Row{x[0] - 0.1*g[0], x[1] - 0.1*g[1]}
		}
	}
	rows.Theta, rows.Grad = linalg.Points(2, points...), linalg.Points(2, gradients...)
	e, _ := newEstimator(&options{Model: family}, plugin.Env{}, &plugin.Task{Coordinates: []string{"a", "b"}})
	e.Observe(t.Context(), rows)
	found, err := e.Fit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// levelling has its minimum at (1, 0), with the curvatures 1 and 2. Far from there, it has almost none.
func levelling(x vec.Row) vec.Row { return vec.Row{math.Tanh(x[0] - 1), math.Tanh(2 * x[1])} }

// One quadratic through all these rows is far too flat, so the figures cannot have come from it.
func TestAMinimumIsMeasuredWhereItLies(t *testing.T) {
	for _, noise := range []float64{0.1, 0} {
		cost := fit(t, "quadratic", 80, noise, levelling).Cost
		if len(cost.Minima) != 1 {
			t.Fatal(noise, cost.Minima)
		}
		m := cost.Minima[0]
		for i, want := range []float64{1, 2} {
			misplaced := math.Abs(float64(m.At[i])-(2-want)) > 4*float64(m.AtSE[i])
			if misplaced || math.Abs(float64(m.Curvatures[i])-want) > 4*float64(m.CurvaturesSE[i]) || float64(m.CurvaturesSE[i]) > want/5 {
				t.Errorf("with the noise %v, the minimum is %+v", noise, m)
			}
		}
	}
}

func TestRunsThatEndFarOffAreToldToTrainLonger(t *testing.T) {
	found := fit(t, "auto", 20, 0.05, func(x vec.Row) vec.Row { return vec.Row{math.Tanh((x[0] - 12) / 2), x[1]} })
	if len(found.Cost.Minima) > 0 || len(found.Warnings) != 1 || !strings.Contains(strings.ToLower(found.Warnings[0].Text), "train longer") {
		t.Error(found.Cost.Minima, found.Warnings)
	}
}
