// Package trainlog turns the files of a log into runs. It does no statistics.
//
// Each column gets a role (columns.go), each row becomes a record of some run (read.go), and each run is put
// in the order of its steps (order.go). The records wait in a temporary file, so that memory does not grow with the log.
package trainlog

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
)

// Options say where a log is, and what its columns mean.
type Options struct {
	File        []string `qsim:"file" type:"files" required:"true" help:"The log: a file, a folder, a glob or a list. Each file is a run, unless it has a run column or is a checkpoint."`
	Columns     []string `qsim:"columns" help:"The columns that hold θ, where * matches anything. Needed unless they are one family, such as w0, w1."`
	Gradients   []string `qsim:"gradients" help:"The columns that hold logged gradients, used in place of the steps. By default grad_NAME for each coordinate NAME, if there."`
	RunColumn   string   `qsim:"run_column" help:"The column that tells runs apart. By default run, or a usual name such as seed."`
	StepColumn  string   `qsim:"step_column" help:"The column that counts updates. By default step, or a usual name such as global_step."`
	GroupColumn string   `qsim:"group_column" help:"A column that sorts the runs into groups, such as clients. A run's name counts only within its group."`
	UsualNames  bool     `qsim:"usual_names" default:"true" help:"Where there is no column run or step, look for their usual other names."`
	UseSteps    bool     `qsim:"use_steps" help:"Read the gradients off the steps, even if some are logged."`

	StepSize any  `qsim:"step_size" range:"(0, inf)" help:"The learning rate, or the column that holds it. By default the column lr or learning_rate."`
	Maximize bool `qsim:"maximize" help:"The logged gradients are those of a reward, which the learner climbs. J is then minus that reward."`
}

// Fewest is the least number of gradients or actions that a log must give.
const Fewest = 12

// A Record is one row of the log: its run, step and learning rate, then θ, then g if that was logged, and then any groups' settings.
type Record []float64

const recordHead = 3

func (r Record) Run() int      { return int(r[0]) }
func (r Record) Step() float64 { return r[1] }
func (r Record) Rate() float64 { return r[2] } // NaN if it is not known

// A Log is the runs that some files hold.
type Log struct {
	*Options
	Dim    int
	Runs   []*Run
	Logged bool // the records hold gradients
	Rated  bool // the learning rate is known

	UnusedRate string // a column that gives other rates than the declared one
	PerEpoch   bool   // Each row is an epoch

	// Groups lists the coordinates in each of the optimiser's groups, if the records hold their settings. See [Log.Setting].
	Groups [][]int

	Used    []string // the columns that were read
	Notes   []string
	Skipped []result.Skipped

	env      plugin.Env
	paths    []string // the files that there were at first
	rows     *Spool
	reader   *reader
	headings []string
	Recorded map[string]any // the optimiser's settings, if the files hold them
	groups   table.Groups
	rivals   []*rival
}

// Rows returns how many records there are.
func (l *Log) Rows() int { return l.rows.count }

// Close frees the records. The files can still be followed.
func (l *Log) Close() { l.rows.close() }

// A Run is one training, from one start.
type Run struct {
	Name        string
	Group       string  // its value in the group column, if there is one
	Number      int     // in the order of the files
	Copy        bool    // it repeats another, and is left out
	from, count int     // its records in the spool
	order       []int32 // those to use, counted from the first, unless that is all as they stand
	opening     uint64  // a hash of its first rows
}

func (r *Run) Len() int {
	if r.order != nil {
		return len(r.order)
	}
	return r.count
}

func (l *Log) Theta(r Record) vec.Row    { return vec.Row(r[recordHead:][:l.Dim]) }
func (l *Log) Gradient(r Record) vec.Row { return vec.Row(r[recordHead+l.Dim:][:l.Dim]) }

// records returns a run's records lo, …, hi−1, in the order of their steps.
func (l *Log) Records(r *Run, lo, hi int) (all []Record, _ error) {
	for lo < hi {
		first, n := lo, hi-lo
		if r.order != nil {
			for first, n = int(r.order[lo]), 1; lo+n < hi && int(r.order[lo+n]) == first+n; {
				n++
			}
		}
		numbers, err := l.rows.Read(nil, r.from+first, n)
		if err != nil {
			return nil, err
		}
		all, lo = slices.AppendSeq(all, slices.Chunk(Record(numbers), l.rows.width)), lo+n
	}
	return all, nil
}

// Each visits a run's records in order, and holds only a few at a time.
func (l *Log) Each(r *Run, visit func(Record)) error {
	for lo, most := 0, 1+bufferNumbers/l.rows.width; lo < r.Len(); lo += most {
		some, err := l.Records(r, lo, min(r.Len(), lo+most))
		if err != nil {
			return err
		}
		for _, one := range some {
			visit(one)
		}
		l.env.Progress()
	}
	return nil
}

// The reasons for which rows are left out.
const (
	noParameters = "they hold no parameters, like the rows of a validation"
	repeated     = "their steps were logged again, as after a resume"
	endsInNaN    = "their run ends in NaN or infinity"
	copiedRun    = "their run repeats another"
	halfWritten  = "they were only half written"
)

// Skip counts rows that are left out.
func (l *Log) Skip(reason string, rows int) {
	if i := slices.IndexFunc(l.Skipped, func(s result.Skipped) bool { return s.Reason == reason }); i >= 0 {
		l.Skipped[i].Rows += rows
	} else if rows > 0 {
		l.Skipped = append(l.Skipped, result.Skipped{Rows: rows, Reason: reason})
	}
}

// Note tells the user something that needs no action, once.
func (l *Log) Note(format string, args ...any) {
	const most = 20
	if text := fmt.Sprintf(format, args...); !slices.Contains(l.Notes, text) && len(l.Notes) < most {
		l.Notes = append(l.Notes, text)
	}
}

// use notes the columns that are read, and those that are not.
func (l *Log) use(t *table.Table, columns []int) {
	l.Used = append(l.Used, t.Use(columns...)...)
	l.Used = slices.Compact(slices.Sorted(slices.Values(l.Used)))
}

func (l *Log) name() string {
	if len(l.paths) > 1 {
		return fmt.Sprintf("the log of %d files", len(l.paths))
	}
	return filepath.Base(l.paths[0])
}

// whyFew lists what became of the rows.
func (l *Log) whyFew() (text string) {
	for _, s := range l.Skipped {
		text += fmt.Sprintf("; %d rows were left out, since %s", s.Rows, s.Reason)
		if s.Reason == endsInNaN {
			text += " (if the training diverged, lower its learning rate)"
		}
	}
	if l.rows != nil && l.rows.count == len(l.Runs) {
		text += "; each run has only one row, so log every step of a training as one run"
	}
	return text
}
