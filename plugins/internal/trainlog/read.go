package trainlog

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/table"
)

// A reader turns the rows of the log's files into records.
type reader struct {
	*Log
	byName      map[string]*arrival
	inFile      map[[2]string]*arrival // by path and name
	all         []*arrival
	record      Record
	fixedRate   float64 // the declared one, or 0
	openingRate float64 // the one in a line of settings, which belongs to no run, or NaN
	seed        maphash.Seed
	emit        func(Record)
	progress    func(share float64)
	open        map[string]*openFile // by path, if the files may grow
	full        func() bool          // says that enough has been read for now
	finishing   bool                 // the files are taken as finished

	// acrossEpochs counts the pairs of rows between which only the epoch is counted, and withinEpochs the other pairs.
	acrossEpochs, withinEpochs int
}

// An arrival is a run whose rows are being read.
type arrival struct {
	Run
	first, last float64 // steps
	rate, epoch float64 // the latest
	disordered  bool

	// Rows that are not finite wait here, since only the end of the run explains them.
	blank, broken int
	brokenAt      error
	brokenStep    float64
}

// files returns the log's files. Those of a log that grows are left as patterns by the host.
func (o *Options) files(env plugin.Env) []string {
	if !env.Follow {
		return o.File
	}
	paths, _ := table.Files(o.File...)
	return paths
}

// Read reads a log. It fills in the options that were left open.
func Read(o *Options, env plugin.Env) (*Log, error) {
	r := &reader{
		Log: &Log{Options: o, env: env, paths: o.files(env)}, byName: map[string]*arrival{}, inFile: map[[2]string]*arrival{}, open: map[string]*openFile{}, full: func() bool { return false },
	}
	r.seed = maphash.MakeSeed()
	r.fixedRate, _ = o.StepSize.(float64)
	r.Log.reader = r
	return r.Log, r.read()
}

const readingTask = "reading the log"

// read reads all the files into runs. If they may grow, it reads what there is, and they stay open.
func (r *reader) read() error {
	sources, unplaced := findSources(r.paths)
	if unplaced != nil {
		r.Note("%.60q have no step in their names, as the checkpoints have, and are left out", unplaced[:min(5, len(unplaced))])
	}
	waiting := "" // why some file gives no rows
	r.emit = func(one Record) { r.rows.Add(one) }
	defer r.env.Show(readingTask, 1)
	for k, s := range sources {
		r.progress = func(share float64) { r.env.Show(readingTask, 0.99*(float64(k)+share)/float64(len(sources))) }
		err := r.begin(s)
		_, bySettings := errors.AsType[*problem.KeyError](err)
		switch isLast := k > 0 && sources[k-1].series == s.series && (k+1 == len(sources) || sources[k+1].series != s.series); {
		case err == nil:
		case errors.Is(err, table.ErrNoRows) && (len(sources) > 1 || r.env.Follow):
			r.Note("%s has no rows", filepath.Base(s.path))
			waiting = "; " + err.Error()
		case bySettings:
			return err
		case errors.Is(err, table.ErrRewritten):
			return plugin.StartAgain{Reason: err.Error()}
		case s.checkpoint && isLast:
			r.Skip(halfWritten, 1)
		case errors.Is(err, table.ErrUnfinished) && r.env.Follow:
			r.Note("%s is not finished, and is left out until it is", filepath.Base(s.path))
			waiting = "; " + err.Error()
		default:
			return plugin.Invalid("file", "%w", err)
		}
	}
	if r.rows == nil {
		return r.needsMore("none of the log's %d files has a row of numbers%s", len(sources), waiting)
	} else if err := r.checkRivals(); err != nil {
		return err
	}
	for _, a := range r.all {
		r.Skip(endsInNaN, a.blank+a.broken)
	}
	r.PerEpoch = r.PerEpoch || r.acrossEpochs > 10*r.withinEpochs
	return r.arrange()
}

// TooShort is the error for a log that gives too little, with the reason and what became of its rows.
func (l *Log) TooShort(format string, args ...any) error {
	return l.needsMore("%s is too short to use: %s%s", l.name(), fmt.Sprintf(format, args...), l.whyFew())
}

// needsMore is the error for a log that more rows would mend.
func (l *Log) needsMore(format string, args ...any) error {
	if l.env.Follow {
		return plugin.StartAgain{Reason: fmt.Sprintf(format, args...)}
	}
	return plugin.Invalid("file", format, args...)
}

// A scanner is [table.Table.Scan], or the same for a file that grows.
type scanner func(t *table.Table, numbers, labels []int, visit func(*table.Row) error) error

