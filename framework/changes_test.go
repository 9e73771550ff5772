package framework_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// A schedule is a descent whose gradient and rate depend on the step. Its log has a column for the rate.
type schedule struct {
	descent
	at   func(step int) func(g, x vec.Row, rng *rand.Rand)
	pace func(step int) float64 // times the rate
}

// lines returns the log, step after step, with its header first.
func (s schedule) lines(seed int) []string {
	rng, g := rand.New(rand.NewPCG(uint64(seed), 23)), make(vec.Row, s.dim)
	x := vec.NewBlock(s.runs, s.dim)
	lines := []string{"run,step,lr," + strings.Join(folder.Numbered("x", s.dim), ",") + "\n"}
	for step := range s.steps + 1 {
		rate := s.rate
		if s.pace != nil {
			rate *= s.pace(step)
		}
		for run := range s.runs {
			theta := x.Row(run)
			for i := 0; step == 0 && i < s.dim; i++ {
				theta[i] = s.spread * rng.NormFloat64()
			}
			lines = append(lines, string(folder.AppendPoint(fmt.Append(nil, run, ",", step, ",", rate), vec.BlockOf(s.dim, 1, theta), 0))+"\n")
			s.at(step)(g, theta, rng)
			for i := range theta {
				theta[i] -= rate * (g[i] + s.noise*rng.NormFloat64())
			}
		}
	}
	return lines
}

func (s schedule) run(t *testing.T, seed int, rest string, sets ...string) *framework.Outcome {
	t.Helper()
	return runWith(t, fmt.Sprintf("[learner]\nfile = %q\n%s\n", write(t, "log.csv", strings.Join(s.lines(seed), "")), rest), options(t, sets...))
}

func (s schedule) fit(t *testing.T, seed int, rest string, sets ...string) *result.Estimator {
	t.Helper()
	r := s.run(t, seed, rest, sets...).Result
	return r.Estimators[r.EstimatorOrder[0]]
}

// decaying is one run of logistic regression at N = 31, whose L2 weight depends on the step. It also returns its form.
func decaying(t *testing.T, l2 func(step int) float64) (schedule, string) {
	c := newClassifier(500, 31, 1, 0, 0)
	form := strings.NewReplacer(" + l1 * sum(abs(x))", "", ", l1 = 0.01", "").Replace(c.form(t))
	return schedule{descent: c.descent(1, 1000, 1), at: func(step int) func(g, x vec.Row, rng *rand.Rand) {
		now := c
		now.l2 = l2(step)
		return now.gradient
	}}, form
}

func jump(at int, before, after float64) func(int) float64 {
	return func(step int) float64 {
		if step < at {
			return before
		}
		return after
	}
}

func TestAChangeOfAKnownFormIsFound(t *testing.T) {
	costly(t)
	t.Parallel()
	n, found, covered, quiet := seeds(4, 100), 0, 0, [2]int{}
	for seed := range n {
		at := 300 + 100*(seed%5)
		changed, form := decaying(t, jump(at, 0.05, 0.06))
		if e := changed.fit(t, seed, form); len(e.Changes) == 1 {
			c, last := e.Changes[0], e.Params["l2"]
			if max(c.Step-at, at-c.Step) <= 20 && math.Abs(float64(last.Value[0]-0.06)) < 4*float64(last.SE[0]) {
				found++
			}
			if c.Low <= at && at <= c.High {
				covered++
			}
		}
		steady, _ := decaying(t, jump(0, 0, 0.05))
		for k := range quiet {
			if len(steady.fit(t, 1000+seed, form).Changes) == 0 {
				quiet[k]++
			}
			steady.pace = func(step int) float64 { return 2 / (1 + float64(step)/100) }
		}
	}
	atLeast(t, "changes found within 20 steps", found, n, 0.9)
	atLeast(t, "intervals that hold the step", covered, n, 0.88)
	atLeast(t, "unchanged runs with no alarm", quiet[0], n, 0.95)
	atLeast(t, "the same with a decaying rate", quiet[1], n, 0.95)
}

// Only the first of these costs is a polynomial.
var planeCosts = map[string]func(g, x vec.Row){
	"wells": wells,
	"log cosh": func(g, x vec.Row) {
		g[0], g[1] = 2*math.Tanh(2*x[0]-x[1])+x[0]/2, -math.Tanh(2*x[0]-x[1])+1.5*math.Tanh(x[1])
	},
	"ripples": func(g, x vec.Row) {
		g[0], g[1] = 2*x[0]+0.6*math.Sin(3*x[0])*math.Cos(2*x[1]), 2*x[1]+0.4*math.Cos(3*x[0])*math.Sin(2*x[1])
	},
}

