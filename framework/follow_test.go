package framework_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/reports"
)

// A writer is a trainer that a run follows. Each refresh of the run calls the next of its moves, once the run has seen enough.
type writer struct {
	t       *testing.T
	dir     string
	mu      sync.Mutex
	notices []string
}

func (w *writer) add(name string, lines ...string) {
	file := must(os.OpenFile(filepath.Join(w.dir, name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644))
	defer file.Close()
	must(file.WriteString(strings.Join(lines, "")))
}

// options end the run as Ctrl-C does, once next returns false. Idle only guards against a hang.
func (w *writer) options(next func(r *result.Result) bool) (context.Context, framework.Options) {
	ctx, cancel := context.WithCancel(w.t.Context())
	o := options(w.t)
	o.Follow, o.Idle, o.Report = true, time.Minute, reports.Run
	o.Notice = func(text string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.notices = append(w.notices, text)
	}
	o.Refresh = func(dir string, r *result.Result) {
		if page := must(os.ReadFile(filepath.Join(dir, "report.html"))); !r.Live || !bytes.Contains(page, []byte("location.reload")) {
			w.t.Error("a live report does not refresh itself")
		}
		if ctx.Err() == nil && !next(r) {
			cancel()
		}
	}
	return ctx, o
}

func (w *writer) scenario(rest string) string {
	return write(w.t, "s.toml", fmt.Sprintf("[learner]\nfile = %q\n%s", filepath.Join(w.dir, "*.csv"), rest))
}

func sameFit(t *testing.T, got, want *result.Result) {
	t.Helper()
	a, b := got.Estimators["field"], want.Estimators["field"]
	if a.Rows != b.Rows || len(a.Minima) != len(b.Minima) || got.Live {
		t.Fatal(a.Rows, b.Rows, a.Minima, b.Minima)
	}
	within(t, "the minimum", a.Minima[0].At[0], float64(b.Minima[0].At[0]), float64(b.Minima[0].AtSE[0])/10)
}

func TestAFollowedLogEndsWithTheFitOfTheFinishedOne(t *testing.T) {
	costly(t)
	t.Parallel()
	s, w := moved(planeCosts["log cosh"], always(0), always(1)), &writer{t: t, dir: t.TempDir()}
	s.steps = 20
	first, second := s.lines(1), s.lines(2)
	half := first[1500][:9]
	moves := []func(){
		func() { w.add("a.csv", append(first[1000:1500:1500], half)...) },
		func() { w.add("a.csv", append([]string{first[1500][9:]}, first[1501:]...)...) },
		func() { w.add("b.csv", second[:1000]...) },
	}
	seen := 0
	ctx, o := w.options(func(r *result.Result) bool {
		if r.Learner.Observations > seen && len(moves) > 0 {
			moves[0]()
			moves, seen = moves[1:], r.Learner.Observations
		}
		return r.Learner.Observations < 2500
	})
	scenario := w.scenario(field)
	time.AfterFunc(300*time.Millisecond, func() { w.add("a.csv", first[:1000]...) })
	out := must(framework.Run(ctx, scenario, o))
	sameFit(t, out.Result, run(t, scenario))
	if page := must(os.ReadFile(filepath.Join(out.Dir, "report.html"))); bytes.Contains(page, []byte("<script")) {
		t.Error("the last report still refreshes itself")
	}

	w.add("b.csv", second[1000:]...)
	o.Idle, o.Refresh = time.Millisecond, nil
	sameFit(t, must(framework.Resume(t.Context(), out.Dir, o)).Result, run(t, scenario))
}

func TestALogThatIsReplacedIsNoticed(t *testing.T) {
	costly(t)
	t.Parallel()
	s, w := moved(planeCosts["log cosh"], always(0), always(1)), &writer{t: t, dir: t.TempDir()}
	s.steps = 10
	w.add("a.csv", s.lines(1)...)
	s.steps = 15
	ctx, o := w.options(func(r *result.Result) bool {
		if r.Learner.Observations < 1000 {
			os.Rename(write(t, "new.csv", strings.Join(s.lines(2), "")), filepath.Join(w.dir, "a.csv"))
		}
		return r.Learner.Observations < 1400
	})
	scenario := w.scenario(field)
	out := must(framework.Run(ctx, scenario, o))
	sameFit(t, out.Result, run(t, scenario))
	if _, err := os.Stat(filepath.Join(out.Dir, "earlier", "1", "report.html")); err != nil || !strings.Contains(fmt.Sprint(w.notices), "a.csv was truncated or replaced") {
		t.Error(err, w.notices)
	}
}

func TestALiveChangeEndsARunThatExpectsNone(t *testing.T) {
	costly(t)
	t.Parallel()
	lines, w := moved(wells, jump(30, 0, 0.3), always(1)).lines(1), &writer{t: t, dir: t.TempDir()}
	w.add("a.csv", lines[:2501]...)
	rest := sync.OnceFunc(func() { w.add("a.csv", lines[2501:3601]...) })
	ctx, o := w.options(func(*result.Result) bool { rest(); return true })
	out, err := framework.Run(ctx, w.scenario(field+"\n[expect]\nfield.changes = 0"), o)
	wantError(t, err, 3, "changed 1 time,")
	within(t, "its step", float64(out.Result.Estimators["field"].Changes[0].Step), 30, 1)
}

func TestPassiveSamplersFollowToo(t *testing.T) {
	costly(t)
	t.Parallel()
	bowl := func(g, x vec.Row) { copy(g, x) }
	here, there, w := moved(bowl, always(0), always(1)), moved(bowl, always(1), always(1)), &writer{t: t, dir: t.TempDir()}
	here.steps, there.steps, there.runs = 5, 5, 2000
	w.add("a.csv", here.lines(1)...)
	var means []result.Number
	ctx, o := w.options(func(r *result.Result) bool {
		if means = append(means, r.Samplers["multikernel"].Mean[1]); len(means) == 1 {
			w.add("b.csv", there.lines(2)...)
		}
		return len(means) < 2
	})
	must(framework.Run(ctx, w.scenario("[problem]\nbeta = 20\n[sampler.multikernel]\nchains = 256"), o))
	within(t, "the mean at first", means[0], 0, 0.15)
	within(t, "the mean once most of the log has another cost", means[1], 0.8, 0.15)
}

// A live run tests for a change at each refresh. This study does the same on ever longer beginnings of a log.
func TestLookingAgainAndAgainRaisesFewAlarms(t *testing.T) {
	costly(t)
	t.Parallel()
	steady, form := decaying(t, always(0.05))
	n, quiet := seeds(1, 100), 0
	for seed := range n {
		alarmed := false
		steady.pace = []func(int) float64{nil, func(step int) float64 { return 2 / (1 + float64(step)/100) }}[seed%2]
		for steady.steps = 100; steady.steps <= 1000 && !alarmed; steady.steps += seeds(300, 50) {
			alarmed = len(steady.fit(t, 2000+seed, form).Changes) > 0
		}
		if !alarmed {
			quiet++
		}
	}
	atLeast(t, "runs with no alarm at any look", quiet, n, 0.95)
}

func TestANewFileWithOneRowWaits(t *testing.T) {
	costly(t)
	t.Parallel()
	s, w := moved(planeCosts["log cosh"], always(0), always(1)), &writer{t: t, dir: t.TempDir()}
	s.steps = 10
	lines := s.lines(1)
	w.add("a.csv", lines...)
	var once sync.Once
	ctx, o := w.options(func(*result.Result) bool {
		once.Do(func() { w.add("b.csv", lines[0], "1000"+lines[1][1:]) })
		return true
	})
	o.Idle = 4 * time.Second
	if out, err := framework.Run(ctx, w.scenario(field), o); err != nil || len(out.Result.Estimators["field"].Minima) != 1 {
		t.Error(err)
	}
}

// A log of episodes is read whole each time, so only the host can see that it was replaced.
func TestReplacedEpisodesAreNoticed(t *testing.T) {
	t.Parallel()
	w, lake := &writer{t: t, dir: t.TempDir()}, worldOf("lake", 0)
	w.add("a.csv", lake.learn(1, 10, false))
	other, refreshes := write(t, "new.csv", lake.learn(2, 10, false)), 0
	ctx, o := w.options(func(*result.Result) bool {
		os.Rename(other, filepath.Join(w.dir, "a.csv"))
		refreshes++
		return refreshes < 2
	})
	out := must(framework.Run(ctx, w.scenario("[estimator.episodes]\ndiscount = 0.95"), o))
	if _, err := os.Stat(filepath.Join(out.Dir, "earlier", "1", "report.html")); err != nil {
		t.Error(err, w.notices)
	}
}
