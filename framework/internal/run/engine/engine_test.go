package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/plugin/plugintest"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

func TestMain(m *testing.M) { plugintest.Main(m, served()...) }

func served() []plugin.Plugin {
	return []plugin.Plugin{
		plugin.NewLearner("counter", func(o *counter, _ plugin.Env, _ *problem.Problem) (plugin.Learner, error) { return o, nil }),
		plugin.NewPassive("adder", func(_ *struct{}, _ plugin.Env, plan *plugin.Plan, _ plugin.Batch) (plugin.Sampler, error) {
			plan.StepSize = []float64{1}
			return adder{plan.Start}, nil
		}),
		plugin.NewEstimator("lister", func(_ *struct{}, _ plugin.Env, task *plugin.Task) (plugin.Estimator, error) {
			task.Enough = 10
			return &lister{}, nil
		}),
		plugin.NewEstimator("dawdler", func(_ *dawdlerOptions, env plugin.Env, _ *plugin.Task) (plugin.Estimator, error) {
			return &dawdler{env: env}, nil
		}),
	}
}

// A counter's θ and g are the step's number. It writes at most Most steps at once, and has nothing
// when it is first asked.
type counter struct {
	End   int `qsim:"end" default:"1000000000"`
	Most  int `qsim:"most" default:"1000000000"`
	asked bool
}

func (c *counter) Fill(_ context.Context, b plugin.Batch) error {
	steps := min(b.Steps, c.Most, c.End-b.Step)
	if !c.asked {
		c.asked, steps = true, 0
	}
	for k := range steps {
		vec.Row(b.Slice(k, k+1).Data).Fill(float64(b.Step + k))
	}
	return plugin.ShortBatch{Steps: steps, Last: b.Step+steps == c.End}
}

// An adder's chains are the sum of the gradients that they have seen.
type adder struct{ x vec.Block }

func (a adder) State() plugin.State { return plugin.State{X: a.x} }

func (a adder) Advance(_ context.Context, _ int, seen plugin.Batch) error {
	for k := range seen.Steps {
		a.x.Row(0).Affine(1, a.x.Row(0), seen.Grad(k).Row(0)[0])
	}
	return nil
}

// A lister's model is the last row that it saw, and how many.
type lister struct{ rows, run, step int }

func (l *lister) Observe(_ context.Context, rows plugin.Rows) error {
	*l = lister{l.rows + rows.Len(), rows.Run[rows.Len()-1], rows.Step[rows.Len()-1]}
	return nil
}

func (l *lister) Fit(context.Context) (plugin.Fit, error) {
	return plugin.Fit{Model: fmt.Sprint(*l)}, nil
}

type dawdlerOptions struct {
	A int `qsim:"a" default:"0"`
	B int `qsim:"b" default:"0"`
	C int `qsim:"c"`
}

// A dawdler's fit never ends, and heeds no context. Its task says which options were given.
type dawdler struct {
	lister
	env plugin.Env
}

func (d *dawdler) Fit(context.Context) (plugin.Fit, error) {
	for {
		for range 100 {
			d.env.Progress()
			time.Sleep(10 * time.Microsecond)
		}
		d.env.Show(fmt.Sprint(d.env.Given("a"), d.env.Given("b"), d.env.Given("c")), 0.5)
	}
}

type trusting struct{ Mathematics }

