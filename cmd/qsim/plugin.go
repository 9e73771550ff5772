package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/qsim-project/qsim/cmd/qsim/internal/scaffold"
	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/reports"
)

func (a *app) plugin() *cobra.Command {
	list := a.command(
		"list",
		"List the plugins that a scenario can name",
		"qsim plugin list --plugin-dir .",
		func(ctx context.Context, _ []string) error {
			all, err := framework.Plugins(ctx, "", a.Options)
			if a.json && err == nil {
				return printJSON(all)
			}
			t := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			for _, p := range all {
				fmt.Fprintf(t, "%s\t%s\t%s\t%s\n", p.Name, reports.Kind(p.Description), cmp.Or(p.Path, "built in"), p.Help)
			}
			return cmp.Or(err, t.Flush())
		},
	)
	show := a.command("show NAME", "Show a plugin's options", "qsim plugin show multikernel", func(ctx context.Context, args []string) error {
		all, err := framework.Plugins(ctx, args[0], a.Options)
		if a.json && err == nil {
			return printJSON(all)
		}
		for _, p := range all {
			reports.PrintPlugin(os.Stdout, p.Description)
		}
		return err
	})
	test := a.command("test PATH", "Certify a plugin's executable, or an installed plugin by name",
		"qsim plugin test ./qsim-learner-adam\nqsim plugin test sgd --set noise=0.5",
		func(ctx context.Context, args []string) error {
			if !a.json {
				return framework.Certify(ctx, os.Stdout, args[0], a.Options)
			}
			checks := []map[string]string{}
			a.Checked = func(plugin, check, status, detail string) {
				checks = append(checks, map[string]string{"plugin": plugin, "check": check, "status": status, "detail": detail})
			}
			err := framework.Certify(ctx, io.Discard, args[0], a.Options)
			return cmp.Or(err, printJSON(map[string]any{"passed": err == nil, "checks": checks}))
		})
	test.Flags().StringArrayVar(&a.Sets, "set", nil, "set one of the plugin's options, as `KEY=VALUE` (repeatable)")
	return group("plugin", "Find, inspect, scaffold and certify plugins", "qsim plugin list",
		with(list, a.pluginFlags), with(show, a.pluginFlags), a.newPlugin(), with(test, a.pluginFlags))
}

func (a *app) newPlugin() *cobra.Command {
	var p scaffold.Project
	c := a.command("new NAME", "Write a working plugin, with a test, a README and a scenario",
		"qsim plugin new mine --kind learner --lang python\nqsim plugin new mine --kind sampler --sdk ~/src/qsim",
		func(_ context.Context, args []string) error {
			p.Name, p.Version = args[0], framework.Version()
			if err := p.Check(); err != nil {
				return a.usage(err)
			}
			if !a.json {
				return p.Write(os.Stdout)
			}
			var steps strings.Builder
			if err := p.Write(&steps); err != nil {
				return err
			}
			return printJSON(map[string]string{"dir": cmp.Or(p.Dir, p.Name), "steps": steps.String()})
		})
	f := c.Flags()
	f.StringVar(&p.Kind, "kind", "learner", "learner, sampler or estimator")
	f.StringVar(&p.Lang, "lang", "go", "go or python")
	f.StringVar(&p.Dir, "dir", "", "write into `DIR`, which must be new or empty (default: NAME)")
	f.StringVar(&p.SDK, "sdk", "", "build against the checkout of qsim at `PATH`")
	return c
}
