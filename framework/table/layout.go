package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A layout says how a text file is divided, and where its data begin.
type layout struct {
	delimiter rune // a space stands for any run of spaces
	firstLine int  // of the data
	width     int  // cells to a row
	header    []string
	named     []int // each named column's place in a row
	sampled   int   // the rows that all this was found from
}

type record struct {
	line  int
	cells []string
}

// records yields the rows of a text that hold anything, with their cells trimmed.
func records(source *text, delimiter rune, yield func(record) bool) error {
	reader := csv.NewReader(source)
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.ReuseRecord = delimiter, -1, true, true
	reader.TrimLeadingSpace = delimiter != '\t'
	for {
		cells, err := reader.Read()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		line, _ := reader.FieldPos(0)
		for i, c := range cells {
			cells[i] = fromSheet(strings.TrimSpace(c))
		}
		if delimiter == ' ' && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if r := (record{line, cells}); r.count(filled) > 0 {
			if source.endRow(); !yield(r) {
				return nil
			}
		}
	}
}

func filled(cell string) bool { return cell != "" }

func numeric(cell string) bool {
	_, ok := number(cell)
	return ok
}

func (r record) count(is func(string) bool) (n int) {
	for _, c := range r.cells {
		if is(c) {
			n++
		}
	}
	return n
}

