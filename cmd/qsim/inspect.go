package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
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
			fmt.Print(text)
			return err
		}), a.scenarioFlags)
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
		}), a.scenarioFlags, a.jsonFlag)
}

func (a *app) w2() *cobra.Command {
	var weights string
	c := with(a.command("w2 A.csv B.csv", "Print the exact 2-Wasserstein distance between two samples of any sizes",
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
		}), a.jsonFlag)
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
		t := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		for _, name := range builtinNames() {
			var top struct{ Title string }
			if _, err := toml.DecodeFS(scenarios.Builtin(), name+".toml", &top); err != nil {
				return err
			}
			fmt.Fprintf(t, "%s\t%s\n", name, top.Title)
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
			_, err = os.Stdout.Write(text)
			return err
		},
	)
	show.ValidArgs = builtinNames()
	return group("scenario", "List and show the built-in scenarios", "qsim scenario list", list, show)
}
