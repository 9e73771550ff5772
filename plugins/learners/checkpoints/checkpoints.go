// Package checkpoints is the learner that plays a log's weights as they stand. It supposes no optimiser, and gives no gradients.
package checkpoints

import (
	"context"
	"errors"
	"io"
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/saved"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

type options struct {
	File       []string `qsim:"file" type:"files" required:"true" help:"The log: a file, a folder, a glob or a list."`
	Columns    []string `qsim:"columns" help:"The columns that hold θ, where * matches anything. Needed unless they are one family, such as w0, w1."`
	RunColumn  string   `qsim:"run_column" help:"The column that tells runs apart. By default run, or a usual name such as seed."`
	StepColumn string   `qsim:"step_column" help:"The column that counts the twin's steps. By default step, or a usual name such as global_step."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewLearner("checkpoints", newLearner)
	p.Help, p.Needs, p.Schema = "Plays the weights of a log as they stand, for a twin to imitate.", "", plugin.Checkpoints
	return p
}

type learner struct {
	saved.Parts
	log *trainlog.Log
}

func newLearner(o *options, env plugin.Env, _ *problem.Problem) (plugin.Learner, error) {
	if env.Follow {
		return nil, plugin.Invalid("file", "a twin cannot follow a log that grows; leave out --follow")
	}
	log, err := trainlog.Read(&trainlog.Options{
		File: o.File, Columns: o.Columns, RunColumn: o.RunColumn, StepColumn: o.StepColumn, UsualNames: true,
		UseSteps: true, StepSize: 1.0, // no rate is used, so the log need give none
	}, env)
	if err == nil && log.Rows() <= len(log.Runs) {
		err = log.TooShort("no run has two checkpoints")
	}
	return &learner{log: log}, err
}

func (l *learner) Info() plugin.Info {
	return plugin.Info{Schema: plugin.Checkpoints, Agents: 1, Dim: l.log.Dim, Coordinates: l.log.Columns}
}

func (l *learner) Traits() plugin.Traits {
	return plugin.Traits{Notes: l.log.Notes, Skipped: l.log.Skipped}
}

func (l *learner) Fill(context.Context, plugin.Batch) error { return errors.ErrUnsupported }

func (l *learner) ReadRows(_ context.Context, from, limit int) (rows plugin.Rows, _ error) {
	var records []trainlog.Record
	for _, run := range l.log.Runs {
		some, err := l.log.Records(run, max(0, from), min(run.Len(), from+limit))
		if err != nil {
			return rows, err
		}
		records = append(records, some...)
		from -= run.Len()
	}
	rows.Theta = vec.NewBlock(l.log.Dim, len(records))
	for j, r := range records {
		if r.Step() != math.Round(r.Step()) {
			return rows, plugin.Invalid("step_column", "holds %v, and a twin takes only whole steps", r.Step())
		}
		rows.Theta.SetPoint(j, l.log.Theta(r))
		rows.Run = append(rows.Run, r.Run())
		rows.Step = append(rows.Step, int(r.Step()))
	}
	if len(records) < limit {
		return rows, io.EOF
	}
	return rows, nil
}
