package table

import (
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// A leaf is one column of a Parquet file. A list gives the table a column for each of its items.
type leaf struct {
	column, width int
	half          bool // its values are floats of 16 bits
}

type parquetFile struct{ leaves []leaf }

// eachRow visits the rows of a Parquet file, with the share of them that came before.
func eachRow(f *io.SectionReader, visit func(*parquet.File, parquet.Row, float64) error) (err error) {
	defer func() { // the library panics at some kinds of damage
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the Parquet file is damaged (%v)", cause)
		}
	}()
	file, err := parquet.OpenFile(f, f.Size())
	if err != nil {
		return fmt.Errorf("the Parquet file cannot be read (%w)", err)
	}
	reader, rows := parquet.NewReader(file), make([]parquet.Row, 64)
	defer reader.Close()
	for done := 0; err == nil; {
		var n int
		n, err = reader.ReadRows(rows)
		for _, row := range rows[:n] {
			if err := visit(file, row, float64(done)/float64(file.NumRows())); err != nil {
				return err
			}
			done++
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}

// openParquet takes the length of each list from the first rows.
func (t *Table) openParquet(f *io.SectionReader) error {
	var schema *parquet.Schema
	widths, seen := map[int]int{}, 0
	err := eachRow(f, func(file *parquet.File, row parquet.Row, _ float64) error {
		schema = file.Schema()
		row.Range(func(i int, values []parquet.Value) bool {
			widths[i] = max(widths[i], len(values))
			return true
		})
		if seen++; seen == 256 {
			return io.EOF
		}
		return nil
	})
	if err != nil && err != io.EOF {
		return err
	} else if schema == nil {
		return ErrNoRows
	}
	var p parquetFile
	for i, path := range schema.Columns() {
		column, _ := schema.Lookup(path...)
		one := leaf{column: len(t.Names), width: widths[i], half: column.Node.Type().Kind() == parquet.FixedLenByteArray && column.Node.Type().Length() == 2}
		switch name := listParts.ReplaceAllString(strings.Join(path, "."), ""); {
		case strings.HasPrefix(name, "__index_level_"): // pandas' own
			one.width = 0
		case column.MaxRepetitionLevel > 0:
			t.Names = append(t.Names, indexed(name, []int{one.width})...)
		default:
			t.Names = append(t.Names, name)
		}
		p.leaves = append(p.leaves, one)
	}
	t.format = p
	return nil
}

// listParts matches the levels that Parquet puts between a list and its items.
var listParts = regexp.MustCompile(`\.list\.(element|item)`)

func (p parquetFile) read(f *io.SectionReader, s *scan) error {
	var fault error // of the scan's own, which names the file already
	err := eachRow(f, func(_ *parquet.File, row parquet.Row, share float64) error {
		row.Range(func(i int, values []parquet.Value) bool {
			leaf := p.leaves[i]
			if len(values) > leaf.width && leaf.width > 0 && s.cells[leaf.column] != nil {
				s.row.Err = fmt.Errorf("%s has a list of %d items, where the first rows have %d", s.row.Where(), len(values), leaf.width)
			}
			for k, v := range values[:min(len(values), leaf.width)] {
				if c := s.cells[leaf.column+k]; c != nil && !v.IsNull() {
					leaf.set(c, v)
				}
			}
			return true
		})
		s.row.Share = share
		fault = s.endRow()
		return fault
	})
	if err != nil && fault == nil {
		return fmt.Errorf("%s: %w", s.table.Path, err)
	}
	return err
}

func (l leaf) set(c *cells, v parquet.Value) {
	switch kind := v.Kind(); {
	case kind == parquet.Double:
		c.setNumber(v.Double())
	case kind == parquet.Float:
		c.setNumber(float64(v.Float()))
	case kind == parquet.Int32:
		c.setNumber(float64(v.Int32()))
	case kind == parquet.Int64:
		c.setNumber(float64(v.Int64()))
	case l.half:
		c.setNumber(numberType{'f', 2, binary.LittleEndian}.at(v.ByteArray(), 0))
	default:
		c.setText(v.String())
	}
}
