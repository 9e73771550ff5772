package framework_test

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/reports"
	"github.com/qsim-project/qsim/scenarios"
)

// withoutCosts saves the stream of an MDP's scenario, and fits it again with the last column of the table cut off.
func withoutCosts(t *testing.T, scenario, table, problem string) {
	o := options(t, "learner.agents=32", "learner.steps=300")
	o.SaveStream = true
	first := runWith(t, scenario, o)
	bare := write(t, "table.csv", regexp.MustCompile(`(?m),[^,\n]*$`).ReplaceAllString(table, ""))
	log := filepath.Join(first.Dir, "stream", "log.csv")
	o = options(t)
	o.Report = reports.Run
	again := runWith(t, fmt.Sprintf("[problem.mdp]\ntable = %q\n%s\n[learner]\nfile = %q", bare, problem, log), o)
	m := again.Result.MDP
	if m.Observations != 9600 || again.Result.Learner.Observations != 9600 {
		t.Errorf("9600 rows were counted as %d and %d", m.Observations, again.Result.Learner.Observations)
	}
	if report := string(must(os.ReadFile(filepath.Join(again.Dir, "report.md")))); m.RelativeError.Known() || m.Regret.Known() ||
		m.TrueAdvantages != nil || strings.Contains(report, "regret") {
		t.Error("an error or a regret is claimed:", m.RelativeError, m.Regret)
	}
	for s, row := range first.Result.MDP.Advantages {
		for a, want := range row {
			if got := m.Advantages[s][a]; got.Known() != want.Known() || math.Abs(float64(got-want)) > 1e-6 {
				t.Errorf("an advantage is %v from the log, and was %v from the stream", got, want)
			}
		}
	}
}

func TestAnMDPNeedsNoCosts(t *testing.T) {
	t.Parallel()
	withoutCosts(t, "gridworld", string(must(fs.ReadFile(scenarios.Builtin(), "data/gridworld.csv"))), "start = 'a1'")
	_, err := try(t, "[problem.mdp]\ntransitions = [[[1], [1]]]\n", options(t))
	wantError(t, err, 2, "reinforce needs the MDP's costs", "learner.file")
}

func TestFrozenLakeNeedsNoCosts(t *testing.T) {
	scenario := outside(t, "frozenlake")
	withoutCosts(t, scenario, string(must(os.ReadFile("../../shared/data/frozenlake_4x4.csv"))), "start = 0")
}

// wantOneFit runs a scenario in several manners, and with an interruption. Each must give the same files.
func wantOneFit(t *testing.T, scenario string, files ...string) {
	o := options(t)
	o.SamplesOnly = true
	whole := runWith(t, scenario, o).Dir
	var others []string
	for _, manner := range []framework.Options{{Jobs: 1, BatchSteps: 7}, {Jobs: 3, BatchSteps: 1, NoSharedMemory: true}} {
		o.Out, o.Jobs, o.BatchSteps, o.NoSharedMemory = options(t).Out, manner.Jobs, manner.BatchSteps, manner.NoSharedMemory
		others = append(others, runWith(t, scenario, o).Dir)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Out, o.CheckpointEvery = options(t).Out, 1
	o.Progress = func(part string, done, total int) {
		if strings.HasSuffix(part, "reading") && 3*done > total {
			cancel()
		}
	}
	_, err := framework.Run(ctx, write(t, "scenario.toml", scenario), o)
	wantError(t, err, 130, "qsim resume")
	must(framework.Resume(t.Context(), o.Out, options(t)))
	for _, dir := range append(others, o.Out) {
		for _, name := range append(files, "result.json", "stream/paths.npy") {
			wantSameFile(t, name, whole, dir)
		}
	}
}

func TestAnMDPsFitHasTheSameBitsHoweverItIsRun(t *testing.T) {
	t.Parallel()
	wantOneFit(t, strings.Replace(maintenance(), "agents = 256", "agents = 100\nsteps = 30", 1), "fits/mdp.json")
}

func TestASweepHasARowForEachEstimator(t *testing.T) {
	t.Parallel()
	o := options(t, "learner.steps=20", "estimator.a.plugin=mdp", "estimator.b.plugin=mdp")
	out := must(framework.Sweep(t.Context(), write(t, "s.toml", maintenance()), framework.Plan{Seeds: 2}, o))
	var names []string
	for _, row := range out.Sweep.Rows {
		names = append(names, row.Estimator)
		between(t, "the error", row.AdvantageError, 0, 0.2)
	}
	if !slices.Equal(names, []string{"a", "b", "a", "b"}) {
		t.Error(names)
	}
}

func TestAnEstimatorIsBlindAndItsFitIsChecked(t *testing.T) {
	t.Parallel()
	const mdp = "[problem.mdp]\ntransitions = [[[1], [1]]]\ncost = [[0.31415, 0.57721]]\nweight_decay = 0.71828\ndiscount = 0.375\n[estimator.spy]\n"
	out, err := try(t, mdp, withOdd(t, options(t), "estimator-spy"))
	wantError(t, err, 1, "estimator spy returned a fit that qsim cannot use", "no support")
	sent := string(must(os.ReadFile(filepath.Join(out.Dir, "logs", "estimator-spy.log"))))
	if !strings.Contains(sent, "0.375") || regexp.MustCompile("0.31415|0.57721|0.71828").MatchString(sent) {
		t.Errorf("the spy should get the dynamics and no more: %.300q", sent)
	}
}
