// Package run carries out qsim's commands, which the package framework offers to other programs.
// It opens a scenario, checks it, has the engine run it into a folder, and has that folder analysed.
package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/scenarios"
)

// Options are the settings of a command. Apart from Sets, none changes a sample.
type Options struct {
	// Executable is the qsim program, which serves the built-in plugins. It is required.
	Executable string
	// Builtin, if set, is the plugins that Executable serves. Otherwise it is started to ask.
	Builtin    []plugin.Plugin
	PluginDirs []string
	// How long a plugin may take over its handshake, and stay silent at work: by default 30 s and 60 s.
	StartTimeout, PluginTimeout time.Duration

	Sets            []string // each KEY=VALUE
	Out             string   // by default a new folder under runs/
	Jobs            int      // by default all the cores that the process may use
	SamplesOnly     bool
	SaveStream      bool
	CheckpointEvery time.Duration // by default 30 s
	BatchSteps      int           // by default it adapts
	NoSharedMemory  bool
	// Follow goes on reading the learner's files as they grow. The run ends with its context, or once Idle
	// has passed without new rows, if that is set. Until then, each new report's result goes to Refresh.
	Follow  bool
	Idle    time.Duration
	Refresh func(dir string, r *result.Result)

	// Command is the arguments of qsim that the report gives. By default they are "run", the scenario and the Sets.
	Command []string

	// The first three return the files of a report, by name. Any of these five may be nil.
	Report           func(*result.Result) (map[string][]byte, error)
	ReportSweep      func(*result.Sweep) (map[string][]byte, error)
	ReportComparison func(*result.Comparison) (map[string][]byte, error)
	Progress         func(part string, done, total int)
	Notice           func(text string)
	// Checked, if it is set, is told the outcome of each check of a plugin.
	Checked func(plugin, check, status, detail string)
}

// A runner carries out one command.
type runner struct {
	Options // with their defaults filled in
	host    *host.Host
	live    bool // the results that it writes will be refreshed
}

// An Outcome is a folder, with the result of the run or the sweep in it.
// It may come with an error, if part of the work failed.
type Outcome struct {
	Dir    string
	Result *result.Result
	Sweep  *result.Sweep
}

func newRunner(o Options) *runner {
	if o.Jobs < 1 {
		o.Jobs = runtime.GOMAXPROCS(0)
		if given, _ := strconv.Atoi(os.Getenv("SLURM_CPUS_PER_TASK")); given > 0 {
			o.Jobs = min(o.Jobs, given)
		}
	}
	o.CheckpointEvery = cmp.Or(o.CheckpointEvery, 30*time.Second)
	if o.Progress == nil {
		o.Progress = func(string, int, int) {}
	}
	if o.Refresh == nil {
		o.Refresh = func(string, *result.Result) {}
	}
	if o.Notice == nil {
		o.Notice = func(string) {}
	}
	h := &host.Host{Self: o.Executable, Served: o.Builtin, Dirs: o.PluginDirs, StartTimeout: o.StartTimeout, Timeout: o.PluginTimeout}
	return &runner{Options: o, host: h}
}

func (o *runner) notices(texts []string) {
	for _, text := range texts {
		o.Notice(text)
	}
}

// continuing returns a runner for a folder, with the options that the folder was started with.
func (o *runner) continuing(m *manifest) *runner {
	next := *o
	next.SamplesOnly, next.SaveStream = m.SamplesOnly, m.SaveStream
	next.Follow, next.Idle = m.Follow, cmp.Or(o.Idle, m.Idle)
	if slices.ContainsFunc(m.PluginDirs, func(dir string) bool { return !slices.Contains(o.PluginDirs, dir) }) {
		next.PluginDirs = slices.Concat(o.PluginDirs, m.PluginDirs)
		return newRunner(next.Options)
	}
	return &next
}

// A statusError is an error with an exit status other than 1.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func badInput(err error) error { return statusError{err, 2} }

// ExitStatus returns 0 for no error, 2 for bad input, 3 for a missed [expect], 130 for an
// interruption, and 1 for any other failure.
func ExitStatus(err error) int {
	_, mistake := errors.AsType[*scenarios.Error](err)
	_, refused := errors.AsType[folder.Refusal](err)
	switch own, ok := errors.AsType[statusError](err); {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return 130
	case ok:
		return own.status
	case mistake || refused:
		return 2
	}
	return 1
}
