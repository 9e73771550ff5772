package replay

import (
	"errors"
	"io"
	"iter"
	"maps"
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

// growth is what a player needs to take in new rows.
type growth struct {
	reader    *reader
	followers map[int]*follower // by the run's number in the reader
	fresh     []float64         // observations that wait to be read
}

// watch has the reader's further rows turned into observations as they come.
func (p *player) watch(r *reader) {
	p.reader, p.keep = r, func(o observation) { p.fresh = append(p.fresh, o...) }
	r.progress, r.full = func(float64) { p.env.Progress() }, func() bool { return len(p.fresh) > 8*bufferNumbers }
	r.emit = func(one record) {
		f := p.followers[one.run()]
		if f == nil {
			f = p.newFollower(r.all[one.run()].name)
			p.followers[one.run()] = f
		} else if f.last != nil && one.step() <= f.last.step() { // the run was resumed from an earlier step
			f.take(nil)
		}
		f.take(one)
	}
}

// Finish takes the files as finished.
func (p *player) Finish() {
	if p.reader != nil {
		p.reader.finishing = true
	}
}

// newObservations returns up to some observations that have not been read yet.
func (p *player) newObservations(limit int) (numbers []float64, err error) {
	r := p.reader
	if len(p.fresh) == 0 {
		err = r.poll()
	}
	if len(p.fresh) == 0 && err == nil && r.finishing {
		for _, number := range slices.Sorted(maps.Keys(p.followers)) {
			if r.all[number].count > 1 {
				p.followers[number].take(nil)
			}
		}
		if clear(p.followers); len(p.fresh) == 0 {
			err = io.EOF
		}
	}
	n := min(len(p.fresh), limit*p.observations.width)
	numbers, p.fresh = p.fresh[:n], p.fresh[n:]
	return numbers, err
}

// poll reads on in the open files, and opens any new ones. One that cannot be read yet may be half written, so it is tried again later.
func (r *reader) poll() error {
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
	for _, s := range findSources(paths) {
		if r.open[s.path] != nil || r.full() {
			continue
		}
		emitted := r.rowsTaken()
		if err := r.begin(s); err != nil && !errors.Is(err, table.ErrNoRows) && (r.finishing && !s.checkpoint || r.rowsTaken() > emitted) {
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
