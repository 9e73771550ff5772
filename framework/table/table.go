// Package table is qsim's one reader of CSV, TSV and .npy files. It takes them as people save
// them: with semicolons, decimal commas, comments, titles, blank rows and unnamed index columns.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/cases"

	"github.com/qsim-project/qsim/framework/spell"
)

// Limits on what is read, far above real use.
const (
	maxColumns = 10_000
	maxCells   = 500_000_000
)

// A Table is a file whose layout is known. Its cells stay on disk until Read asks for them.
type Table struct {
	Path string
	// Names are the columns' names. Without a header they are x0, x1, ….
	Names []string
	// Progress, if set, is called now and then during a long Read.
	Progress func()
	// Notes say what was left out, or could have been read in another way. Show them to the user.
	Notes []string

	piped  []byte  // all that a pipe held
	layout *layout // of a text file
	array  *array  // of a .npy file
	lines  []jump
	byFold map[string][]int // the columns, by their names without case or separators
}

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

// Open finds the layout and the column names of a file.
func Open(path string) (*Table, error) {
	t := &Table{Path: path}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe can be read only once
		if t.piped, err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	if err := t.withContents(t.open); err != nil {
		return nil, err
	}
	t.byFold = map[string][]int{}
	for i, name := range t.Names {
		if slices.ContainsFunc(t.byFold[fold(name)], func(k int) bool { return t.Names[k] == name }) {
			return nil, fmt.Errorf("%s: two columns are named %q", path, name)
		}
		t.byFold[fold(name)] = append(t.byFold[fold(name)], i)
	}
	return t, nil
}

// withContents opens the file for one use.
func (t *Table) withContents(use func(*io.SectionReader) error) error {
	if t.piped != nil {
		return use(io.NewSectionReader(bytes.NewReader(t.piped), 0, int64(len(t.piped))))
	}
	f, err := os.Open(t.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(f, 0, info.Size()))
}

// otherFormats names, by their first bytes, the files that people take for tables and qsim does not read.
var otherFormats = map[string]string{
	"PK\x03\x04": "a zip archive, such as .xlsx or .npz", "PAR1": "a Parquet file", "\x1f\x8b": "compressed with gzip",
	"\xd0\xcf\x11\xe0": "an Excel workbook", "\x89HDF": "an HDF5 file", "ARROW1": "a Feather file", "\x80\x04": "a pickle", "\x80\x05": "a pickle",
}

func (t *Table) open(f *io.SectionReader) (err error) {
	lead := make([]byte, 8)
	f.ReadAt(lead, 0)
	for magic, format := range otherFormats {
		if bytes.HasPrefix(lead, []byte(magic)) {
			return fmt.Errorf("%s is %s; save the table as CSV, TSV or .npy", t.Path, format)
		}
	}
	if bytes.HasPrefix(lead, []byte(npyMagic)) || strings.EqualFold(filepath.Ext(t.Path), ".npy") {
		err = t.openArray(f)
	} else {
		err = t.openText(f)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", t.Path, err)
	}
	return nil
}

// note adds a sentence about the file to Notes, once.
func (t *Table) note(format string, args ...any) {
	if text := filepath.Base(t.Path) + ": " + fmt.Sprintf(format, args...); !slices.Contains(t.Notes, text) {
		t.Notes = append(t.Notes, text)
	}
}

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("x", i)
	}
	return names
}

var separators = strings.NewReplacer(" ", "_", "-", "_")

func fold(name string) string { return cases.Fold().String(separators.Replace(name)) }

// Find returns the index of a column. Letter case is ignored, and a space may stand for _.
func (t *Table) Find(name string) (int, error) {
	alike := t.byFold[fold(name)]
	for _, i := range alike {
		if t.Names[i] == name || len(alike) == 1 {
			return i, nil
		}
	}
	if len(alike) > 1 {
		return -1, fmt.Errorf("%s: the column %q could be %q or %q", t.Path, name, t.Names[alike[0]], t.Names[alike[1]])
	}
	return -1, missing{t, name}
}

// missing is the error for a column that is not there. Its text is costly, and most such errors go unread.
type missing struct {
	*Table
	name string
}

func (m missing) Error() string {
	return fmt.Sprintf("%s has no column %q (it has %.40q)%s", m.Path, m.name, m.Names[:min(len(m.Names), 20)], spell.Suggest(m.name, m.Names))
}

// Read reads the given columns as numbers and as labels. The result is indexed like Names.
// The error is about the file as a whole; a bad cell is reported in its column's Err.
func (t *Table) Read(numbers, labels []int) ([]Column, error) {
	readers := make([]*cells, len(t.Names))
	for _, i := range numbers {
		readers[i] = &cells{}
	}
	for _, i := range labels {
		if readers[i] != nil && readers[i].codes == nil {
			return nil, fmt.Errorf("%s: the column %q is asked to play two roles", t.Path, t.Names[i])
		}
		readers[i] = &cells{codes: map[string]int{}}
	}
	read := t.readText
	if t.array != nil {
		read = t.readArray
	}
	if err := t.withContents(func(f *io.SectionReader) error { return read(f, readers) }); err != nil {
		return nil, err
	}
	columns := make([]Column, len(t.Names))
	for i, r := range readers {
		if r == nil {
			continue
		}
		columns[i] = r.Column
		if r.fault != "" {
			columns[i].Err = fmt.Errorf("%s, column %q: %s", t.Where(r.faultRow), t.Names[i], r.fault)
		}
	}
	return columns, nil
}

// Where names the place of a row in the file, for messages. It is valid after Read.
func (t *Table) Where(row int) string {
	for _, j := range slices.Backward(t.lines) {
		if j.row <= row {
			return fmt.Sprintf("%s:%d: row %d", t.Path, j.line+row-j.row, row+1)
		}
	}
	return fmt.Sprintf("%s: row %d", t.Path, row+1)
}

// Faults joins the errors of the columns.
func Faults(columns []Column) error {
	var all []error
	for _, c := range columns {
		all = append(all, c.Err)
	}
	return errors.Join(all...)
}

// All returns the indices of all columns.
func (t *Table) All() []int {
	all := make([]int, len(t.Names))
	for i := range all {
		all[i] = i
	}
	return all
}

// Use notes which columns are left out, if only the given ones are used.
func (t *Table) Use(columns ...int) {
	used, others := make([]bool, len(t.Names)), []string{}
	for _, i := range columns {
		used[i] = true
	}
	for i, name := range t.Names {
		if !used[i] {
			others = append(others, name)
		}
	}
	const most = 12
	if n := len(others); n > most {
		t.note("the columns %.40q and %d more are not used", others[:most], n-most)
	} else if n > 0 {
		t.note("the columns %.40q are not used", others)
	}
}
