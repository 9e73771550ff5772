package replay

import (
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// A stretch is some consecutive rows of one run.
type stretch struct {
	rows  []record
	first bool // it begins the run
}

// sample returns stretches from all through the log, with a bounded number of rows in all.
func (l *log) sample() (all []stretch, _ error) {
	budget := max(200, 400_000/l.Dim)
	length := min(1024, budget/4)
	share := float64(budget) / float64(max(1, l.Rows()))
	credit := [2]float64{1, 1} // for stretches that begin a run, and for the others
	for _, r := range l.Runs {
		for lo := 0; lo < r.Len(); lo += length {
			kind := min(lo, 1)
			if credit[kind] += share; credit[kind] < 1 {
				continue
			}
			credit[kind] = min(1, credit[kind]-1)
			rows, err := l.Records(r, lo, min(r.Len(), lo+length))
			if err != nil {
				return nil, err
			}
			all = append(all, stretch{rows, lo == 0})
		}
	}
	return all, nil
}

// eachPair visits each row of a sample that has a next one.
func eachPair(sample []stretch, visit func(row, next record)) {
	for _, s := range sample {
		for k := 1; k < len(s.rows); k++ {
			visit(s.rows[k-1], s.rows[k])
		}
	}
}

// observations reads the gradients off each stretch. A row that gives none begins a new stretch.
func (l *log) observations(sample []stretch) (all [][]observation) {
	for _, s := range sample {
		u, found := l.newUndoer(), []observation(nil)
		for _, row := range s.rows {
			if o, reason := u.push(row); o != nil {
				found = append(found, slices.Clone(o))
			} else if reason != "" && !l.logged {
				all, found = append(all, found), nil
			}
		}
		all = append(all, found)
	}
	return all
}

// gradients returns only the g of each observation.
func (l *log) gradients(sample []stretch) (all [][]vec.Row) {
	for _, stretch := range l.observations(sample) {
		var gradients []vec.Row
		for _, o := range stretch {
			gradients = append(gradients, l.g(o))
		}
		all = append(all, gradients)
	}
	return all
}

// data returns a sample's observations for the tests, in as many coordinates as those take.
func (l *log) data(sample []stretch) infer.Data {
	all, dim := slices.Concat(l.observations(sample)...), min(l.Dim, infer.MostDims)
	d := infer.Data{Theta: vec.NewBlock(dim, len(all)), Grad: vec.NewBlock(dim, len(all)), Reading: plugin.Reading{Averaged: !l.logged}}
	for j, o := range all {
		d.Theta.SetPoint(j, l.part(o, 0)[:dim])
		d.Grad.SetPoint(j, l.g(o)[:dim])
		d.Run, d.Step = append(d.Run, int(o[runAt])), append(d.Step, int(o[stepAt]))
		d.Rate, d.Updates = append(d.Rate, o[rateAt]), append(d.Updates, o[updatesAt])
	}
	return d
}