func (trusting) CheckFit(*plugin.Fit, *problem.Problem) error { return nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start starts a scenario of the plugins above.
func start(t *testing.T, learner, rest string, progress func(string, int, int)) (*Engine, string) {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	h := &host.Host{Self: self, Served: served()}
	f := folder.Folder(t.TempDir())
	check(t, f.WriteBytes("s.toml", []byte("[problem]\nJ = 'x^2'\n[learner]\nplugin = 'counter'\n"+learner+"\n"+rest)))
	s, err := scenarios.Load(f.Path("s.toml"), scenarios.Options{Describe: func(role, name string) (plugin.Description, error) {
		p, err := h.Find(t.Context(), role, name)
		check(t, err)
		return p.Description, nil
	}})
	check(t, err)
	before := s.TOML()
	e, err := Start(t.Context(), s, Config{
		Host: h, Folder: f, Jobs: 2, Interval: time.Minute, Mathematics: trusting{}, Progress: progress, Notice: func(string) {},
	})
	check(t, err)
	return e, before
}

// play runs such a scenario. It also checks that the engine leaves the scenario as it was.
func play(t *testing.T, learner, rest string) (rec record.Record, f folder.Folder) {
	t.Helper()
	e, before := start(t, learner, rest, func(string, int, int) {})
	defer e.Close()
	check(t, e.Run(t.Context(), func() error { return nil }))
	if settled, _ := e.Settled(); e.scenario.TOML() != before || strings.Contains(settled.TOML(), "auto") {
		t.Errorf("the scenario became\n%s\nand was settled as\n%s", e.scenario.TOML(), settled.TOML())
	}
	check(t, e.Folder.ReadJSON(record.File, &rec))
	return rec, e.Folder
}

func TestAFitShowsProgressAndIsNotWaitedFor(t *testing.T) {
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	var shown string
	e, _ := start(t, "steps = 9", "[estimator.dawdler]\na = 0", func(part string, done, total int) {
		if 2*done == total && strings.HasPrefix(part, "dawdler") && !strings.HasSuffix(part, "reading") {
			shown = part
			interrupt()
		}
	})
	defer e.Close()
	e.Notice = func(text string) { t.Error("the host was kept waiting:", text) }
	if err := e.Run(ctx, func() error { return nil }); !errors.Is(err, context.Canceled) || e.Folder.Has(record.File) {
		t.Error("the run was not left to be resumed:", err)
	}
	if shown != "dawdler: true false false" {
		t.Errorf("the bar was %q", shown)
	}
}

func TestASamplerSeesEachStepOnceHoweverTheStreamIsCut(t *testing.T) {
	const sampler = "[sampler.adder]\nchains = 3000\nsteps = 100\nstart = { sd = 0 }"
	// With 8192 agents, the pilot has 8 steps.
	for learner, steps := range map[string]int{"": 100, "most = 3": 100, "end = 100": 100, "end = 5": 5, "end = 8": 8, "end = 41\nmost = 7": 41, "end = 40": 40} {
		rec, _ := play(t, "agents = 8192\n"+learner, sampler)
		got := rec.Samplers["adder"]
		if rec.Learner.Steps != steps || got.Steps[len(got.Steps)-1] != steps || int(got.Mean[0]) != steps*(steps-1)/2 {
			t.Errorf("with %q, %d steps gave the sum %v at the marks %v", learner, rec.Learner.Steps, got.Mean, got.Steps)
		}
		if short := len(got.Warnings) == 1 && got.Warnings[0].Code == "short-stream"; short != (steps < 100) || len(slices.Compact(slices.Clone(got.Steps))) < len(got.Steps) {
			t.Errorf("with %q, the warnings are %v, and the marks %v", learner, got.Warnings, got.Steps)
		}
	}
}

func TestHowManyRowsAnEstimatorGets(t *testing.T) {
	const estimator, sampler = "[estimator.lister]\n", "[sampler.adder]\nsteps = 50\n"
	for _, c := range []struct{ why, learner, rest, want string }{
		{"enough, from an endless learner", "", estimator, "{12 3 2}"},
		{"all of a stream whose length is given", "steps = 9", estimator, "{36 3 8}"},
		{"enough of a stream that is long for a sampler", "", estimator + sampler, "{12 3 2}"},
		{"all there is", "steps = 9\nend = 2", estimator, "{8 3 1}"},
	} {
		_, f := play(t, "agents = 4\n"+c.learner, c.rest)
		var fit plugin.Fit
		if err := f.ReadJSON(record.Fits("lister"), &fit); err != nil || fit.Model != c.want {
			t.Errorf("%s: the count, last run and last step are %s, want %s (%v)", c.why, fit.Model, c.want, err)
		}
	}
}

func TestAnEmptyStreamIsAFailure(t *testing.T) {
	rec, _ := play(t, "end = 0\nsteps = 1", "[estimator.lister]")
	if !strings.Contains(rec.Learner.Error, "before the first step") || rec.Estimators["lister"].Error == "" {
		t.Error(rec)
	}
}
