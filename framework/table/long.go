package table

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
)

// The names that loggers give the run and the step, the likeliest first.
var (
	RunNames  = []string{"run", "run_id", "run_uuid", "run_name", "seed", "trial", "trial_id"}
	StepNames = []string{
		"step", "global_step", "trainer/global_step", "train/global_step", "train_step",
		"iteration", "iterations", "iter", "update", "_step", "epoch",
	}
)

// The names of the two columns that make a table's form long, as MLflow, TensorBoard and pandas write it.
var (
	keyNames   = []string{"key", "tag", "variable", "metric", "name", "param", "parameter"}
	valueNames = []string{"value", "val", "simple_value"}
)

// maxLongCells is the limit on a table in long form, which is held in memory.
const maxLongCells = 30_000_000

// A widened table has a column for each key of one in long form, after the other columns that it had.
type widened struct {
	others []Column // of labels, with NaN for an empty cell
	keys   []*series
}

// A series holds one key's value in each row, as far as the last that has one.
type series struct {
	name   string
	values []float64
	given  []bool
}

func (s *series) has(row int) bool { return row < len(s.given) && s.given[row] }

func (s *series) set(row int, value float64) {
	for len(s.values) <= row {
		s.values, s.given = append(s.values, 0), append(s.given, false)
	}
	s.values[row], s.given[row] = value, true
}

// OpenLog is Open for a log, which may be in long form, with a row for each step and key. Each key then becomes a column.
// Rows are joined by their run and step, whose columns are those given, or else have the usual names.
func OpenLog(path string, runAndStep ...string) (*Table, error) {
	t, err := Open(path)
	if err != nil {
		return nil, err
	}
	keys, values := t.findAll(keyNames), t.findAll(valueNames)
	if keys == nil || values == nil || !slices.Contains(t.TextColumns(), keys[0]) || t.findAll([]string{"action"}) != nil {
		return t, nil
	}
	by := t.findAll(slices.Concat(runAndStep, RunNames, StepNames))
	if by == nil {
		return nil, fmt.Errorf("%s is in long form, with a row for each %q, so it needs a column of steps; name that", path, t.Names[keys[0]])
	}
	return t.widen(keys[0], values[0], by)
}

func (t *Table) findAll(names []string) (found []int) {
	for _, name := range names {
		if i, err := t.Find(name); err == nil {
			found = append(found, i)
		}
	}
	return found
}

func (t *Table) widen(key, value int, by []int) (*Table, error) {
	others := slices.DeleteFunc(t.All(), func(i int) bool { return i == key || i == value })
	w, rowOf := &widened{others: make([]Column, len(others))}, map[string]int{}
	var place []byte
	err := t.Scan([]int{value}, append(others, key), func(row *Row) error {
		if _, isText := row.Err.(cellError); row.Err != nil && !isText && !row.Torn {
			return row.Err
		} else if row.Err != nil || row.Torn || row.Empty[key] || row.Empty[value] {
			return nil
		}
		for _, name := range row.Labels[key][len(w.keys):] {
			w.keys = append(w.keys, &series{name: name})
		}
		place = place[:0]
		for _, i := range by {
			place = binary.LittleEndian.AppendUint64(place, math.Float64bits(row.Values[i]))
		}
		// A key that comes again at one step belongs to another row, of a resumed run or of a second one.
		own := w.keys[int(row.Values[key])]
		at, known := rowOf[string(place)]
		for known && own.has(at) {
			place = fmt.Append(place[:0], "after ", at)
			at, known = rowOf[string(place)]
		}
		if !known {
			at = len(rowOf)
			rowOf[string(place)] = at
			for j, i := range others {
				w.others[j] = Column{Values: append(w.others[j].Values, row.Values[i]), Labels: row.Labels[i]}
			}
		}
		if own.set(at, row.Values[value]); len(rowOf)*(len(others)+len(w.keys)) > maxLongCells {
			return fmt.Errorf("%s is in long form, for which the limit is %d cells; pivot it", t.Path, maxLongCells)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	wide := &Table{Path: t.Path, Notes: t.Notes, piped: t.piped, format: w, rows: len(rowOf)}
	for _, i := range others {
		wide.Names = append(wide.Names, t.Names[i])
	}
	slices.SortFunc(w.keys, func(a, b *series) int { return compareNames(a.name, b.name) })
	for _, s := range w.keys {
		if slices.Contains(wide.Names[:len(others)], s.name) { // as where the epoch is logged as a metric too
			s.name = t.Names[key] + "." + s.name
		}
		wide.Names = append(wide.Names, s.name)
	}
	wide.note("the table is in long form, so each %q is taken for a column", t.Names[key])
	return wide, wide.indexNames()
}

func (w *widened) read(_ *io.SectionReader, s *scan) error {
	for row := range s.table.rows {
		for _, i := range s.wanted {
			switch k := i - len(w.others); {
			case k < 0 && !math.IsNaN(w.others[i].Values[row]):
				s.cells[i].setText(w.others[i].Labels[int(w.others[i].Values[row])])
			case k >= 0 && w.keys[k].has(row):
				s.cells[i].setNumber(w.keys[k].values[row])
			}
		}
		s.row.Share = float64(row) / float64(s.table.rows)
		if err := s.endRow(); err != nil {
			return err
		}
	}
	return nil
}
