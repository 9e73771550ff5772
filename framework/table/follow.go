package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
)

// ErrRewritten is the cause if a file no longer begins with what was read from it.
var ErrRewritten = errors.New("was truncated or replaced")

// Follow is Scan for a file that may still grow. Whenever it has read all there is, it calls wait, and
// it ends once that returns false. Until then, a line that is only half written waits.
func (t *Table) Follow(numbers, labels []int, visit func(*Row) error, wait func() bool) error {
	file := &growing{path: t.Path, wait: wait}
	s, err := t.newScan(numbers, labels, visit)
	if err != nil {
		return err
	}
	switch format := t.format.(type) {
	case *layout:
		if format.sampled < 3 && wait() { // a half-written row may have been taken for a whole one
			return fmt.Errorf("%s: %w yet", t.Path, ErrNoRows)
		}
	case jsonRows:
		if format.inArray {
			return t.followWhole(s, wait)
		}
	case recording:
	default:
		return t.followWhole(s, wait)
	}
	s.file, s.live = io.NewSectionReader(file, 0, math.MaxInt64), true
	if err := t.format.read(s.file, s); file.rewritten {
		return fmt.Errorf("%s %w", t.Path, ErrRewritten)
	} else if err != nil {
		return err
	}
	return s.doubts()
}

// followWhole reads a format that cannot be added to, and then watches that it stays as it is.
func (t *Table) followWhole(s *scan, wait func() bool) error {
	before, err := os.Stat(t.Path)
	if err = cmp.Or(err, s.run()); err != nil {
		return err
	}
	for wait() {
		if now, err := os.Stat(t.Path); err != nil || now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime()) {
			return fmt.Errorf("%s %w", t.Path, ErrRewritten)
		}
	}
	return nil
}

// A growing file waits at its end. It is opened afresh for each read, since a writer may put a longer copy in its place.
type growing struct {
	path      string
	wait      func() bool
	ended     bool
	rewritten bool
	seen      fs.FileInfo // as the file was when it last had no more

	ahead      []byte // the last bytes that were read,
	from       int64  // and where they begin
	head, tail []byte // the file's first few, and its last few so far
}

func (g *growing) ReadAt(p []byte, at int64) (int, error) {
	for at >= g.from+int64(len(g.ahead)) || at < g.from {
		if g.rewritten {
			return 0, ErrRewritten
		} else if g.fetch(at) || g.rewritten {
			continue
		} else if g.ended {
			return 0, io.EOF
		}
		g.ended = !g.wait()
	}
	return copy(p, g.ahead[at-g.from:]), nil
}

// fetch reads from a place, and reports whether there was anything. It first checks that what came before is still there.
func (g *growing) fetch(at int64) bool {
	const most, kept = 1 << 16, 256
	now, err := os.Stat(g.path)
	if err == nil && g.seen != nil && now.Size() == g.seen.Size() && now.ModTime().Equal(g.seen.ModTime()) && at >= now.Size() {
		return false
	}
	file, err := os.Open(g.path)
	if g.rewritten = err != nil; g.rewritten {
		return false
	}
	defer file.Close()
	read := func(at int64, n int) []byte {
		data := make([]byte, n)
		n, _ = file.ReadAt(data, at)
		return data[:n]
	}
	end := g.from + int64(len(g.ahead))
	g.rewritten = !bytes.Equal(read(0, len(g.head)), g.head) || !bytes.Equal(read(end-int64(len(g.tail)), len(g.tail)), g.tail)
	more := read(at, most)
	if g.rewritten || len(more) == 0 {
		g.seen, g.from, g.ahead = now, end, nil
		return false
	}
	g.from, g.ahead = at, more
	end = at + int64(len(more))
	g.head, g.tail = read(0, int(min(kept, end))), read(end-min(kept, end), int(min(kept, end)))
	return true
}
