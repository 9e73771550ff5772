package table

import (
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// Points reads a file in which each row is a point and each column a coordinate. Columns that have
// just the given names, or else x0, x1, …, are taken in that order.
func Points(path string, names ...string) (vec.Block, error) {
	t, err := Open(path)
	if err != nil {
		return vec.Block{}, err
	}
	return t.Points(t.Order(t.All(), names))
}

// Points reads each row as a point, whose coordinates are the given columns.
func (t *Table) Points(coordinates []int) (vec.Block, error) {
	if a, ok := t.format.(*arrays); ok && len(a.rowAxes) == 2 {
		return vec.Block{}, fmt.Errorf("%s has three axes, but a sample has two: (point, coordinate); of a trace, save trace[:, -1]", t.Path)
	}
	columns, err := t.Read(coordinates, nil)
	if err == nil {
		err = Faults(columns)
	}
	if err != nil {
		return vec.Block{}, err
	}
	points := vec.NewBlock(len(coordinates), len(columns[coordinates[0]].Values))
	for i, column := range coordinates {
		copy(points.Row(i), columns[column].Values)
	}
	return points, nil
}

// Order returns some columns in the order of the given names if they have just those, or else of
// x0, x1, …, or else as they stand.
func (t *Table) Order(columns []int, names []string) []int {
	for _, names := range [][]string{names, numbered(len(columns))} {
		var found []int
		for _, name := range names {
			if i, err := t.Find(name); err == nil {
				found = append(found, i)
			}
		}
		if slices.Equal(slices.Sorted(slices.Values(found)), columns) {
			return found
		}
	}
	return columns
}
