package infer

import (
	"cmp"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// cellSize is the most rows that a cell has.
const cellSize = 64

// cells groups the rows into neighbours. In a few dimensions it cuts space into boxes. In more, no
// two runs come near each other, but the steps of one run do.
func (d Data) cells() (cells [][]int) {
	_, sd := Moments(d.Theta)
	all := upTo(d.Len())
	if d.Theta.Dim <= 3 || d.Len() < 4*d.Runs() || !d.creeps(sd) {
		return boxes(d.Theta, sd, all)
	}
	for _, run := range d.runs() {
		cells = slices.AppendSeq(cells, slices.Chunk(all[run.lo:run.hi], cellSize))
	}
	return cells
}

// creeps reports whether most steps are short beside the spread of all the points.
func (d Data) creeps(sd vec.Row) bool {
	lengths := make(vec.Row, d.Len()-1)
	for i, size := range sd {
		if size > 0 {
			lengths.AddSquaredDiff(lengths, 1/(size*size), d.Theta.Row(i)[1:], d.Theta.Row(i))
		}
	}
	return linalg.Quantile(lengths, 0.5) < float64(d.Theta.Dim)
}

// boxes halves a set of rows across its widest coordinate, until the parts are small.
func boxes(theta vec.Block, sd vec.Row, rows []int) [][]int {
	if len(rows) <= cellSize {
		return [][]int{rows}
	}
	var widest vec.Row
	width := -1.0
	for i, size := range sd {
		values := vec.Row(pick(theta.Row(i), rows))
		if w := (values.Max() - values.Min()) / max(size, 1e-300); w > width {
			widest, width = theta.Row(i), w
		}
	}
	slices.SortFunc(rows, func(a, b int) int { return cmp.Or(cmp.Compare(widest[a], widest[b]), a-b) })
	return append(boxes(theta, sd, rows[:len(rows)/2]), boxes(theta, sd, rows[len(rows)/2:])...)
}
