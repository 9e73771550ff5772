package table

import (
	"bytes"
	"fmt"
	"io"
)

// Limits on what is read, far above real use. The manual's table of limits repeats them.
const (
	maxColumns = 10_000
	maxCells   = 500_000_000 // as a file's header shows them, or in a table that is read whole
	maxFiles   = 20_000      // in one set
	maxNesting = 32          // of arrays and objects

	// These are in bytes.
	maxName      = 1000
	maxCell      = 64 << 10
	maxLine      = 4 << 20
	maxJSONArray = 64 << 20 // which is held whole, as the lines of other files are not
)

var (
	errTooWide  = fmt.Errorf("there are more than the limit of %d columns", maxColumns)
	errTooDeep  = fmt.Errorf("values are nested deeper than the limit of %d", maxNesting)
	errLongName = fmt.Errorf("a column's name is longer than the limit of %d bytes", maxName)
	errLongLine = fmt.Errorf("a row is longer than the limit of %d MiB, or has a quote that is never closed", maxLine>>20)
)

func checkCells(cells float64) error {
	if cells > maxCells {
		return fmt.Errorf("there are %.0f cells, above the limit of %d", cells, maxCells)
	}
	return nil
}

// CountRows says how many rows there are, far sooner than a scan could. It stops once it has counted more than enough.
// Every line of a text below its header counts, even a blank one.
func (t *Table) CountRows(enough int) (rows int) {
	switch format := t.format.(type) {
	case *layout:
		rows = 1 - format.firstLine
	case jsonRows:
		if format.inArray {
			return t.rows
		}
	default:
		return t.rows
	}
	t.withContents(func(f *io.SectionReader) (err error) { // a scan will meet any error again
		r, buffer := unpacked(f), make([]byte, 1<<18)
		for n := 0; err == nil && rows <= enough; {
			n, err = r.Read(buffer)
			rows += bytes.Count(buffer[:n], []byte{'\n'})
		}
		return nil
	})
	return rows
}
