package table

import (
	"fmt"
	"io"
)

func (t *Table) readText(f *io.SectionReader, readers []*cells) error {
	l, rows, nextLine := t.layout, 0, 0
	last := l.named[len(l.named)-1]
	t.lines = nil
	var fault error
	add := func(r record) bool {
		if r.line != nextLine {
			t.lines = append(t.lines, jump{rows, r.line})
		}
		switch {
		case len(r.cells) <= last || (record{cells: r.cells[last+1:]}).count(filled) > 0:
			fault = fmt.Errorf("%s has %d cells, where %d are expected", t.Where(rows), len(r.cells), last+1)
		case rows*len(readers) > maxCells:
			fault = fmt.Errorf("%s has more than the limit of %d cells", t.Path, maxCells)
		default:
			for i, c := range readers {
				if c != nil {
					c.addText(r.cells[l.named[i]])
				}
			}
		}
		rows, nextLine = rows+1, r.line+1
		if rows%(1<<16) == 0 && t.Progress != nil {
			t.Progress()
		}
		return fault == nil
	}
	foot := footer{add: add}
	err := records(f, l.delimiter, func(r record) bool {
		if r.line < l.firstLine || r.comment() && (len(r.cells) != l.width || r.count(numeric) == 0 || r.cells[0] == "#" || r.cells[0][1] == ' ') {
			return true
		}
		return foot.take(r)
	})
	if fault == nil && err == nil {
		err = foot.finish(t, readers)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", t.Path, err)
	case rows == 0:
		return fmt.Errorf("%s has no rows below its header", t.Path)
	}
	for _, c := range readers {
		if c != nil {
			c.checkMarks(l.delimiter)
		}
	}
	return fault
}
