package trainlog

import (
	"errors"
	"iter"
	"maps"
	"path/filepath"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
)

// An openFile is one that is being followed. Its reading is a coroutine, which pauses wherever the file ends.
type openFile struct {
	resume func() (struct{}, bool)
	err    error // that it ended with
}

// begin reads what a file holds now.
func (r *reader) begin(s source) error {
	if !r.env.Follow {
		return r.readFile(s, (*table.Table).Scan)
	}
	f := &openFile{}
	f.resume, _ = iter.Pull(func(pause func(struct{}) bool) {
		f.err = r.readFile(s, func(t *table.Table, numbers, labels []int, visit func(*table.Row) error) error {
			return t.Follow(numbers, labels, func(row *table.Row) error {
				if r.full() {
					pause(struct{}{})
				}
				return visit(row)
			}, func() bool { return !r.finishing && pause(struct{}{}) })
		})
	})
	if f.resume(); f.err == nil {
		r.open[s.path] = f
	}
	return f.err
}

// Watch hands each further record to emit, as Poll finds it. Reading pauses whenever full says so.
func (l *Log) Watch(emit func(Record), full func() bool) {
	r := l.reader
	r.emit, r.full, r.progress = emit, full, func(float64) { l.env.Progress() }
}

// Finish takes the files as finished.
func (l *Log) Finish() { l.reader.finishing = true }

// Finished reports whether Finish has been called.
func (l *Log) Finished() bool { return l.reader.finishing }

// RunOf returns the run of a number, with as many rows as have been read.
func (l *Log) RunOf(number int) *Run { return &l.reader.all[number].Run }

// Poll reads on in the open files, and opens any new ones. One that cannot be read yet may be half written, so it is tried again later.
func (l *Log) Poll() error {
	r := l.reader
	paths, _ := table.Files(r.File...)
	for _, path := range slices.Sorted(maps.Keys(r.open)) {
		f := r.open[path]
		if !r.full() {
			f.resume()
		}
		if errors.Is(f.err, table.ErrRewritten) {
			return plugin.StartAgain{Reason: f.err.Error()}
		} else if errors.Is(f.err, table.ErrNoRows) { // it was too short to tell its layout
			delete(r.open, path)
		} else if f.err != nil {
			return plugin.Invalid("file", "%w", f.err)
		}
	}
	if len(paths) == len(r.open) {
		return nil
	}
	sources, _ := findSources(paths)
	for _, s := range sources {
		if r.open[s.path] != nil || r.full() {
			continue
		}
		emitted := r.rowsTaken()
		err := r.begin(s)
		if errors.Is(err, table.ErrUnfinished) && r.finishing {
			r.Note("%s is not finished, and is left out until it is", filepath.Base(s.path))
		} else if err != nil && !errors.Is(err, table.ErrNoRows) && (r.finishing && !s.checkpoint || r.rowsTaken() > emitted) {
			return plugin.Invalid("file", "%w", err)
		}
	}
	return nil
}

func (r *reader) rowsTaken() (n int) {
	for _, run := range r.all {
		n += run.count
	}
	return n
}
