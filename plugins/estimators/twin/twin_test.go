package twin

import (
	"fmt"
	"math"
	"testing"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

const dim, hops, stepsPerHop = 40, 12, 4

// A ball rolls with momentum towards the target. Half of its noise is common to all its weights.
type ball struct{ target, rate, noise, l1 float64 }

func (b ball) land(t *testing.T, trial plugin.Trial, seed vec.Seed) vec.Block {
	theta, velocity, noise := vec.NewBlock(dim, 1), make([]float64, dim), make(vec.Row, dim+1)
	landed, err := plugin.Env{Seed: seed}.Walk(t.Context(), trial, theta, nil, func(_ int, rng *vec.Stream) error {
		rng.Normal(noise)
		for i := range dim {
			x := theta.Row(i)
			gradient := (x[0]-b.target)*float64(1+i%4)/4 + math.Copysign(b.l1, x[0]) + b.noise*(noise[i]+noise[dim])
			velocity[i] = 0.8*velocity[i] + gradient
			x[0] -= b.rate * velocity[i]
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return landed
}

// fit holds a twin, whose target and rate are unknown, against a log of the learner's.
func fit(t *testing.T, learner, twin ball, seed vec.Seed, highest float64) plugin.Fit {
	trial := plugin.Trial{Theta: vec.NewBlock(dim, hops+1), Run: make([]int, hops+1), Free: true}
	var names []string
	for i := range dim {
		seed.For("start").Stream(i, 0).AddNormal(trial.Theta.Row(i), 3)
		names = append(names, fmt.Sprintf("layer%d[%d]", i/20, i%20))
	}
	for j := range hops + 1 {
		trial.Step = append(trial.Step, j*stepsPerHop)
	}
	unknown := map[string]dsl.Value{"target": {Data: []float64{-2, highest}}, "rate": {Data: []float64{0.001, 0.05}}}
	e, err := newEstimator(&options{Unknown: unknown}, plugin.Env{Seed: seed}, names)
	if err != nil {
		t.Fatal(err)
	}
	e.train = func(asked plugin.Trainings) (landed []vec.Block, _ error) {
		for k, settings := range asked.Settings {
			twin.target, twin.rate = settings["target"].(float64), settings["rate"].(float64)
			if twin.target < -2 || twin.target > highest {
				t.Errorf("the target %v is outside its range", twin.target)
			}
			landed = append(landed, twin.land(t, asked.Trial, asked.Seeds[k]))
		}
		return landed, nil
	}
	e.Observe(t.Context(), plugin.Rows{Theta: learner.land(t, trial, seed.For("log")), Run: trial.Run, Step: trial.Step})
	found, err := e.Fit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// miss returns how many errors a value is off, or NaN if it is withheld.
func miss(f plugin.Fit, name string, truth float64) float64 {
	return math.Abs(float64(f.Params.Params[name].Value[0])-truth) / float64(f.Params.Params[name].SE[0])
}

func TestTheErrorsAreHonest(t *testing.T) {
	const seeds = 100
	truth := ball{target: 1, rate: 0.01, noise: 0.5}
	var warned, squares, covered float64
	for seed := range vec.Seed(seeds) {
		f := fit(t, truth, truth, seed, 2)
		if f.Warnings != nil {
			warned++
			continue
		}
		for _, z := range []float64{miss(f, "target", 1), miss(f, "rate", 0.01)} {
			if squares += z * z; z < 1.96 {
				covered++
			}
		}
	}
	n := 2 * (seeds - warned)
	t.Logf("%v warned; the intervals cover %.2f; the misses are %.2f errors", warned, covered/n, math.Sqrt(squares/n))
	if warned > 4 || covered/n < 0.9 || squares/n < 0.3 {
		t.Error("it warns too often, or its errors are too narrow or far too wide")
	}
}

func TestAWrongTwinGetsNoValues(t *testing.T) {
	twin := ball{noise: 0.5}
	for name, learner := range map[string]ball{
		"an L1 term":      {target: 1, rate: 0.01, noise: 0.5, l1: 0.3},
		"twice the noise": {target: 1, rate: 0.01, noise: 1},
		"half the noise":  {target: 1, rate: 0.01, noise: 0.2},
	} {
		f := fit(t, learner, twin, 1, 2)
		if len(f.Warnings) != 1 || f.Warnings[0].Code != "twin-differs" || !math.IsNaN(miss(f, "target", 1)) {
			t.Errorf("%s: %s %v", name, f.Params.Answer, f.Params.Tests)
		}
	}
}

func TestAValueBeyondItsRangeWithholdsAll(t *testing.T) {
	truth := ball{target: 1, rate: 0.01, noise: 0.5}
	f := fit(t, truth, truth, 1, 0)
	if len(f.Warnings) != 1 || f.Warnings[0].Code != "out-of-range" || !math.IsNaN(miss(f, "rate", 0.01)) {
		t.Error(f.Params.Answer, f.Warnings)
	}
}

func TestALearnerWithNoNoiseIsFoundExactly(t *testing.T) {
	truth := ball{target: 1, rate: 0.01}
	f := fit(t, truth, truth, 1, 2)
	if !(miss(f, "target", 1) < 4 && miss(f, "rate", 0.01) < 4 && f.Params.Params["target"].SE[0] < 0.001) {
		t.Error(f.Params.Answer, f.Params.Tests)
	}
}
