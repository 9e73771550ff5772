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
	return t.Points(t.order(names, numbered(len(t.Names))))
}

// Points reads each row as a point, whose coordinates are the given columns.
func (t *Table) Points(coordinates []int) (vec.Block, error) {
	if t.array != nil && t.array.hasRuns {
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

// order returns the columns in the first of some orders that names them all, or as they stand.
func (t *Table) order(candidates ...[]string) []int {
	for _, names := range candidates {
		var found []int
		for _, name := range names {
			if i, err := t.Find(name); err == nil && !slices.Contains(found, i) {
				found = append(found, i)
			}
		}
		if len(found) == len(t.Names) {
			return found
		}
	}
	return t.All()
}
