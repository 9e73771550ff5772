package table

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// lengths counts the cells of each length in one column.
type lengths [24]int

// tooShort reports whether nearly all the cells so far were longer than one, which was then probably cut off.
func (l *lengths) tooShort(cell string) bool {
	asShort, all := 0, 0
	for length, n := range l {
		if all += n; length <= len(cell)+1 {
			asShort += n
		}
	}
	return all >= 10 && 50*asShort < all
}

// swallowsRows reports whether some cell of a row holds a line that is itself a row.
func (l *layout) swallowsRows(r record) bool {
	for _, cell := range r.cells {
		_, below, _ := strings.Cut(cell, "\n")
		for line := range strings.Lines(below) {
			inner := record{cells: strings.Split(strings.TrimSuffix(line, "\n"), string(l.delimiter))}
			if len(inner.cells) == l.width && inner.count(numeric) > 0 {
				return true
			}
		}
	}
	return false
}

func (l *layout) read(f *io.SectionReader, s *scan) (fault error) {
	last, source := l.named[len(l.named)-1], plainText(f)
	var usual lengths // of the last cell of a row
	for _, i := range s.wanted {
		s.cells[i].sure = l.delimiter == ';' // between semicolons, a comma is a decimal mark
	}
	add := func(r record, unfinished bool) bool {
		s.line = r.line
		if len(r.cells) <= last || (record{cells: r.cells[last+1:]}).count(filled) > 0 {
			s.row.Err = fmt.Errorf("%s has %d cells, where %d are expected", s.row.Where(), len(r.cells), last+1)
			s.row.Torn = len(r.cells) <= last && unfinished
		} else {
			for _, i := range s.wanted {
				s.cells[i].setText(r.cells[l.named[i]])
			}
			final := s.cells[len(s.cells)-1]
			s.row.Torn = unfinished && source.unfinished() && final != nil && (final.flaw() != "" || usual.tooShort(r.cells[last]))
			if length := len(r.cells[last]); length > 0 {
				usual[min(len(usual)-1, length)]++
			}
		}
		fault = s.endLine(r.line)
		return fault == nil
	}
	// Each row waits until the next has been read, since only the last one can be torn.
	var waiting record
	foot := footer{add: func(r record) bool { return add(r, false) }}
	err := records(source, l.delimiter, func(r record) bool {
		if r.line < l.firstLine || r.comment() && (len(r.cells) != l.width || r.count(numeric) == 0 || r.cells[0] == "#" || r.cells[0][1] == ' ') {
			return true
		}
		if slices.Equal(r.cells, l.header) && r.count(numeric) < len(r.cells) {
			s.table.note("the header is repeated further down, and is left out there")
			return true
		}
		if l.swallowsRows(r) {
			fault = fmt.Errorf("%s:%d: a quote is not closed, and so takes in the rows below it", s.table.Path, r.line)
			return false
		}
		more := waiting.cells == nil || foot.take(waiting)
		waiting = record{r.line, append(waiting.cells[:0], r.cells...)}
		return more
	})
	if fault == nil && err == nil && waiting.cells != nil {
		foot.add = func(r record) bool { return add(r, r.line == waiting.line) }
		foot.take(waiting)
		err = foot.finish(s, l)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.table.Path, err)
	} else if fault != nil {
		return fault
	}
	return source.finish(s)
}
