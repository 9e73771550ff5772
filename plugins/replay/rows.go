package replay

import (
	"context"
	"io"
	"math"
	"sort"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// ReadRows gives each observation of the log once, run after run.
func (l *learner) ReadRows(_ context.Context, from, limit int) (plugin.Rows, error) {
	total, dim := l.ends[len(l.ends)-1], len(l.log.theta)
	n := max(0, min(limit, total-from))
	rows := plugin.Rows{
		Theta: vec.NewBlock(dim, n), Grad: vec.NewBlock(dim, n), Next: vec.NewBlock(dim, n),
		Run: make([]int, n), Step: make([]int, n), Updates: make([]float64, n), RunNames: map[int]string{},
	}
	if l.log.rate != nil || l.log.fixedRate > 0 {
		rows.Rate = make([]float64, n)
	}
	for index, at := sort.SearchInts(l.ends, from+1), 0; at < n; index++ {
		r := l.log.runs[index]
		first := from + at - (l.ends[index] - l.log.observations(r))
		count := min(n-at, l.log.observations(r)-first)
		l.log.write(rows.Slice(at, at+count), index, first)
		rows.RunNames[index] = l.log.runName(r)
		at += count
	}
	if from+n >= total {
		return rows, io.EOF
	}
	return rows, nil
}

// write fills rows with a run's observations, from the given one on.
func (l *log) write(rows plugin.Rows, index, first int) {
	r := l.runs[index]
	lead := 0 // rows of the log that come before the first observation's
	if l.momentum > 0 {
		lead = 1
	}
	for j := range rows.Run {
		k := first + j + lead
		rows.Run[j], rows.Step[j] = index, k
		if l.step != nil {
			rows.Step[j] = int(math.Round(l.step[r[k]]))
		}
		if rows.Rate != nil {
			rows.Rate[j] = l.rateAt(r, k)
		}
		if k+1 < len(r) {
			rows.Updates[j] = l.gap(r, k)
		}
	}
	for i, column := range l.theta {
		theta, g, next := rows.Theta.Row(i), rows.Grad.Row(i), rows.Next.Row(i)
		for j := range theta {
			theta[j], g[j] = l.observation(r, first+j, i)
			next[j] = math.NaN()
			if k := first + j + lead + 1; k < len(r) {
				next[j] = column[r[k]]
			}
		}
	}
}
