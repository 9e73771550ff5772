package replay

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// A record is one row of the log: its run, step and learning rate, then θ, and then g if that was logged.
type record []float64

const recordHead = 3

func (r record) run() int      { return int(r[0]) }
func (r record) step() float64 { return r[1] }
func (r record) rate() float64 { return r[2] } // NaN if it is not known

// A log is what is known of the files.
type log struct {
	*options
	env    plugin.Env
	dim    int
	logged bool // the records hold gradients
	rows   *spool
	runs   []*run

	rated      bool   // the learning rate is known
	unusedRate string // a column that gives other rates than the declared one
	perEpoch   bool   // each row is an epoch
	headings   []string
	recorded   map[string]any // the optimiser's settings, if the files hold them

	// The checks decide these.
	spacing  float64 // the usual difference between the steps of two rows
	late     bool    // a logged gradient belongs to the row before its own
	clipping clipping
	traits   plugin.Traits
}

// A run is one training, from one start.
type run struct {
	name        string
	number      int     // in the order of the files
	from, count int     // its records in the spool
	order       []int32 // those to use, counted from the first, unless that is all as they stand
	opening     uint64  // a hash of its first rows
}

func (r *run) len() int {
	if r.order != nil {
		return len(r.order)
	}
	return r.count
}

func (l *log) theta(r record) vec.Row    { return vec.Row(r[recordHead:][:l.dim]) }
func (l *log) gradient(r record) vec.Row { return vec.Row(r[recordHead+l.dim:][:l.dim]) }

// records returns a run's records lo, …, hi−1, in the order of their steps.
func (l *log) records(r *run, lo, hi int) (all []record, _ error) {
	for lo < hi {
		first, n := lo, hi-lo
		if r.order != nil {
			for first, n = int(r.order[lo]), 1; lo+n < hi && int(r.order[lo+n]) == first+n; {
				n++
			}
		}
		numbers, err := l.rows.read(nil, r.from+first, n)
		if err != nil {
			return nil, err
		}
		all, lo = slices.AppendSeq(all, slices.Chunk(record(numbers), l.rows.width)), lo+n
	}
	return all, nil
}

// each visits a run's records in order, and holds only a few at a time.
func (l *log) each(r *run, visit func(record)) error {
	for lo, most := 0, 1+bufferNumbers/l.rows.width; lo < r.len(); lo += most {
		some, err := l.records(r, lo, min(r.len(), lo+most))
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

// updates returns how many updates lie between two rows.
func (l *log) updates(from, to record) float64 {
	gap := to.step() - from.step()
	if l.UpdatesPerRow > 0 {
		return math.Round(gap / l.spacing * float64(l.UpdatesPerRow))
	}
	return gap
}

// The reasons for which rows are left out.
const (
	noParameters = "they hold no parameters, like the rows of a validation"
	noGradient   = "they hold no gradient"
	noRate       = "their learning rate is 0 or missing, so no gradient can be read off their step"
	repeated     = "their steps were logged again, as after a resume"
	endsInNaN    = "their run ends in NaN or infinity"
	copiedRun    = "their run repeats another"
	halfWritten  = "they were only half written"
	notEveryStep = "they follow a gap, and Adam can be undone only from one step to the next"
	clippedHere  = "they lie where gradients were being clipped"
)

// skip counts rows that are left out.
func (l *log) skip(reason string, rows int) {
	if i := slices.IndexFunc(l.traits.Skipped, func(s result.Skipped) bool { return s.Reason == reason }); i >= 0 {
		l.traits.Skipped[i].Rows += rows
	} else if rows > 0 {
		l.traits.Skipped = append(l.traits.Skipped, result.Skipped{Rows: rows, Reason: reason})
	}
}

// note tells the user something that needs no action, once.
func (l *log) note(format string, args ...any) {
	const most = 20
	if text := fmt.Sprintf(format, args...); !slices.Contains(l.traits.Notes, text) && len(l.traits.Notes) < most {
		l.traits.Notes = append(l.traits.Notes, text)
	}
}

// infer records what the log shows of its optimiser.
func (l *log) infer(key string, value float64) {
	if l.traits.Inferred == nil {
		l.traits.Inferred = map[string]float64{}
	}
	l.traits.Inferred[key], _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
}

func (l *log) name() string {
	if len(l.File) > 1 {
		return fmt.Sprintf("the log of %d files", len(l.File))
	}
	return l.File[0]
}

// whyFew lists what became of the rows.
func (l *log) whyFew() (text string) {
	for _, s := range l.traits.Skipped {
		text += fmt.Sprintf("; %d rows were left out, since %s", s.Rows, s.Reason)
		if s.Reason == endsInNaN {
			text += " (if the training diverged, lower its learning rate)"
		}
	}
	if l.rows.count == len(l.runs) {
		text += "; each run has only one row, so log every step of a training as one run"
	}
	if l.traits.Reading.ScaleUnknown {
		text += fmt.Sprintf("; Adam's steps can be undone only if every one is logged, and only after the first %d of a run", adamWarmUp)
	}
	return text
}
