package certify

import (
	"fmt"

	"github.com/qsim-project/qsim/framework/plugin"
)

// madeUpAudit returns some steps of a loop with one tensor, whose gradient is twice that of its one term.
func madeUpAudit(n int) plugin.Rows {
	const line = `{"step": %d, "terms": ["loss"], "batches": 1, "precision": 6e-8, "tensors": [` +
		`{"name": "x", "noise": [0], "products": [[%d], [%d, %d], [0, 0, 1], [0, 0, 1, 2]]}]}`
	rows := plugin.Rows{Run: make([]int, n)}
	for j := range n {
		square := 1 + j%7
		rows.Step = append(rows.Step, j)
		rows.Records = append(rows.Records, fmt.Sprintf(line, j, 4*square, 2*square, square))
	}
	return rows
}