// moved is 100 converging runs on a cost that is shifted and scaled by the step.
func moved(cost func(g, x vec.Row), shift, scale func(step int) float64) schedule {
	return schedule{descent: descent{dim: 2, runs: 100, steps: 60, rate: 0.04, noise: 0.5, spread: 1}, at: func(step int) func(g, x vec.Row, _ *rand.Rand) {
		return func(g, x vec.Row, _ *rand.Rand) {
			cost(g, vec.Row{x[0] - 0.6*shift(step), x[1] - 0.8*shift(step)})
			g.Affine(scale(step), g, 0)
		}
	}}
}

func always(v float64) func(int) float64 { return jump(0, v, v) }

func TestAChangeOfAnUnknownFormIsFound(t *testing.T) {
	costly(t)
	t.Parallel()
	for name, cost := range planeCosts {
		n, found, quiet := seeds(1, 100), 0, 0
		for seed := range n {
			at := 15 + 10*(seed%4)
			if c := moved(cost, jump(at, 0, 0.2), always(1)).fit(t, seed, field).Changes; len(c) == 1 && max(c[0].Step-at, at-c[0].Step) <= 5 {
				found++
			} else {
				t.Log(at, c)
			}
			if c := moved(cost, always(0), always(1)).fit(t, 1000+seed, field).Changes; len(c) == 0 {
				quiet++
			}
		}
		atLeast(t, name+": changes found within 5 steps", found, n, 0.9)
		atLeast(t, name+": unchanged logs with no alarm", quiet, n, 0.95)
	}
}

func TestTwoChangesADriftAndARate(t *testing.T) {
	costly(t)
	t.Parallel()
	twice, form := decaying(t, func(step int) float64 { return jump(300, 0.05, 0.1)(step) - jump(700, 0, 0.06)(step) })
	e := twice.fit(t, 1, form)
	if len(e.Segments) != 3 {
		t.Fatal(e.Changes)
	}
	for k, want := range []float64{0.05, 0.1, 0.04} {
		l2 := e.Segments[k].Params["l2"]
		within(t, "a stretch's weight", l2.Value[0], want, 4*float64(l2.SE[0]))
		within(t, "its first step", float64(e.Segments[k].From), []float64{0, 300, 700}[k], 10)
	}
	drifting, _ := decaying(t, func(step int) float64 { return 0.05 + 0.03*float64(step)/1000 })
	if c := drifting.fit(t, 1, form).Changes; len(c) != 1 || !c[0].Gradual {
		t.Error("a drift gives", c)
	}
	_, err := try(t, fmt.Sprintf("[learner]\nfile = %q\n%s\n[expect]\nparametric.changes = 0", write(t, "log.csv", strings.Join(twice.lines(1), "")), form), options(t))
	wantError(t, err, 3, "changed 2 times")

	slowed := moved(wells, always(0), always(1))
	slowed.pace = jump(20, 1, 0.4)
	if e := slowed.fit(t, 1, field); len(e.Changes)+len(e.Warnings) > 0 {
		t.Error("a rate that is logged gives", e.Changes, e.Warnings)
	}
	e = slowed.fit(t, 1, field, "learner.step_size=0.04")
	if wantWarning(t, e.Warnings, "rate-change", "step 20"); len(e.Changes) > 0 {
		t.Error("a rate that is not logged gives", e.Changes)
	}
}

func TestNewGroundIsNoChange(t *testing.T) {
	costly(t)
	t.Parallel()
	steady, form := decaying(t, always(0.05))
	n, quiet := seeds(2, 30), 0
	for seed := range n {
		steady.runs, steady.steps = 1+seed%2*19, 1000-seed%2*800
		wrong := strings.Replace(form, "softplus(z) - .y * z", "(z - .y)^2 / 20", 1)
		for _, estimator := range []string{field, wrong} {
			if c := steady.fit(t, seed, estimator).Changes; len(c) == 0 {
				quiet++
			} else {
				t.Log(seed, estimator == field, c)
			}
		}
	}
	atLeast(t, "models that are off, and raise no alarm", quiet, 2*n, 0.95)
	changed, _ := decaying(t, jump(100, 0.05, 0.15))
	changed.runs, changed.steps = 20, 200
	if c := changed.fit(t, 1, field).Changes; len(c) != 1 || c[0].Step != 100 {
		t.Error("a sudden change at N = 31 gives", c)
	}
}
