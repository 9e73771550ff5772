package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/slurm"
)

// Slurm says how to submit a sweep. What is empty is left to the cluster.
type Slurm struct {
	Partition, Account, Time, Memory string
	CPUs                             int       // for each task; by default 1
	MaxRunning                       int       // tasks at once
	Tasks                            int       // in the array; by default one for each cell
	Wait                             bool      `json:"-"` // until the report is built
	DryRun                           io.Writer `json:"-"` // if set, it gets the array's script, and nothing else is done
}

// SweepTask is one task of an array: it runs every tasks-th cell of a sweep, from the given one on.
func SweepTask(ctx context.Context, dir string, task, tasks int, options Options) error {
	o := newRunner(options)
	if task < 0 || tasks < 1 {
		return badInput(fmt.Errorf("there is no task %d of %d", task, tasks))
	}
	unlock, err := folder.Folder(dir).Share()
	if err != nil {
		return err
	}
	defer unlock()
	m, o, err := o.reopenSweep(ctx, folder.Folder(dir))
	if err != nil {
		return err
	}
	return o.runCells(ctx, folder.Folder(dir), m, task, tasks)
}

// slurmFile holds the settings with which a sweep was last submitted.
const slurmFile = "slurm/settings.json"

// Resubmit sends a sweep's unfinished cells to Slurm. What is empty in c stays as it was last submitted.
func Resubmit(ctx context.Context, dir string, c Slurm, options Options) (*Outcome, error) {
	o, f := newRunner(options), folder.Folder(dir)
	if !f.Has(sweepFile) {
		return nil, folder.Refuse("%s holds no sweep, and only a sweep can go to Slurm", f)
	}
	var last Slurm
	if err := f.ReadJSON(slurmFile, &last); err != nil && f.Has(slurmFile) {
		return nil, err
	}
	c.Partition, c.Account = cmp.Or(c.Partition, last.Partition), cmp.Or(c.Account, last.Account)
	c.Time, c.Memory = cmp.Or(c.Time, last.Time), cmp.Or(c.Memory, last.Memory)
	c.CPUs, c.MaxRunning, c.Tasks = cmp.Or(c.CPUs, last.CPUs), cmp.Or(c.MaxRunning, last.MaxRunning), cmp.Or(c.Tasks, last.Tasks)
	return o.continueSweep(ctx, f, &c)
}

func (c *Slurm) prepare(ctx context.Context, f folder.Folder, m *sweepManifest, o *runner) (job slurm.Job, scripts [2]string, err error) {
	job = slurm.Job{
		Cells: m.Grid.Cells(), Partition: c.Partition, Account: c.Account, Time: c.Time, Memory: c.Memory, CPUs: c.CPUs, MaxRunning: c.MaxRunning, Tasks: c.Tasks,
		Flags: []string{"--checkpoint-every=" + o.CheckpointEvery.String()},
	}
	if o.StartTimeout+o.PluginTimeout > 0 {
		job.Flags = append(job.Flags, "--start-timeout="+o.StartTimeout.String(), "--plugin-timeout="+o.PluginTimeout.String())
	}
	if job.Dir, err = filepath.Abs(string(f)); err != nil {
		return job, scripts, err
	}
	if scripts[0], scripts[1], err = job.Scripts(ctx); err != nil {
		err = badInput(err)
	}
	return job, scripts, err
}

func (c *Slurm) submit(ctx context.Context, f folder.Folder, m *sweepManifest, o *runner) (*Outcome, error) {
	job, scripts, err := c.prepare(ctx, f, m, o)
	if err != nil {
		return nil, err
	}
	const tasks, report = "slurm/tasks.sh", "slurm/report.sh"
	err = cmp.Or(
		f.Write(slurm.Program, func(w io.Writer) error { return copyFile(w, o.Executable) }), os.Chmod(f.Path(slurm.Program), 0o755),
		f.WriteBytes(tasks, []byte(scripts[0])), f.WriteBytes(report, []byte(scripts[1])), f.WriteJSON(slurmFile, c),
	)
	if err != nil {
		return nil, err
	}
	array, err := job.Submit(ctx, tasks, "task-%a.log")
	if err != nil {
		return nil, fmt.Errorf("%w\nTo run the sweep here instead: qsim resume %s", err, f)
	}
	o.Notice(fmt.Sprintf("submitted %d cells as job %s; their logs go to %s", job.Cells, array, f.Path("slurm")))
	flags := []string{"--dependency=afterany:" + array.ID}
	if array.Cluster != "" {
		flags = append(flags, "--clusters="+array.Cluster)
	}
	if c.Wait {
		flags = append(flags, "--wait")
	}
	switch _, err := job.Submit(ctx, report, "report.log", flags...); {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w; job %s goes on, unless you end it with scancel", interruption{}, array)
	case err != nil:
		return nil, fmt.Errorf("%w\nOnce job %s has ended, build the report with: qsim report %s", err, array, f)
	case !c.Wait:
		return &Outcome{Dir: string(f)}, nil
	}
	reader := *o
	reader.ReportSweep = nil // the second job has written it
	return reader.summarise(f, m)
}
