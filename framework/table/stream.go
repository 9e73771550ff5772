package table

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A text reads a file as UTF-8, with every line ended by LF. Excel for the Mac can end them with CR alone.
type text struct {
	from io.Reader
	room int  // how much more may be read before a row ends
	last byte // that was read
	cut  bool // the file was compressed, and ended too early
}

// unpacked reads a file from its start, and unpacks it if it is compressed with gzip.
func unpacked(f *io.SectionReader) io.Reader {
	f.Seek(0, io.SeekStart)
	if r, err := gzip.NewReader(f); err == nil {
		return r
	}
	f.Seek(0, io.SeekStart)
	return f
}

func plainText(f *io.SectionReader) *text {
	return &text{from: transform.NewReader(unpacked(f), unicode.BOMOverride(unicode.UTF8.NewDecoder())), room: maxLine}
}

func (t *text) Read(p []byte) (int, error) {
	if t.room < 0 {
		return 0, errLongLine
	}
	n, err := t.from.Read(p)
	t.room -= n
	out := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			out = append(out, '\n')
		} else if c != '\n' || t.last != '\r' {
			out = append(out, c)
		}
		t.last = c
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		t.cut, err = true, io.EOF
	}
	return len(out), err
}

// endRow makes room for the next row.
func (t *text) endRow() { t.room = maxLine }

// unfinished reports whether the last line has no end. Call it once all has been read.
func (t *text) unfinished() bool { return t.last != '\n' && t.last != '\r' }

// finish refuses a compressed file that was cut short, since nothing shows how much of it is lost.
// One that is being followed has yet to end, and one that ends where its writer flushed it has lost nothing.
func (t *text) finish(s *scan) error {
	if !t.cut || s.live {
		return nil
	}
	const flushed = "\x00\x00\xff\xff"
	var end [len(flushed)]byte
	if s.file.ReadAt(end[:], s.file.Size()-int64(len(end))); string(end[:]) == flushed {
		return nil
	}
	return fmt.Errorf("%s is cut short after %d rows, in the midst of its compressed data; "+
		"copy it again, or keep those rows with gzip -dc", s.table.Path, s.rows)
}
