// Package framework runs scenarios, sweeps over them, and analyses what they leave.
// Each function is one of qsim's commands. A scenario is a file's path or a built-in's name.
package framework

import (
	"context"
	"io"

	"github.com/qsim-project/qsim/framework/internal/run"
	"github.com/qsim-project/qsim/framework/result"
)

// Options are the settings of a command. Apart from Sets, none changes a sample.
type Options run.Options

// An Outcome is a folder, with the result of the run or the sweep in it.
// It may come with an error, if part of the work failed.
type Outcome run.Outcome

// A Plan says what to sweep over. It adds to the scenario's [sweep] table.
type Plan struct {
	Vary  []string // each KEY=A,B,C
	Seeds int
	Slurm *Slurm // nil to run here
}

// Slurm says how to submit a sweep. What is empty is left to the cluster.
type Slurm run.Slurm

// An Installed plugin is one that a scenario can name.
type Installed run.Installed

// A Query says where to evaluate a cost.
type Query = run.Query

// An Evaluation is J and ∇J at some points.
type Evaluation = run.Evaluation

func outcome(out *run.Outcome, err error) (*Outcome, error) { return (*Outcome)(out), err }

// Run runs a scenario into a new folder. If ctx ends first, it leaves a checkpoint for [Resume].
func Run(ctx context.Context, scenario string, o Options) (*Outcome, error) {
	return outcome(run.Run(ctx, scenario, run.Options(o)))
}

// Resume continues an interrupted run or sweep, with the options that it was started with.
func Resume(ctx context.Context, dir string, o Options) (*Outcome, error) {
	return outcome(run.Resume(ctx, dir, run.Options(o)))
}

// Analyse builds the analysis and the reports from the folder of a run or a sweep. It needs no plugin.
func Analyse(ctx context.Context, dir string, o Options) (*Outcome, error) {
	return outcome(run.Analyse(ctx, dir, run.Options(o)))
}

// Sweep runs a grid of settings and seeds, each into a run folder of its own. A cell that fails is
// recorded, and the rest go on.
func Sweep(ctx context.Context, scenario string, plan Plan, o Options) (*Outcome, error) {
	return outcome(run.Sweep(ctx, scenario, run.Plan{Vary: plan.Vary, Seeds: plan.Seeds, Slurm: (*run.Slurm)(plan.Slurm)}, run.Options(o)))
}

// Resubmit sends a sweep's unfinished cells to Slurm. What is empty in cluster stays as it was last submitted.
func Resubmit(ctx context.Context, dir string, cluster Slurm, o Options) (*Outcome, error) {
	return outcome(run.Resubmit(ctx, dir, run.Slurm(cluster), run.Options(o)))
}

// SweepTask is one task of an array: it runs every tasks-th cell of a sweep, from the given one on.
func SweepTask(ctx context.Context, dir string, task, tasks int, o Options) error {
	return run.SweepTask(ctx, dir, task, tasks, run.Options(o))
}

// Check validates a scenario as far as starting its plugins, and returns it with every setting shown.
func Check(ctx context.Context, scenario string, o Options) (string, error) {
	return run.Check(ctx, scenario, run.Options(o))
}

// Evaluate evaluates the cost of a scenario, or the fitted one of a finished run's folder.
// A fit is measured from its lowest minimum, or from the last point seen if it has none.
func Evaluate(ctx context.Context, scenarioOrDir string, q Query, o Options) (*Evaluation, error) {
	return run.Evaluate(ctx, scenarioOrDir, q, run.Options(o))
}

// Compare says whether two fitted runs had one cost, and writes a report into a new folder.
// The estimator's name may be empty if each run has only one fit.
func Compare(first, second, estimator string, o Options) (*result.Comparison, error) {
	return run.Compare(first, second, estimator, run.Options(o))
}

// Bound evaluates Theorem 3.9 for a scenario and the first sampler that it is about, without running it.
func Bound(ctx context.Context, scenario string, o Options) (*result.Bound, error) {
	return run.Bound(ctx, scenario, run.Options(o))
}

// Distance returns the exact 2-Wasserstein distance between the rows of two tables.
// The points' weights are in a column, unless that name is empty.
// It gives notice of the columns that it leaves out, such as chain and draw.
func Distance(pathA, pathB, weights string, o Options) (float64, error) {
	return run.Distance(pathA, pathB, weights, run.Options(o))
}

// Plugins returns the plugins of a name, or all if that is empty. Those that cannot describe
// themselves are then left out, with a notice.
func Plugins(ctx context.Context, name string, o Options) (all []Installed, err error) {
	found, err := run.Plugins(ctx, name, run.Options(o))
	for _, one := range found {
		all = append(all, Installed(one))
	}
	return all, err
}

// Certify tests the plugins in an executable, or the installed one of that name, and writes a line
// for each check. The options' Sets are the plugin's own options.
func Certify(ctx context.Context, w io.Writer, path string, o Options) (err error) {
	return run.Certify(ctx, w, path, run.Options(o))
}

// ExitStatus returns 0 for no error, 2 for bad input, 3 for a missed [expect], 130 for an
// interruption, and 1 for any other failure.
func ExitStatus(err error) int {
	return run.ExitStatus(err)
}

// Version returns the version of qsim in this program.
func Version() string {
	return run.Version()
}
