package table

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
)

// ForSheet puts a ' in front of a text that a spreadsheet would run as a formula. This package takes it off again.
func ForSheet(cell string) string {
	if isFormula(cell) {
		return "'" + cell
	}
	return cell
}

func fromSheet(cell string) string {
	if strings.HasPrefix(cell, "'") && isFormula(cell) {
		return cell[1:]
	}
	return cell
}

// isFormula looks past any ' in front, so that a text which had one of its own keeps it.
func isFormula(cell string) bool {
	start := strings.TrimLeft(cell, "' ")
	if start == "" || !strings.Contains("=+-@\t\r\n", start[:1]) {
		return false
	}
	v, isNumber := number(cell)
	return !isNumber || v-v != 0
}

// WriteCSV writes some columns of the table. They read back as they were, less any row that was half written.
func (t *Table) WriteCSV(w io.Writer, columns []int) error {
	out, line := csv.NewWriter(w), make([]string, len(columns))
	if l, ok := t.format.(*layout); ok && l.delimiter == ';' { // its commas may be decimal marks
		out.Comma = ';'
	}
	for k, i := range columns {
		line[k] = ForSheet(t.Names[i])
	}
	out.Write(line)
	s, _ := t.newScan(columns, nil, func(row *Row) error {
		if _, isText := row.Err.(cellError); row.Torn {
			return nil
		} else if row.Err != nil && !isText {
			return row.Err
		}
		for k, i := range columns {
			c := row.scan.cells[i]
			if line[k] = c.text; c.text == "" && !c.empty {
				line[k] = strconv.FormatFloat(c.value, 'g', -1, 64)
			}
			line[k] = ForSheet(line[k])
		}
		return out.Write(line)
	})
	if err := s.run(); err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}