var sheetError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])$`)

func (r record) comment() bool {
	return strings.HasPrefix(r.cells[0], "#") && !sheetError.MatchString(r.cells[0])
}

// sample returns the first rows under a delimiter, and the usual width of those that hold numbers.
func sample(f *io.SectionReader, delimiter rune) (rows []record, width int, err error) {
	widths, wordy, size := map[int]int{}, 0, 0
	err = records(plainText(f), delimiter, func(r record) bool {
		if len(r.cells) > 2*maxColumns { // whatever else it holds
			width = len(r.cells)
			return false
		}
		rows = append(rows, record{r.line, slices.Clone(r.cells)})
		for _, cell := range r.cells {
			size += len(cell) + 8
		}
		if !r.comment() && r.count(numeric) > 0 {
			widths[len(r.cells)]++
			if widths[len(r.cells)] > widths[width] {
				width = len(r.cells)
			}
		} else if !r.comment() {
			wordy++
		}
		return widths[width] < 50 && wordy < 1000 && size < 4*maxLine // under the wrong delimiter, no row holds a number
	})
	return rows, width, err
}

var word = regexp.MustCompile(`^\pL[\pL\pN_]*$`)

// holdsWords reports whether some rows make a table without any number, as a log of named actions does.
func holdsWords(rows []record) bool {
	const fewest = 10
	return len(rows) > fewest && rows[0].count(word.MatchString) == len(rows[0].cells) &&
		!slices.ContainsFunc(rows, func(r record) bool { return len(r.cells) != len(rows[0].cells) })
}

func (t *Table) openText(f *io.SectionReader) error {
	var rows []record
	l, wordy := &layout{}, &layout{}
	for _, delimiter := range []rune{'\t', ';', ',', ' '} {
		seen, width, err := sample(f, delimiter)
		if err != nil {
			return err
		}
		if width > l.width {
			rows, l.delimiter, l.width = seen, delimiter, width
		}
		if width > 1 {
			break
		}
		if holdsWords(seen) && len(seen[0].cells) > wordy.width {
			header := seen[0]
			wordy = &layout{delimiter: delimiter, width: len(header.cells), header: header.cells, firstLine: header.line + 1, sampled: len(seen)}
		}
	}
	if l.width == 0 && wordy.width > 0 {
		for i := range wordy.header {
			wordy.named = append(wordy.named, i)
		}
		t.format, t.Names = wordy, wordy.header
		return nil
	}
	if l.width == 0 {
		return fmt.Errorf("%w; %s", ErrNoRows, readable)
	}
	if l.width > maxColumns {
		return errTooWide
	}
	header, err := l.findHeader(rows)
	if err != nil {
		return err
	}
	if rows = slices.DeleteFunc(rows, record.comment); len(rows) > 1 && l.firstLine == rows[0].line && counts(rows[0].cells) {
		// pandas numbers the columns that have no names. It writes every float with a point, so its header stands out.
		if hasFloatColumn(rows[1:]) {
			header, l.firstLine = rows[0].cells, rows[1].line
			t.note("line %d is taken for the header that pandas writes; if it is data, put a header above it", rows[0].line)
		} else {
			t.note("line %d is taken for data; if it is the header that pandas writes, name the columns", rows[0].line)
		}
	}
	for i, name := range header {
		if name != "" && !strings.HasPrefix(name, "Unnamed: ") {
			t.Names, l.named = append(t.Names, name), append(l.named, i)
		}
	}
	if len(t.Names) == 0 {
		return errors.New("no column has a name")
	}
	if l.named[0] > 0 {
		t.Stride = stride(slices.DeleteFunc(slices.Clone(rows), func(r record) bool { return r.line < l.firstLine }))
	}
	t.format, l.header, l.sampled = l, header, len(rows)
	return nil
}

// stride returns the difference between the first cells of two rows, if that is one whole number throughout, or else 0.
func stride(rows []record) (difference int) {
	for k := 1; k < len(rows); k++ {
		before, _ := strconv.Atoi(rows[k-1].cells[0])
		now, _ := strconv.Atoi(rows[k].cells[0])
		if k > 1 && now-before != difference {
			return 0
		}
		difference = now - before
	}
	return difference
}

// counts reports whether some cells are 0, 1, 2 and so on.
func counts(cells []string) bool {
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

// hasFloatColumn reports whether some column has no cell that is written as an integer.
func hasFloatColumn(rows []record) bool {
	for i := range rows[0].cells {
		if !slices.ContainsFunc(rows, func(r record) bool { return i >= len(r.cells) || !strings.ContainsAny(r.cells[i], ".,eE") }) {
			return true
		}
	}
	return false
}

var wholeNumber = regexp.MustCompile(`^\d+([eE][-+]?\d+)?$`)

// findHeader returns a name for each cell of a row, and notes where the data begin.
func (l *layout) findHeader(rows []record) ([]string, error) {
	first := slices.IndexFunc(rows, func(r record) bool { return !r.comment() && len(r.cells) == l.width && r.count(numeric) > 0 })
	// Some names may be numbers, as where pandas writes ",0,1".
	if first+1 < len(rows) && rows[first].count(numeric) < rows[first+1].count(numeric) &&
		(first > 0 || rows[0].cells[0] == "" || rows[0].count(filled) > rows[0].count(numeric)) {
		first++
	}
	data := rows[first]
	l.firstLine = data.line
	used := data.count(filled)
	for i, r := range rows[:first] {
		title := l.width == 1 && i < first-1 && strings.Contains(r.cells[0], " ")
		names := r.count(filled)
		if !r.comment() && !title && len(r.cells) <= l.width &&
			(names >= used || names == used-1 && (r.cells[0] == "" || names > 1 && data.cells[0] == "1")) {
			l.firstLine = r.line + 1
			if names < used && r.cells[0] != "" { // R gives its row names no header cell
				return append([]string{""}, r.cells[:min(len(r.cells), l.width-1)]...), nil
			}
			return r.cells, nil
		}
	}
	if first == 0 {
		return numbered(used), nil
	}
	above := rows[first-1]
	switch {
	case above.comment(): // NumPy writes its header as a comment
		names := slices.Clone(above.cells)
		names[0] = strings.TrimSpace(names[0][1:])
		if names[0] == "" {
			names = names[1:]
		}
		if len(names) == l.width && !strings.Contains(strings.Join(names, ""), " ") {
			return names, nil
		}
	case above.count(filled) > 1 || above.count(numeric) > 0:
		return nil, fmt.Errorf("line %d has %d cells, but the rows below it have %d", above.line, above.count(filled), used)
	case l.delimiter == ',' && l.width == 2 && wholeNumber.MatchString(data.cells[1]):
		return nil, fmt.Errorf(
			"line %d may be one number with a decimal comma, or two numbers; use decimal points, or give each column a name",
			data.line,
		)
	}
	return numbered(used), nil
}
