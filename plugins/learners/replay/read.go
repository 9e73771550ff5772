package replay

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"path/filepath"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/table"
)

// A reader turns the rows of the log's files into records.
type reader struct {
	*log
	byName    map[string]*arrival
	inFile    map[[2]string]*arrival // by path and name
	all       []*arrival
	record    record
	seed      maphash.Seed
	emit      func(record)
	progress  func(share float64)
	open      map[string]*openFile // by path, if the files may grow
	full      func() bool          // says that enough has been read for now
	finishing bool                 // the files are taken as finished

	// acrossEpochs counts the pairs of rows between which only the epoch is counted, and withinEpochs the other pairs.
	acrossEpochs, withinEpochs int
}

// An arrival is a run whose rows are being read.
type arrival struct {
	run
	first, last float64 // steps
	rate, epoch float64 // the latest
	disordered  bool

	// Rows that are not finite wait here, since only the end of the run explains them.
	blank, broken int
	brokenAt      error
	brokenStep    float64
}

func newReader(o *options, env plugin.Env) *reader {
	r := &reader{
		log: &log{options: o, env: env}, byName: map[string]*arrival{}, inFile: map[[2]string]*arrival{}, open: map[string]*openFile{}, full: func() bool { return false },
	}
	r.seed = maphash.MakeSeed()
	r.traits.StepSize, _ = o.StepSize.(float64)
	return r
}

const readingTask = "reading the log"

// read reads all the files into runs. If they may grow, it reads what there is, and they stay open.
func (r *reader) read() error {
	sources := findSources(r.File)
	r.emit = func(one record) { r.rows.add(one) }
	defer r.env.Show(readingTask, 1)
	for k, s := range sources {
		r.progress = func(share float64) { r.env.Show(readingTask, 0.99*(float64(k)+share)/float64(len(sources))) }
		err := r.begin(s)
		_, bySettings := errors.AsType[*problem.KeyError](err)
		switch isLast := k > 0 && sources[k-1].run == s.run && (k+1 == len(sources) || sources[k+1].run != s.run); {
		case err == nil:
		case bySettings:
			return err
		case errors.Is(err, table.ErrRewritten):
			return plugin.StartAgain{Reason: err.Error()}
		case errors.Is(err, table.ErrNoRows) && (len(sources) > 1 || r.env.Follow):
			r.note("%s has no rows", filepath.Base(s.path))
		case s.checkpoint && isLast:
			r.skip(halfWritten, 1)
		default:
			return plugin.Invalid("file", "%w", err)
		}
	}
	if r.rows == nil {
		return r.tooShort("none of the log's %d files has a row of numbers", len(sources))
	}
	for _, a := range r.all {
		r.skip(endsInNaN, a.blank+a.broken)
	}
	r.perEpoch = r.perEpoch || r.acrossEpochs > 10*r.withinEpochs
	return r.arrange()
}

// tooShort is the error for a log that more rows would mend.
func (l *log) tooShort(format string, args ...any) error {
	if l.env.Follow {
		return plugin.StartAgain{Reason: fmt.Sprintf(format, args...)}
	}
	return plugin.Invalid("file", format, args...)
}

// A scanner is [table.Table.Scan], or the same for a file that grows.
type scanner func(t *table.Table, numbers, labels []int, visit func(*table.Row) error) error

func (r *reader) readFile(s source, scan scanner) error {
	t, err := s.open()
	if err != nil {
		return err
	}
	if err := r.takeSettings(t); err != nil {
		return err
	}
	first := r.dim == 0
	c, err := r.assign(t, s.checkpoint)
	if err != nil {
		return err
	}
	numbers := slices.Concat(c.theta, c.grad, present(c.step, c.rate, c.epoch))
	if first {
		if r.rows, err = newSpool(recordHead + len(c.theta) + len(c.grad)); err != nil {
			return err
		}
		r.record, r.perEpoch = make(record, r.rows.width), s.epoch && c.step < 0
		t.Use(append(numbers, present(c.run)...)...)
		if s.checkpoint {
			r.note("each file is taken for a checkpoint, and the last number in its name for its step")
		}
	}
	rows := 0
	err = scan(t, numbers, present(c.run), func(row *table.Row) error {
		if rows++; rows%256 == 1 {
			r.progress(row.Share)
		}
		return r.take(row, s, c)
	})
	for _, note := range t.Notes {
		r.note("%s", note)
	}
	return err
}

func present(columns ...int) []int {
	return slices.DeleteFunc(columns, func(i int) bool { return i < 0 })
}

// valueOf returns a row's number in a column, or another if it has none there.
func valueOf(row *table.Row, column int, otherwise float64) float64 {
	if column < 0 || row.Values[column] != row.Values[column] {
		return otherwise
	}
	return row.Values[column]
}