func (r *reader) readFile(s source, scan scanner) error {
	t, err := s.open(r.Options)
	if err != nil {
		return err
	}
	first := r.Dim == 0
	c, err := r.findRoles(t)
	if err != nil {
		return err
	}
	numbers, labels := slices.Concat(c.theta, c.grad, present(append(c.rivals, c.step, c.rate, c.epoch)...)), present(c.run)
	if c.group >= 0 && !slices.Contains(numbers, c.group) {
		labels = append(labels, c.group)
	}
	if first {
		if r.rows, err = NewSpool(recordHead + len(c.theta) + len(c.grad) + r.groups.Count*len(r.groups.Settings)); err != nil {
			return err
		}
		r.record, r.PerEpoch = make(Record, r.rows.width), s.epoch && c.step < 0
		r.use(t, slices.Concat(numbers, labels))
		if s.checkpoint {
			r.Note("each file is taken for a checkpoint, and the * in %s for its step", s.series)
		}
	}
	r.openingRate = math.NaN()
	rows, grouped := 0, reflect.DeepEqual(t.Groups, r.groups)
	err = scan(t, numbers, labels, func(row *table.Row) error {
		if rows++; rows%256 == 1 {
			r.progress(row.Share)
		}
		for k, settings := 0, r.record[recordHead+len(c.theta)+len(c.grad):]; k < len(settings); k++ {
			if settings[k] = math.NaN(); grouped {
				settings[k] = row.Groups[k]
			}
		}
		return r.take(row, s, c)
	})
	for _, note := range t.Notes {
		r.Note("%s", note)
	}
	return err
}

// findRoles gives a file's columns their roles. A file that has hardly begun, such as one that holds
// only a line of settings, may lack some of them, and is then taken to have no rows.
func (r *reader) findRoles(t *table.Table) (roles, error) {
	before, options := *r.Log, *r.Options
	if err := r.takeSettings(t); err != nil {
		return roles{}, err
	}
	c, err := r.assign(t)
	if err == nil || t.Checkpoint || t.Settings != nil {
		return c, err
	}
	if rows := t.CountRows(Fewest); rows <= 1 && len(r.paths) > 1 || rows < Fewest && r.env.Follow {
		*r.Log, *r.Options = before, options
		return c, fmt.Errorf("%w yet: %v", table.ErrNoRows, err)
	}
	return c, err
}

// labelOf returns a cell as text, whether its column is read as labels or as numbers.
func labelOf(row *table.Row, column int) string {
	if column < 0 || row.Empty[column] {
		return ""
	} else if row.Labels[column] == nil {
		return strconv.FormatFloat(row.Values[column], 'g', -1, 64)
	}
	return row.Labels[column][int(row.Values[column])]
}

func present(columns ...int) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return i < 0 })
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
	for _, i := range [...]int{c.run, c.step, c.group} {
		if i >= 0 && row.Values[i]-row.Values[i] != 0 {
			unplaced = i
		}
	}
	switch {
	case row.Torn:
		r.Skip(halfWritten, 1)
		return nil
	case row.Err != nil:
		return row.Err
	case empty == r.Dim && (c.run >= 0 && row.Empty[c.run] || c.group >= 0 && row.Empty[c.group]):
		if c.step >= 0 && row.Empty[c.step] {
			r.openingRate = valueOf(row, c.rate, r.openingRate)
		}
		r.Skip(noParameters, 1)
		return nil
	case isInf(valueOf(row, c.rate, 0)):
		return fmt.Errorf("%s, column %q: the rate is infinite", row.Where(), row.Name(c.rate))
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
	case empty == r.Dim:
		r.Skip(noParameters, 1)
	case notFinite == r.Dim && a.broken == 0 && !slices.ContainsFunc(r.Theta(r.record), isInf):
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
		name = labelOf(row, c.run)
	} else if len(r.paths) == 1 && !r.env.Follow {
		name = "0"
	}
	group := labelOf(row, c.group)
	if c.group >= 0 && c.group != c.run {
		name = group + "/" + name
	}
	if a := r.inFile[[2]string{s.path, name}]; a != nil {
		return a
	}
	a := r.byName[name]
	if a != nil && (s.checkpoint || c.run >= 0 && valueOf(row, c.step, a.first) > a.first) {
		r.inFile[[2]string{s.path, name}] = a
		return a
	}
	next := &arrival{Run: Run{Name: name, Group: group, Number: len(r.all)}, rate: r.openingRate}
	if a != nil {
		next.Name += " of " + filepath.Base(s.path)
	}
	r.byName[name], r.inFile[[2]string{s.path, name}], r.all = next, next, append(r.all, next)
	return next
}

// keep completes the record of a sound row.
func (r *reader) keep(row *table.Row, c roles, a *arrival, step float64) {
	r.Skip(noParameters, a.blank)
	r.Skip(endsInNaN, a.broken) // and was then resumed
	a.blank, a.broken = 0, 0
	rate := a.rate
	if fixed := r.fixedRate; fixed > 0 {
		if math.Abs(rate-fixed) > 0.01*fixed {
			r.UnusedRate = row.Name(c.rate)
		}
		rate = fixed
	}
	r.record[0], r.record[1], r.record[2] = float64(a.Number), step, rate
	for k, i := range c.grad {
		r.record[recordHead+r.Dim+k] = row.Values[i]
		if r.Maximize {
			r.record[recordHead+r.Dim+k] = -row.Values[i]
		}
	}
	for k, i := range c.rivals {
		r.rivals[k].hold(valueOf(row, i, math.NaN()), r.record)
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
