package table

import (
	"fmt"
	"io"
	"slices"
)

// A Row is one row of a scan. Its slices are indexed like Names, and the next row overwrites them.
type Row struct {
	// Values holds the numbers, with NaN for an empty cell. For a column of labels, it holds an index into Labels.
	Values []float64
	Empty  []bool     // the cell is blank, or says that a value is missing
	Labels [][]string // the distinct cells so far of each column of labels, in order of appearance
	Groups []float64  // in a recording, the settings of each group in turn, as [Table.Groups] names them
	// Err names the first cell that is no number, or says that the row has too few or too many.
	Err error
	// Torn says that this is the last row, and that its writer seems to have stopped before its end.
	Torn bool
	// Share is how much of the file has been read, from 0 to 1.
	Share float64

	scan *scan
}

// Where names the row's place in the file, for messages.
func (r *Row) Where() string { return place(r.scan.table.Path, r.scan.line, r.scan.rows) }

// Name returns the name of a column.
func (r *Row) Name(column int) string { return r.scan.table.Names[column] }

func place(path string, line, row int) string {
	if line > 0 {
		path += fmt.Sprint(":", line)
	}
	return fmt.Sprintf("%s: row %d", path, row+1)
}

// A scan is one pass through a table.
type scan struct {
	table  *Table
	file   *io.SectionReader
	cells  []*cells // of each column that is wanted, and nil for the others
	wanted []int
	visit  func(*Row) error
	row    Row
	rows   int // before this one
	line   int // of this one, or 0 if the file has no lines

	live        bool // the file may still grow
	sawNewPlace bool // a row had a key that the first ones lack
}

// Scan calls visit for each row, with the given columns read as numbers and as labels. It keeps no row,
// and stops at visit's first error. Cells that are empty, or not finite, are for visit to judge.
func (t *Table) Scan(numbers, labels []int, visit func(*Row) error) error {
	s, err := t.newScan(numbers, labels, visit)
	if err != nil {
		return err
	}
	if err := s.run(); err != nil {
		return err
	}
	return s.doubts()
}

// TextColumns returns the columns that hold text or times in the first rows, and no number.
func (t *Table) TextColumns() []int {
	const enough = 200
	text, number := make([]bool, len(t.Names)), make([]bool, len(t.Names))
	t.Scan(t.All(), nil, func(row *Row) error { // a later scan will meet any error again
		for i, c := range row.scan.cells {
			text[i] = text[i] || !c.empty && c.unread != ""
			number[i] = number[i] || !c.empty && c.unread == ""
		}
		if row.scan.rows == enough {
			return io.EOF
		}
		return nil
	})
	return slices.DeleteFunc(t.All(), func(i int) bool { return !text[i] || number[i] })
}

// doubts refuses a column whose numbers could be read in two ways.
func (s *scan) doubts() error {
	for _, i := range s.wanted {
		if doubt := s.cells[i].doubt(); doubt != "" {
			return fmt.Errorf("%s, column %q: %s", s.table.Path, s.table.Names[i], doubt)
		}
	}
	return nil
}

func (t *Table) newScan(numbers, labels []int, visit func(*Row) error) (*scan, error) {
	n := len(t.Names)
	s := &scan{table: t, cells: make([]*cells, n), visit: visit}
	s.row = Row{Values: make([]float64, n), Empty: make([]bool, n), Labels: make([][]string, n), scan: s}
	for _, i := range numbers {
		s.cells[i] = &cells{}
	}
	for _, i := range labels {
		if s.cells[i] != nil && s.cells[i].codes == nil {
			return nil, fmt.Errorf("%s: the column %q is asked to play two roles", t.Path, t.Names[i])
		}
		s.cells[i] = &cells{codes: map[string]int{}}
	}
	s.wanted = slices.DeleteFunc(t.All(), func(i int) bool { return s.cells[i] == nil })
	s.clear()
	return s, nil
}

func (s *scan) run() error {
	return s.table.withContents(func(f *io.SectionReader) error {
		s.file = f
		return s.table.format.read(f, s)
	})
}

// clear empties the cells, for the next row.
func (s *scan) clear() {
	for _, i := range s.wanted {
		s.cells[i].setEmpty()
	}
	s.row.Err, s.row.Torn = nil, false
}

// endRow hands over the row that the cells hold.
func (s *scan) endRow() error {
	for _, i := range s.wanted {
		c := s.cells[i]
		s.row.Values[i], s.row.Empty[i] = c.value, c.empty
		if s.row.Labels[i] = c.labels; c.unread != "" && !c.empty && s.row.Err == nil {
			s.row.Err = cellError{fmt.Errorf("%s, column %q: %s", s.row.Where(), s.table.Names[i], c.flaw())}
		}
	}
	err := s.visit(&s.row)
	s.rows++
	s.clear()
	return err
}

// endLine is endRow for a file of lines.
func (s *scan) endLine(line int) error {
	if s.line = line; s.rows%1024 == 0 {
		at, _ := s.file.Seek(0, io.SeekCurrent)
		s.row.Share = float64(at) / float64(max(1, s.file.Size()))
	}
	return s.endRow()
}

// A cellError concerns one column, and leaves the others sound.
type cellError struct{ error }
