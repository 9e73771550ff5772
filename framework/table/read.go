package table

import (
	"errors"
	"fmt"
	"slices"
)

// A jump says that rows from this one on stand on consecutive lines.
type jump struct{ row, line int }

// A Column holds what was read of one column.
type Column struct {
	// Values holds the numbers or, for a column of labels, each row's index in Labels.
	Values []float64
	// Labels are the distinct cells of a column of labels, in order of appearance.
	Labels []string
	// Err names the first cell that is empty, or is not a finite number where one is needed.
	Err error
}

// Read reads the given columns as numbers and as labels. The result is indexed like Names.
// The error is about the file as a whole; a bad cell is reported in its column's Err.
func (t *Table) Read(numbers, labels []int) ([]Column, error) {
	columns, nextLine := make([]Column, len(t.Names)), 0
	t.lines = nil
	s, err := t.newScan(numbers, labels, func(row *Row) error {
		s := row.scan
		if _, oneCell := row.Err.(cellError); row.Err != nil && !oneCell {
			return row.Err
		} else if s.rows*len(s.wanted) > maxCells {
			return fmt.Errorf("%s has more than the limit of %d cells", t.Path, maxCells)
		}
		if s.line > 0 && s.line != nextLine {
			t.lines = append(t.lines, jump{s.rows, s.line})
		}
		if nextLine = s.line + 1; s.rows%(1<<16) == 0 && t.Progress != nil {
			t.Progress()
		}
		for _, i := range s.wanted {
			c := &columns[i]
			c.Values, c.Labels = append(c.Values, row.Values[i]), row.Labels[i]
			if c.Err == nil && s.cells[i].flaw() != "" {
				c.Err = fmt.Errorf("%s, column %q: %s", row.Where(), t.Names[i], s.cells[i].flaw())
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := s.run(); err != nil {
		return nil, err
	} else if s.rows == 0 {
		return nil, fmt.Errorf("%s has no rows below its header", t.Path)
	}
	for _, i := range s.wanted {
		if doubt := s.cells[i].doubt(); doubt != "" && columns[i].Err == nil {
			columns[i].Err = fmt.Errorf("%s, column %q: %s", t.Path, t.Names[i], doubt)
		}
	}
	return columns, nil
}

// Where names the place of a row in the file, for messages. It is valid after Read.
func (t *Table) Where(row int) string {
	for _, j := range slices.Backward(t.lines) {
		if j.row <= row {
			return place(t.Path, j.line+row-j.row, row)
		}
	}
	return place(t.Path, 0, row)
}

// Faults joins the errors of the columns.
func Faults(columns []Column) error {
	var all []error
	for _, c := range columns {
		all = append(all, c.Err)
	}
	return errors.Join(all...)
}
