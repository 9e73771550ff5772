package table

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
)

// A parquetFile gives a column for each place that the values of its leaves have.
type parquetFile struct {
	tree   *tree
	leaves []*leaf
	ranges []rangeIndex
}

// A rangeIndex is a column that pandas keeps only in the file's metadata.
type rangeIndex struct {
	Kind, Name        string
	Start, Stop, Step int64
	column            int
}

// emptyPages is a codec that also takes the page of no bytes which some writers leave for a stretch of nulls.
type emptyPages struct{ compress.Codec }

func (c emptyPages) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Decode(dst, src)
}

func withParquet(f *io.SectionReader, use func(*parquet.File) error) (err error) {
	defer func() { // the library panics at some kinds of damage
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the Parquet file is damaged (%v)", cause)
		}
	}()
	file, err := parquet.OpenFile(f, f.Size(), parquet.FileCompressionCodecs(emptyPages{&parquet.Snappy}))
	if err != nil {
		return fmt.Errorf("the Parquet file cannot be read: it is damaged, or %w (%v)", ErrUnfinished, err)
	}
	return use(file)
}

// eachRow visits each value of a row that has a place, and then calls end.
func (p *parquetFile) eachRow(file *parquet.File, visit func(*leaf, *branch, parquet.Value), end func() error) error {
	reader, rows := parquet.NewReader(file), make([]parquet.Row, 64)
	defer reader.Close()
	byLeaf := make([][]parquet.Value, len(file.Schema().Columns()))
	for {
		n, err := reader.ReadRows(rows)
		for _, row := range rows[:n] {
			row.Range(func(i int, values []parquet.Value) bool {
				byLeaf[i] = values
				return true
			})
			for _, l := range p.leaves {
				l.walk(byLeaf, visit)
			}
			if p.tree.err != nil {
				return p.tree.err
			} else if err := end(); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (t *Table) openParquet(f *io.SectionReader) error {
	p := &parquetFile{tree: newTree()}
	return withParquet(f, func(file *parquet.File) error {
		if err := checkParquetSize(file); err != nil {
			return err
		}
		for _, column := range file.Root().Columns() {
			if !strings.HasPrefix(column.Name(), "__index_level_") { // pandas' own, for an index with no name
				p.leaves = append(p.leaves, leavesOf(column, []step{{key: column.Name()}})...)
			}
		}
		for _, l := range p.leaves {
			l.begin(p.tree.root)
		}
		if err := p.growTree(file); err != nil {
			return err
		}
		t.format, t.Names, t.rows = p, p.tree.fix(), int(file.NumRows())
		p.addRanges(t, file)
		return nil
	})
}

func checkParquetSize(file *parquet.File) error {
	cells := 0.0
	for _, group := range file.Metadata().RowGroups {
		for _, chunk := range group.Columns {
			cells += float64(chunk.MetaData.NumValues)
		}
	}
	if rows := float64(file.NumRows()); rows == 0 {
		return ErrNoRows
	} else if cells/rows > maxColumns {
		return errTooWide
	}
	return checkCells(cells)
}

// growTree takes the length of each list from the first rows that hold it.
func (p *parquetFile) growTree(file *parquet.File) error {
	const enough = 256
	rows, unseen := 0, slices.DeleteFunc(slices.Clone(p.leaves), func(l *leaf) bool { return len(l.steps) == 0 })
	err := p.eachRow(file, func(l *leaf, place *branch, v parquet.Value) {
		if !v.IsNull() {
			l.seen, place.filled = true, true
		}
	}, func() error {
		unseen = slices.DeleteFunc(unseen, func(l *leaf) bool { return l.seen })
		if rows++; rows >= enough && len(unseen) == 0 {
			return io.EOF
		}
		return nil
	})
	if err == io.EOF {
		return nil
	}
	return err
}

func (p *parquetFile) addRanges(t *Table, file *parquet.File) {
	var pandas struct {
		Indices []rangeIndex `json:"index_columns"`
	}
	text, _ := file.Lookup("pandas")
	json.Unmarshal([]byte(text), &pandas) // an index of any other kind is a column, and stands here as a string
	for _, index := range pandas.Indices {
		switch {
		case index.Kind != "range" || index.Step < 1 || (index.Stop-index.Start+index.Step-1)/index.Step != file.NumRows():
		case index.Name == "":
			t.Stride = int(index.Step)
		case !slices.Contains(t.Names, index.Name):
			index.column = len(t.Names)
			t.Names, p.ranges = append(t.Names, index.Name), append(p.ranges, index)
		}
	}
}

func (p *parquetFile) read(f *io.SectionReader, s *scan) error {
	var fault error // of the scan's own, which names the file already
	err := withParquet(f, func(file *parquet.File) error {
		return p.eachRow(file, func(l *leaf, place *branch, v parquet.Value) {
			if v.IsNull() {
				return
			} else if c := s.cellOf(place); c != nil {
				l.set(c, v)
			}
		}, func() error {
			for _, index := range p.ranges {
				if c := s.cells[index.column]; c != nil {
					c.setInteger(index.Start + index.Step*int64(s.rows))
				}
			}
			s.row.Share = float64(s.rows) / float64(s.table.rows)
			fault = s.endRow()
			return fault
		})
	})
	if err != nil && fault == nil {
		return fmt.Errorf("%s: %w", s.table.Path, err)
	}
	return err
}
