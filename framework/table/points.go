package table

import "github.com/qsim-project/qsim/framework/vec"

// Points reads a file in which each row is a point and each column a coordinate.
func Points(path string) (vec.Block, error) {
	t, err := Open(path)
	if err != nil {
		return vec.Block{}, err
	}
	columns, err := t.Read(t.All(), nil)
	if err == nil {
		err = Faults(columns)
	}
	if err != nil {
		return vec.Block{}, err
	}
	points := vec.NewBlock(len(columns), len(columns[0].Values))
	for i, c := range columns {
		copy(points.Row(i), c.Values)
	}
	return points, nil
}
