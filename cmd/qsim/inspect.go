package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/reports"
	"github.com/qsim-project/qsim/scenarios"
)

func (a *app) check() *cobra.Command {
	return with(a.command("check SCENARIO", "Validate a scenario, and show every setting with its default filled in", "qsim check mdp",
		func(ctx context.Context, args []string) error {
			text, err := framework.Check(ctx, args[0], a.Options)
			if err != nil {
				return err
			}
			return a.printScenario(text)
		}), a.scenarioFlags)
}

func (a *app) printScenario(text string) error {
	if !a.json {
		_, err := fmt.Print(text)
		return err
	}
	var settings map[string]any
	if err := toml.Unmarshal([]byte(text), &settings); err != nil {
		return err
	}
	return printJSON(map[string]any{"toml": text, "settings": settings})
}

func (a *app) compare() *cobra.Command {
	var estimator string
	c := a.command("compare DIR DIR", "Say whether two fitted runs had one cost, and draw where they differ", "qsim compare runs/monday runs/tuesday",
		func(_ context.Context, args []string) error {
			signal.Reset() // there is nothing to save
			found, err := framework.Compare(args[0], args[1], estimator, a.Options)
			if err != nil {
				return err
			} else if a.json {
				return printJSON(found)
			}
			reports.PrintComparison(os.Stdout, found)
			fmt.Println("\nReport:", filepath.Join(found.Dir, "report.html"))
			return nil
		})
	c.Flags().StringVar(&estimator, "estimator", "", "take the fits of the estimator `NAME`, in runs that have several")
	c.Flags().StringVar(&a.Out, "out", "", "write the report into `DIR`, which must be new or empty (default: a new folder under runs/)")
	return c
}

func (a *app) bound() *cobra.Command {
	return with(a.command("bound SCENARIO", "Evaluate Theorem 3.9's constants, schedule and bounds, without running",
		"qsim bound theorem-audit\nqsim bound mdp --set theorem.delta=0.01 --json",
		func(ctx context.Context, args []string) error {
			b, err := framework.Bound(ctx, args[0], a.Options)
			if err == nil && a.json {
				return printJSON(b)
			} else if err == nil {
				reports.PrintBound(os.Stdout, b)
			}
			return err
		}), a.scenarioFlags)
}

func (a *app) w2() *cobra.Command {
	var weights string
	c := a.command("w2 A.csv B.csv", "Print the exact 2-Wasserstein distance between two samples of any sizes",
		"qsim w2 runs/long/samples/psgld.csv runs/long/samples/sgld.csv",
		func(_ context.Context, args []string) error {
			signal.Reset() // there is nothing to save
			w, err := framework.Distance(args[0], args[1], weights, a.Options)
			if err == nil && a.json {
				return printJSON(map[string]float64{"w2": w})
			} else if err == nil {
				fmt.Println(w)
			}
			return err
		})
	c.Flags().StringVar(&weights, "weights", "", "take `COLUMN` of each file as its points' weights")
	return c
}

func builtinNames() []string {
	names, _ := fs.Glob(scenarios.Builtin(), "*.toml")
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".toml")
	}
	return names
}

func (a *app) scenario() *cobra.Command {
	list := a.command("list", "List the built-in scenarios", "qsim scenario list", func(context.Context, []string) error {
		t, all := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), []map[string]string{}
		for _, name := range builtinNames() {
			var top struct{ Title string }
			if _, err := toml.DecodeFS(scenarios.Builtin(), name+".toml", &top); err != nil {
				return err
			}
			fmt.Fprintf(t, "%s\t%s\n", name, top.Title)
			all = append(all, map[string]string{"name": name, "title": top.Title})
		}
		if a.json {
			return printJSON(all)
		}
		return t.Flush()
	})
	show := a.command(
		"show NAME",
		"Print a built-in scenario, to read or to copy",
		"qsim scenario show double-well > well.toml",
		func(_ context.Context, args []string) error {
			text, err := fs.ReadFile(scenarios.Builtin(), strings.TrimSuffix(args[0], ".toml")+".toml")
			if err != nil {
				return a.usage(fmt.Errorf("there is no built-in scenario %q%s", args[0], spell.Suggest(args[0], builtinNames())))
			}
			return a.printScenario(string(text))
		},
	)
	show.ValidArgs = builtinNames()
	return group("scenario", "List and show the built-in scenarios", "qsim scenario list", list, show)
}