// take makes a record of a row, or counts why there is none.
func (r *reader) take(row *table.Row, s source, c roles) error {
	empty, notFinite, culprit := 0, 0, -1
	for k, i := range c.theta {
		r.record[recordHead+k] = row.Values[i]
		if row.Empty[i] {
			empty, culprit = empty+1, i
		} else if v := row.Values[i]; v-v != 0 {
			notFinite, culprit = notFinite+1, i
		}
	}
	unplaced := -1 // the column of the run or the step, if it lacks a value
	for _, i := range [...]int{c.run, c.step} {
		if i >= 0 && row.Values[i]-row.Values[i] != 0 {
			unplaced = i
		}
	}
	switch {
	case row.Torn:
		r.skip(halfWritten, 1)
		return nil
	case row.Err != nil:
		return row.Err
	case empty == r.dim && c.run >= 0 && row.Empty[c.run]:
		r.skip(noParameters, 1)
		return nil
	case unplaced >= 0 && empty+notFinite == 0:
		return fmt.Errorf("%s, column %q: the row has parameters, and this cell is empty", row.Where(), row.Name(unplaced))
	}
	a := r.arrivalOf(row, s, c)
	a.rate = valueOf(row, c.rate, a.rate) // some loggers give the rate a row of its own
	step := valueOf(row, c.step, float64(a.count))
	if s.checkpoint && c.step < 0 {
		step = s.step
	}
	switch {
	case empty == r.dim:
		r.skip(noParameters, 1)
	case notFinite == r.dim && a.broken == 0 && !slices.ContainsFunc(r.theta(r.record), isInf):
		a.blank++
	case empty+notFinite > 0:
		if a.broken == 0 {
			a.brokenAt, a.brokenStep = fmt.Errorf("%s, column %q: the cell holds no finite number, yet the run goes on", row.Where(), row.Name(culprit)), step
		}
		a.broken++
	case a.broken > 0 && (step > a.brokenStep || c.step < 0):
		return a.brokenAt
	default:
		r.keep(row, c, a, step)
	}
	return nil
}

func isInf(v float64) bool { return math.IsInf(v, 0) }

// arrivalOf returns a row's run. A name that an earlier file used is a new run, if its steps begin again.
func (r *reader) arrivalOf(row *table.Row, s source, c roles) *arrival {
	name := s.run
	if c.run >= 0 && !row.Empty[c.run] {
		name = row.Labels[c.run][int(row.Values[c.run])]
	} else if len(r.File) == 1 && !r.env.Follow {
		name = "0"
	}
	if a := r.inFile[[2]string{s.path, name}]; a != nil {
		return a
	}
	a := r.byName[name]
	if a != nil && (s.checkpoint || c.run >= 0 && valueOf(row, c.step, a.first) > a.first) {
		r.inFile[[2]string{s.path, name}] = a
		return a
	}
	next := &arrival{run: run{name: name, number: len(r.all)}, rate: math.NaN()}
	if a != nil {
		next.name += " of " + filepath.Base(s.path)
	}
	r.byName[name], r.inFile[[2]string{s.path, name}], r.all = next, next, append(r.all, next)
	return next
}

// keep completes the record of a sound row.
func (r *reader) keep(row *table.Row, c roles, a *arrival, step float64) {
	r.skip(noParameters, a.blank)
	r.skip(endsInNaN, a.broken) // and was then resumed
	a.blank, a.broken = 0, 0
	rate := a.rate
	if fixed := r.traits.StepSize; fixed > 0 {
		if math.Abs(rate-fixed) > 0.01*fixed {
			r.unusedRate = row.Name(c.rate)
		}
		rate = fixed
	}
	r.record[0], r.record[1], r.record[2] = float64(a.number), step, rate
	for k, i := range c.grad {
		r.record[recordHead+r.dim+k] = row.Values[i]
		if r.Maximize {
			r.record[recordHead+r.dim+k] = -row.Values[i]
		}
	}
	if a.count < openingRows {
		a.addToOpening(r.seed, r.record)
	}
	epoch := valueOf(row, c.epoch, 0)
	switch {
	case a.count == 0:
		a.from, a.first = r.rows.count, step
	case epoch != a.epoch && (c.step == c.epoch || math.Abs(step-a.last) == math.Abs(epoch-a.epoch) || c.step < 0):
		r.acrossEpochs++
	default:
		r.withinEpochs++
	}
	a.disordered = a.disordered || a.count > 0 && step <= a.last
	a.count, a.last, a.epoch = a.count+1, step, epoch
	r.emit(r.record)
}
