package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
)

// with gives a command groups of flags.
func with(c *cobra.Command, groups ...func(*cobra.Command)) *cobra.Command {
	for _, add := range groups {
		add(c)
	}
	return c
}

// programFlags are those of every command.
func (a *app) programFlags(c *cobra.Command) {
	f := c.PersistentFlags()
	f.BoolVar(&a.json, "json", false, "print the result as JSON, alone on stdout")
	f.BoolVar(&a.bars.json, "json-messages", false, "print progress, notices and any error as lines of JSON, on stderr")
}

func (a *app) followFlags(c *cobra.Command) {
	c.Flags().BoolVar(&a.Follow, "follow", false, "go on reading the log as it grows, and refresh the report, until Ctrl-C")
	a.idleFlag(c)
}

func (a *app) idleFlag(c *cobra.Command) {
	c.Flags().DurationVar(&a.Idle, "idle", 0, "stop following once no rows have come for a `DURATION`, such as 30s")
}

func (a *app) jobsFlag(c *cobra.Command) {
	c.Flags().IntVar(&a.Jobs, "jobs", 0, "use `N` cores (default: all); the results are the same")
}

func (a *app) pluginFlags(c *cobra.Command) {
	f := c.Flags()
	f.StringArrayVar(&a.PluginDirs, "plugin-dir", nil, "look for plugins in `DIR` first (repeatable)")
	f.DurationVar(&a.StartTimeout, "start-timeout", 30*time.Second, "how long a plugin may take to print its handshake")
	f.DurationVar(&a.PluginTimeout, "plugin-timeout", time.Minute, "how long a plugin may work with no sign of progress")
}

func (a *app) scenarioFlags(c *cobra.Command) {
	c.Flags().StringArrayVar(&a.Sets, "set", nil, "override a setting, as `KEY=VALUE` with a dotted key (repeatable)")
	c.Flags().StringVar(&a.seed, "seed", "", "override the seed with `N`")
	a.pluginFlags(c)
}

func (a *app) engineFlags(c *cobra.Command) {
	f := c.Flags()
	f.DurationVar(&a.CheckpointEvery, "checkpoint-every", 30*time.Second, "the time between checkpoints")
	f.IntVar(&a.BatchSteps, "batch-steps", 0, "send at most `N` steps in a call (default: adapt); the samples are the same")
	f.BoolVar(&a.NoSharedMemory, "no-shared-memory", false, "send batches in messages; the samples are the same")
	a.jobsFlag(c)
}

func (a *app) folderFlags(c *cobra.Command) {
	f := c.Flags()
	f.StringVar(&a.Out, "out", "", "write into `DIR`, which must be new or empty (default: a new folder under runs/)")
	f.BoolVar(&a.SamplesOnly, "samples-only", false, "leave the analysis to qsim report")
	f.BoolVar(&a.SaveStream, "save-stream", false, "write the whole stream to stream/log.csv, for the replay learner")
}

var errNeedsSlurm = errors.New("the flags for a cluster need --slurm")

func (a *app) slurmFlags(c *cobra.Command) {
	f := c.Flags()
	f.BoolVar(&a.submit, "slurm", false, "submit a job array with sbatch")
	f.StringVar(&a.slurm.Partition, "partition", "", "Slurm's partition")
	f.StringVar(&a.slurm.Account, "account", "", "Slurm's account")
	f.StringVar(&a.slurm.Time, "time", "", "each task's time limit, as sbatch takes it")
	f.StringVar(&a.slurm.Memory, "mem", "", "each task's memory, as sbatch takes it")
	f.IntVar(&a.slurm.CPUs, "cpus", 0, "give each task `N` CPUs (default 1)")
	f.IntVar(&a.slurm.MaxRunning, "max-running", 0, "run at most `N` tasks at once")
	f.BoolVar(&a.slurm.Wait, "wait", false, "block until the cluster has built the report")
	f.IntVar(&a.slurm.Tasks, "tasks", 0, "share the cells among at most `N` tasks, as to fit under MaxSubmitJobs")
}
