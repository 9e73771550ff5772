// Qsim learns what an agent optimises by watching it learn. Run qsim help for its commands.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
	"github.com/qsim-project/qsim/plugins"
	"github.com/qsim-project/qsim/plugins/learners/function"
	"github.com/qsim-project/qsim/reports"
)

func main() {
	// qsim's processes hold little and allocate briskly. Untouched ballast spaces out their collections,
	// and unlike a higher GOGC it does not multiply a large heap.
	defer runtime.KeepAlive(make([]byte, 16<<20))
	if len(os.Args) == 2 && os.Args[1] == "serve-plugins" || len(os.Args) == 1 && os.Getenv("QSIM_PLUGIN") != "" {
		plugin.Serve(plugins.Builtin()...)
		return
	} else if len(os.Args) == 3 && os.Args[1] == "serve-function" { // for Python's qsim.twin
		plugin.Serve(function.Plugin(os.Args[2]))
		return
	}
	// A second Ctrl-C ends qsim at once. A second SIGTERM does not, since a scheduler's may come twice.
	endings := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	context.AfterFunc(ctx, func() {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // whatever read the output may have gone first
		signal.Reset(syscall.SIGINT)
	})
	a := &app{}
	cmd, err := a.root().ExecuteContextC(ctx)
	a.bars.close()
	if err == nil {
		return
	}
	text := err.Error()
	if ctx.Err() != nil {
		text = strings.ReplaceAll(text, context.Canceled.Error(), "interrupted")
	}
	status := framework.ExitStatus(err)
	if !a.began {
		status, text = 2, fmt.Sprintf("%s\nSee: %s --help", text, cmd.CommandPath())
	}
	a.bars.fail(err, text, status)
	os.Exit(status)
}

// An app holds the flags. Until a command has begun, any error is one of usage.
type app struct {
	framework.Options
	seed   string
	json   bool
	slurm  framework.Slurm
	submit bool
	began  bool
	bars   bars
	shown  *result.Result // the last refresh of a live run
}

func (a *app) root() *cobra.Command {
	root := group("qsim", "Learn what an agent optimises by watching it learn", "qsim run mdp",
		a.fit(), a.run(), a.resume(), a.report(), a.sweep(), a.sweepTask(), a.check(), a.eval(), a.compare(), a.bound(), a.w2(), a.scenario(), a.plugin(),
		a.command("version", "Print qsim's version", "qsim version", func(context.Context, []string) error {
			if a.json {
				return printJSON(map[string]string{"version": framework.Version()})
			}
			fmt.Println("qsim", framework.Version())
			return nil
		}))
	root.Long = root.Short + ".\n\nExit status: 0 done, 1 the run failed, 2 bad usage or input, 3 an [expect] was missed, 130 interrupted."
	root.Version, root.SilenceErrors, root.SilenceUsage = framework.Version(), true, true
	a.programFlags(root)
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = "  source <(qsim completion bash)"
	return root
}

func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: name, Short: short, Example: "  " + example}
	c.AddCommand(commands...)
	if name != "qsim" {
		c.Args, c.RunE = cobra.NoArgs, func(c *cobra.Command, _ []string) error { return c.Help() }
	}
	return c
}

// command makes a command that takes the arguments which its usage line names.
func (a *app) command(use, short, example string, do func(ctx context.Context, args []string) error) *cobra.Command {
	names := strings.Fields(use)[1:]
	c := &cobra.Command{Use: use, Short: short, Example: "  " + strings.ReplaceAll(example, "\n", "\n  ")}
	c.Args = func(_ *cobra.Command, args []string) error {
		if several := strings.HasSuffix(use, "…"); len(args) < len(names) || len(args) > len(names) && !several {
			return fmt.Errorf("got %s, but the usage is: %s", english.CountOf(len(args), "argument"), c.UseLine())
		}
		return nil
	}
	if slices.Contains(names, "SCENARIO") {
		c.ValidArgsFunction = cobra.FixedCompletions(builtinNames(), cobra.ShellCompDirectiveDefault)
	}
	c.RunE = func(c *cobra.Command, args []string) (err error) {
		for _, name := range []string{"jobs", "seeds", "cpus", "max-running", "tasks", "batch-steps"} {
			if n, _ := c.Flags().GetInt(name); c.Flags().Changed(name) && n < 1 {
				return fmt.Errorf("--%s must be at least 1", name)
			}
		}
		if a.Idle < 0 || a.Idle > 0 && c.Flags().Lookup("follow") != nil && !a.Follow {
			return errors.New("--idle takes a length of time above 0, and needs --follow")
		}
		a.began = true
		if a.seed != "" {
			a.Sets = append(a.Sets, "seed="+a.seed)
		}
		a.Report, a.ReportSweep, a.Progress, a.Notice = reports.Run, reports.Sweep, a.bars.progress, a.bars.notice
		a.Builtin, a.ReportComparison, a.Refresh = plugins.Builtin(), reports.Comparison, a.refresh
		if a.Executable, err = os.Executable(); err != nil {
			return err
		}
		return do(c.Context(), args)
	}
	return c
}

// usage marks an error as the user's.
func (a *app) usage(err error) error {
	a.began = false
	return err
}

func printJSON(v any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", " ")
	return encoder.Encode(v)
}
