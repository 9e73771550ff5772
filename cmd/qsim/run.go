package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/reports"
)

func (a *app) run() *cobra.Command {
	return with(a.command("run SCENARIO", "Run a scenario's file, or a built-in one by name, and write its report",
		"qsim run mdp\nqsim run well.toml --set sampler.psgld.steps=1e5 --seed 2 --out runs/long",
		func(ctx context.Context, args []string) error { return a.show(framework.Run(ctx, args[0], a.Options)) },
	), a.scenarioFlags, a.folderFlags, a.engineFlags, a.followFlags)
}

func (a *app) resume() *cobra.Command {
	return with(a.command("resume DIR", "Continue an interrupted run or sweep, or go on following a log", "qsim resume runs/long",
		func(ctx context.Context, args []string) error {
			switch {
			case a.submit:
				return a.show(framework.Resubmit(ctx, args[0], a.slurm, a.Options))
			case a.slurm != framework.Slurm{}:
				return a.usage(errNeedsSlurm)
			}
			return a.show(framework.Resume(ctx, args[0], a.Options))
		},
	), a.slurmFlags, a.pluginFlags, a.engineFlags, a.idleFlag)
}

func (a *app) report() *cobra.Command {
	return with(a.command("report DIR", "Build the analysis and the reports from a run's or a sweep's folder", "qsim report runs/long",
		func(ctx context.Context, args []string) error {
			return a.show(framework.Analyse(ctx, args[0], a.Options))
		},
	), a.jobsFlag)
}

func (a *app) sweep() *cobra.Command {
	var plan framework.Plan
	var dryRun bool
	c := a.command(
		"sweep SCENARIO",
		"Run a grid of settings and seeds, here or on Slurm, and write one report",
		"qsim sweep double-well --vary sampler.psgld.bandwidth=0.05,0.1,0.4 --seeds 3\nqsim sweep bandwidth-sweep --slurm --partition short --time 1:00:00 --wait",
		func(ctx context.Context, args []string) error {
			if dryRun {
				a.slurm.DryRun = os.Stdout
			}
			switch {
			case a.submit:
				plan.Slurm = &a.slurm
			case a.slurm != framework.Slurm{}:
				return a.usage(errNeedsSlurm)
			}
			return a.show(framework.Sweep(ctx, args[0], plan, a.Options))
		},
	)
	f := c.Flags()
	f.StringArrayVar(&plan.Vary, "vary", nil, "try each value, as `KEY=A,B,C` (repeatable); commas in brackets or quotes do not split")
	f.IntVar(&plan.Seeds, "seeds", 0, "run each setting on `N` seeds (default: sweep.seeds, or 1)")
	f.BoolVar(&dryRun, "dry-run", false, "print the array's script, and submit nothing")
	return with(c, a.slurmFlags, a.scenarioFlags, a.folderFlags, a.engineFlags)
}

func (a *app) sweepTask() *cobra.Command {
	c := a.command("sweep-task DIR TASK TASKS", "Run one task of a sweep's job array", "qsim sweep-task runs/grid 0 10",
		func(ctx context.Context, args []string) error {
			task, errTask := strconv.Atoi(args[1])
			tasks, errTasks := strconv.Atoi(args[2])
			if err := cmp.Or(errTask, errTasks); err != nil {
				return a.usage(err)
			}
			return framework.SweepTask(ctx, args[0], task, tasks, a.Options)
		})
	c.Hidden = true
	return with(c, a.pluginFlags, a.engineFlags)
}

// What --json prints is the folder's own JSON, with the folder's name.
type (
	placedResult struct {
		*result.Result
		Dir string `json:"dir"`
	}
	placedSweep struct {
		*result.Sweep
		Dir string `json:"dir"`
	}
)

// refresh shows a live run's newest result, on one line.
func (a *app) refresh(dir string, r *result.Result) {
	a.bars.close()
	if a.json {
		json.NewEncoder(os.Stdout).Encode(placedResult{r, dir})
	} else {
		if a.shown == nil {
			fmt.Println("Following. Ctrl-C ends the run. The report refreshes itself:", filepath.Join(dir, "report.html"))
		}
		reports.PrintNews(os.Stdout, r, a.shown)
	}
	a.shown = r
}

// show prints what there is of an outcome, and passes its error on.
func (a *app) show(out *framework.Outcome, err error) error {
	a.bars.close()
	switch {
	case out == nil || out.Result == nil && out.Sweep == nil && err != nil:
		return err
	case a.json && a.shown != nil:
		a.refresh(out.Dir, out.Result)
		return err
	case a.json && out.Result != nil:
		return cmp.Or(printJSON(placedResult{out.Result, out.Dir}), err)
	case a.json && out.Sweep != nil:
		return cmp.Or(printJSON(placedSweep{out.Sweep, out.Dir}), err)
	case a.json:
		return printJSON(map[string]string{"dir": out.Dir})
	case out.Result != nil:
		if a.shown != nil {
			fmt.Println()
		}
		reports.PrintRun(os.Stdout, out.Result)
	case out.Sweep != nil:
		reports.PrintSweep(os.Stdout, out.Sweep)
	default:
		fmt.Println("The report will be", filepath.Join(out.Dir, "report.html"))
		return nil
	}
	if _, missing := os.Stat(filepath.Join(out.Dir, "report.html")); missing != nil {
		fmt.Println("\nFor the analysis: qsim report", out.Dir)
	} else {
		fmt.Println("\nReport:", filepath.Join(out.Dir, "report.html"))
	}
	return err
}
