package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/plugins"
	"github.com/qsim-project/qsim/scenarios"
)

// A shortFlag of qsim fit stands for --set with one key.
type shortFlag struct {
	name, key, help string
	toml            func(value string) string
}

var shortFlags = []shortFlag{
	{"columns", "learner.columns", "the columns that hold θ, as `A,B,…`", tomlList},
	{"gradients", "learner.gradients", "the columns that hold logged gradients, as `A,B,…`", tomlList},
	{"run-column", "learner.run_column", "the `COLUMN` that tells runs apart", tomlText},
	{"step-column", "learner.step_column", "the `COLUMN` that counts updates", tomlText},
	{"by", "learner.group_column", "fit each group of runs by itself, as a `COLUMN` tells them apart", tomlText},
	{"step-size", "learner.step_size", "the learning `RATE`, or the column that holds it", strings.TrimSpace},
	{"updates-per-row", "learner.updates_per_row", "`N` updates lie between rows, as in an epoch", strings.TrimSpace},
	{"optimizer", "learner.optimizer", "the `NAME` of the optimiser to undo, such as sgd or adam", tomlText},
	{"momentum", "learner.momentum", "SGD's momentum `MU`", strings.TrimSpace},
	{"weight-decay", "learner.weight_decay", "the optimiser's own weight `DECAY`", strings.TrimSpace},
	{"clip-norm", "learner.clip_norm", "the `LENGTH` to which gradients were cut", strings.TrimSpace},
	{"minibatch", "learner.minibatch", "`N` examples gave each gradient", strings.TrimSpace},
	{"discount", estimatorKey("discount"), "for episodes: the learner's discount `GAMMA`", strings.TrimSpace},
	{"features", estimatorKey("features"), "for episodes: a `FILE` of numbers for each state and action", tomlText},
	{"model", estimatorKey("model"), "fit only one `FAMILY`: quadratic, polynomial or smooth", tomlText},
	{"cost", estimatorKey("J"), "the cost's `FORMULA`, if it is known but for some numbers", tomlText},
	{"unknown", estimatorKey("unknown"), "first guesses for those numbers, as `NAME=GUESS,…`", tomlTable},
}

// estimatorKey returns the key of an option, in the first built-in estimator that has it.
func estimatorKey(option string) string {
	for _, p := range plugins.Builtin() {
		if p.Kind == "estimator" && slices.ContainsFunc(p.Options, func(o plugin.Option) bool { return o.Name == option }) {
			return "estimator." + p.Name + "." + option
		}
	}
	panic("no built-in estimator has the option " + option)
}

func tomlText(value string) string {
	text, _ := toml.Marshal(value)
	return string(text)
}

// bareDot matches the start of a number such as .5, which TOML lacks.
var bareDot = regexp.MustCompile(`(^|\W)\.(\d)`)

func tomlTable(value string) string { return "{" + bareDot.ReplaceAllString(value, "${1}0.$2") + "}" }

func tomlList(value string) string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		items = append(items, tomlText(strings.TrimSpace(item)))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (a *app) fit() *cobra.Command {
	values := make([]string, len(shortFlags))
	var tables []string
	c := a.command("fit LOG…", "Fit the cost that a training log or a log of episodes was minimising; each LOG is a file, a folder or a glob, and - is standard input",
		"qsim fit log.csv --columns a,b --step-size 0.05\nqsim fit log.csv --cost 'k * dot(x - m, x - m) / 2' --unknown 'k=1, m=[0, 0]'\nqsim fit episodes.csv --discount 0.95",
		func(ctx context.Context, args []string) error {
			var sets []string
			a.Command = append([]string{"fit"}, args...)
			for i, flag := range shortFlags {
				if values[i] != "" {
					sets = append(sets, flag.key+"="+flag.toml(values[i]))
					a.Command = append(a.Command, "--"+flag.name, values[i])
				}
			}
			for _, data := range tables {
				name, path, _ := strings.Cut(data, "=")
				sets = append(sets, "data."+name+"="+tomlText(path))
				a.Command = append(a.Command, "--data", data)
			}
			for _, set := range a.Sets {
				a.Command = append(a.Command, "--set", set)
			}
			a.Sets = append(sets, a.Sets...)
			return a.show(a.fitLog(ctx, args))
		})
	for i, flag := range shortFlags {
		c.Flags().StringVar(&values[i], flag.name, "", flag.help+" ("+flag.key+")")
	}
	c.Flags().StringArrayVar(&tables, "data", nil, "a table for the formula, as `NAME=FILE` (repeatable)")
	return with(c, a.scenarioFlags, a.folderFlags, a.engineFlags, a.followFlags)
}

// fitLog runs the scenario that a log stands for. It has the usual estimator for the log, unless the settings name one.
func (a *app) fitLog(ctx context.Context, logs []string) (*framework.Outcome, error) {
	dir, err := os.MkdirTemp("", "qsim")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder that can be written to", err)
	}
	defer os.RemoveAll(dir)
	var paths []string
	for _, log := range logs {
		if log == "-" {
			log = "/dev/stdin"
		} else if _, err := table.Files(log); err != nil && !a.Follow {
			return nil, a.usage(err)
		}
		path, _ := filepath.Abs(log)
		paths = append(paths, tomlText(path))
	}
	name := logName(logs)
	sets := []string{"title=" + tomlText("The cost behind "+name), "learner.file=[" + strings.Join(paths, ", ") + "]"}
	if !slices.ContainsFunc(a.Sets, func(set string) bool { return strings.HasPrefix(set, "estimator.") }) {
		sets = append(sets, "estimator={}")
	}
	a.Sets = append(sets, a.Sets...)
	scenario := filepath.Join(dir, strings.TrimSuffix(name, filepath.Ext(name))+".toml")
	if err := os.WriteFile(scenario, nil, 0o600); err != nil {
		return nil, err
	}
	out, err := framework.Run(ctx, scenario, a.Options)
	return out, blameFlag(err, scenario)
}

// logName returns what to call a log: the name of its one file or folder, or else that of the folder around it.
func logName(logs []string) string {
	if logs[0] == "-" {
		return "stdin"
	}
	path, _ := filepath.Abs(logs[0])
	if len(logs) > 1 {
		path = filepath.Dir(path)
	}
	for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
		path = filepath.Dir(path)
	}
	return strings.Trim(filepath.Base(path), "/")
}

// blameFlag makes a mistake in the settings point at the flag for its key, since the user wrote no scenario.
func blameFlag(err error, scenario string) error {
	mistake, ok := errors.AsType[*scenarios.Error](err)
	if !ok || mistake.Where != scenario && mistake.Where != "--set" {
		return err
	}
	mistake.Where = "--set"
	if mistake.Key == "learner.file" {
		mistake.Where = "the log"
	}
	for _, flag := range shortFlags {
		if mistake.Key == flag.key {
			mistake.Where = "--" + flag.name
		}
	}
	return err
}
