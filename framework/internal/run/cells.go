package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/run/sweep"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/scenarios"
)

// runCells runs every stride-th cell from the first that is not done yet, sharing the cores among them.
func (o *runner) runCells(ctx context.Context, f folder.Folder, m *sweepManifest, first, stride int) error {
	total := (m.Grid.Cells() - first + stride - 1) / stride
	var done atomic.Int64
	cells, ctx := errgroup.WithContext(ctx)
	cells.SetLimit(o.Jobs)
	each := *o
	each.Jobs, each.Progress = max(1, o.Jobs/max(1, total)), func(string, int, int) {}
	for cell := first; cell < m.Grid.Cells() && ctx.Err() == nil; cell += stride {
		cells.Go(func() error {
			err := each.runCell(ctx, f, m, cell)
			o.Progress("cells", int(done.Add(1)), total)
			return err
		})
	}
	interrupted := ctx.Err()
	return cmp.Or(cells.Wait(), interrupted)
}

// runCell records a cell's own failure, and returns only what should stop the whole sweep.
func (o runner) runCell(ctx context.Context, f folder.Folder, m *sweepManifest, cell int) error {
	o.Out = f.Path(m.Grid.Folder(cell))
	own, rec, notice := folder.Folder(o.Out), record.Record{}, o.Notice
	if own.Has(resultFile) && own.ReadJSON(record.File, &rec) == nil && !rec.Broken {
		return nil
	}
	o.Notice = func(text string) { notice(o.Out + ": " + text) }
	os.Remove(own.Path(causeFile))
	var err error
	if own.Has(manifestFile) {
		_, err = o.resume(ctx, own)
	} else {
		how := scenarios.Options{
			Name:    m.Name,
			Sets:    slices.Concat(m.Sets, m.Grid.Sets(cell)),
			Dir:     cmp.Or(m.Dir, f.Path("inputs")),
			WorkDir: m.WorkDir,
		}
		if len(m.Command) > 1 {
			o.Command = commandFor("run", m.Command[1], how.Sets)
		}
		var s *scenarios.Scenario
		if s, err = o.load(ctx, f.Path(scenarioFile), how); err == nil {
			_, err = o.run(ctx, s, "")
		}
	}
	switch _, refused := errors.AsType[folder.Refusal](err); {
	case err == nil || own.Has(resultFile):
		return nil
	case refused || ctx.Err() != nil:
		return err
	}
	return own.WriteBytes(causeFile, []byte(err.Error()))
}

// analyseSweep analyses the cells that were run for their samples only, and sums up.
func (o *runner) analyseSweep(ctx context.Context, f folder.Folder) (*Outcome, error) {
	m := &sweepManifest{}
	if err := readManifest(f, sweepFile, m, &m.manifest); err != nil {
		return nil, err
	}
	unlock, err := f.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	for cell := range m.Grid.Cells() {
		if own := folder.Folder(f.Path(m.Grid.Folder(cell))); m.SamplesOnly && own.Has(record.File) {
			if out, err := o.analyseFolder(ctx, own); out == nil {
				return nil, err
			}
		}
	}
	return o.summarise(f, m)
}

func (o *runner) summarise(f folder.Folder, m *sweepManifest) (*Outcome, error) {
	summary, missed := sweep.NewSummary(m.Grid, m.Title, m.Samplers, m.Estimators), 0
	for cell := range m.Grid.Cells() {
		own, r := folder.Folder(f.Path(m.Grid.Folder(cell))), &result.Result{}
		if err := own.ReadJSON(resultFile, r); err == nil {
			summary.Add(cell, r, own.Has("report.html"))
			missed += min(1, len(r.Missed))
		} else if cause, _ := os.ReadFile(own.Path(causeFile)); errors.Is(err, os.ErrNotExist) {
			summary.AddMissing(cell, string(cause))
		} else {
			summary.AddMissing(cell, err.Error())
		}
	}
	out := &Outcome{Dir: string(f), Sweep: summary.Finish()}
	out.Sweep.Format, out.Sweep.Version, out.Sweep.Provenance = record.ResultFormat, Version(), m.provenance()
	if err := publish(f, o.ReportSweep, out.Sweep); err != nil {
		return nil, err
	}
	if out.Sweep.Failed > 0 {
		return out, fmt.Errorf(
			"%d of %d cells failed or are unfinished; %s gives the causes",
			out.Sweep.Failed,
			out.Sweep.Cells,
			f.Path("summary.csv"),
		)
	} else if missed > 0 {
		return out, statusError{fmt.Errorf("[expect] was missed in %d of %d cells", missed, out.Sweep.Cells), 3}
	}
	return out, nil
}
