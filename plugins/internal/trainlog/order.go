package trainlog

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/plugin"
)

// arrange brings each run's records together, puts them in the order of their steps, and drops those that are spoilt or copied.
func (r *reader) arrange() error {
	if err := r.rows.Flush(); err != nil {
		return err
	}
	at, together := 0, true
	for _, a := range r.all {
		together = together && (a.from == at || a.count == 0)
		a.from, at = at, at+a.count
	}
	if !together {
		if err := r.regroup(); err != nil {
			return err
		}
	}
	for _, a := range r.all {
		var err error
		if a.disordered {
			err = r.sort(&a.Run)
		}
		if a.blank+a.broken > 0 && err == nil {
			err = r.dropBlowUp(&a.Run)
		}
		if err != nil {
			return err
		}
		if a.count > 0 {
			r.Runs = append(r.Runs, new(a.Run))
		}
	}
	return r.dropCopies()
}

// regroup copies the records into a new spool, run after run.
func (r *reader) regroup() error {
	old := r.rows
	defer old.close()
	grouped, err := NewSpool(old.width)
	if err != nil {
		return err
	}
	r.rows, grouped.count = grouped, old.count
	written := make([]int, len(r.all))
	var numbers []float64
	for lo, most := 0, 1+16*bufferNumbers/old.width; lo < old.count; lo += most {
		if numbers, err = old.Read(numbers, lo, min(most, old.count-lo)); err != nil {
			return err
		}
		byRun := map[int][]float64{}
		for one := range slices.Chunk(Record(numbers), old.width) {
			byRun[one.Run()] = append(byRun[one.Run()], one...)
		}
		for number, part := range byRun {
			grouped.write(r.all[number].from+written[number], part)
			written[number] += len(part) / old.width
		}
		r.env.Progress()
	}
	return grouped.err
}

// sort orders a run whose steps do not simply rise. Of rows that repeat a step, the last one stays.
func (l *Log) sort(r *Run) error {
	var steps []float64
	var prints []uint64 // of θ, to tell a copy of a row from another row
	seed := maphash.MakeSeed()
	err := l.Each(r, func(one Record) {
		steps, prints = append(steps, one.Step()), append(prints, maphash.Bytes(seed, bytesOf(l.Theta(one))))
	})
	if err != nil {
		return err
	}
	order := make([]int32, r.count)
	for k := range order {
		order[k] = int32(r.count - 1 - k)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(steps[a], steps[b]) })
	order = slices.CompactFunc(order, func(a, b int32) bool { return steps[a] == steps[b] && prints[a] == prints[b] })
	for k := 1; k < len(order); k++ {
		if steps[order[k]] == steps[order[k-1]] {
			if order, err = l.followResumes(r, steps); err != nil {
				return err
			}
			break
		}
	}
	r.order = order
	l.Skip(repeated, r.count-len(order))
	return nil
}

// followResumes returns the rows that are left if each step back is a resume, which abandons the rows from there on.
// It refuses a step back that looks like the start of another run.
func (l *Log) followResumes(r *Run, steps []float64) (kept []int32, _ error) {
	resumes := 0
	for k, step := range steps {
		stay := sort.Search(len(kept), func(j int) bool { return steps[kept[j]] >= step })
		if stay < len(kept) {
			resumes++
			around, err := l.Records(&Run{from: r.from, order: append(slices.Clone(kept[max(0, stay-4):stay+1]), int32(k))}, 0, min(stay, 4)+2)
			if err != nil {
				return nil, err
			}
			if stay == 0 || 5*resumes > len(steps) || l.leaps(around) {
				return nil, plugin.Invalid("run_column",
					"in the run %s of %s, the step counter resets within a run, repeating step %v with other parameters; name the column that tells runs apart (the log has %.30q)",
					r.Name, l.name(), step, l.headings)
			}
		}
		kept = append(kept[:stay], int32(k))
	}
	return kept, nil
}

// leaps reports whether the last of some moves is far longer than any before it.
func (l *Log) leaps(rows []Record) bool {
	lengths := l.lengths(rows)
	last := len(lengths) - 1
	return last > 0 && lengths[last] > 30*slices.Max(lengths[:last])
}

// lengths returns the length of the move from each row to the next.
func (l *Log) lengths(rows []Record) (all []float64) {
	for k := 1; k < len(rows); k++ {
		all = append(all, floats.Distance(l.Theta(rows[k-1]), l.Theta(rows[k]), 2))
	}
	return all
}

// dropBlowUp leaves out the last rows of a run that ends in NaN, if their steps kept growing to a great size.
func (l *Log) dropBlowUp(r *Run) error {
	const most, great = 2000, 100
	tail, err := l.Records(r, max(0, r.Len()-most), r.Len())
	lengths := l.lengths(tail)
	first := len(lengths) - 1
	for first > 0 && !(lengths[first] <= lengths[first-1]) {
		first--
	}
	if first < 0 || !(lengths[len(lengths)-1] > great*lengths[first]) {
		return err
	}
	dropped := len(lengths) - first
	if l.Skip(endsInNaN, dropped); r.order != nil {
		r.order = r.order[:r.Len()-dropped]
	} else {
		r.count -= dropped
	}
	return nil
}
