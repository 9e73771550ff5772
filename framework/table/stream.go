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
	last byte // that was read
	cut  bool // the file was compressed, and ended too early
}

// plainText reads a file from its start, and unpacks it if it is compressed with gzip.
func plainText(f *io.SectionReader) *text {
	var r io.Reader = f
	f.Seek(0, io.SeekStart)
	if unpacked, err := gzip.NewReader(f); err == nil {
		r = unpacked
	} else {
		f.Seek(0, io.SeekStart)
	}
	return &text{from: transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))}
}

func (t *text) Read(p []byte) (int, error) {
	n, err := t.from.Read(p)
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

// unfinished reports whether the last line has no end. Call it once all has been read.
func (t *text) unfinished() bool { return t.last != '\n' && t.last != '\r' }

// finish adds a torn row to a file that is known to be cut short.
func (t *text) finish(s *scan) error {
	if !t.cut {
		return nil
	}
	s.row.Torn, s.row.Err = true, fmt.Errorf("%s is cut short: its compressed data do not end", s.table.Path)
	return s.endRow()
}
