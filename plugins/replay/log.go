package replay

import (
	"cmp"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
)

// A run lists its rows of the log, in the order of their steps.
type run []int32

// A log holds the file's columns as they were read. Gradients are formed when they are asked for.
type log struct {
	names       []string
	notes       []string    // about what the file holds beside the log
	theta, grad [][]float64 // by coordinate; grad is nil unless it was logged
	step, rate  []float64   // nil without such a column
	fixedRate   float64
	momentum    float64
	late        int // 1 if a logged gradient belongs to the row before its own
	runs        []run
	runColumn   table.Column // empty without one
	narrow      bool         // the runs follow few paths
	unusedRate  string       // a column that says that the learning rate was not the declared one
}

// observations returns how many observations a run gives.
func (l *log) observations(r run) int {
	switch {
	case l.grad != nil:
		return len(r) - l.late
	case l.momentum > 0:
		return len(r) - 2
	}
	return len(r) - 1
}

// observation returns coordinate i of a run's k-th observation.
func (l *log) observation(r run, k, i int) (theta, g float64) {
	switch {
	case l.grad != nil:
		return l.theta[i][r[k]], l.grad[i][r[k+l.late]]
	case l.momentum > 0:
		return l.theta[i][r[k+1]], l.velocity(r, k+1, i) - l.momentum*l.velocity(r, k, i)
	}
	return l.theta[i][r[k]], l.velocity(r, k, i)
}

func (l *log) velocity(r run, k, i int) float64 { return l.move(r, k, i) / l.span(r, k) }

func (l *log) move(r run, k, i int) float64 { return l.theta[i][r[k]] - l.theta[i][r[k+1]] }

// gap returns the number of updates between a run's k-th row and the next.
func (l *log) gap(r run, k int) float64 {
	if l.step == nil {
		return 1
	}
	return l.step[r[k+1]] - l.step[r[k]]
}

// rateAt returns the learning rate at a run's k-th row.
func (l *log) rateAt(r run, k int) float64 {
	if l.rate == nil {
		return l.fixedRate
	}
	return l.rate[r[k]]
}

// span returns the sum of the learning rates over the gap after that row.
func (l *log) span(r run, k int) float64 { return l.gap(r, k) * l.rateAt(r, k) }

// runName returns what the log calls a run.
func (l *log) runName(r run) string {
	if l.runColumn.Labels == nil {
		return "0"
	}
	return l.runColumn.Labels[int(l.runColumn.Values[r[0]])]
}

// A log with fewer observations than this is refused.
const fewest = 20

func read(o *options, env plugin.Env) (*log, error) {
	t, err := table.Open(o.File)
	if err != nil {
		return nil, plugin.Invalid("file", "%w", err)
	}
	t.Progress = env.Progress
	c, err := assign(o, t)
	if err != nil {
		return nil, err
	}
	columns, err := t.Read(slices.Concat(c.theta, c.grad, c.step, c.rate), c.run)
	if err = cmp.Or(err, table.Faults(columns)); err != nil {
		return nil, plugin.Invalid("file", "%w", err)
	}
	values := func(indices []int) (all [][]float64) {
		for _, i := range indices {
			all = append(all, columns[i].Values)
		}
		return all
	}
	only := func(indices []int) []float64 { return append(values(indices), nil)[0] }
	t.Use(slices.Concat(c.theta, c.grad, c.step, c.rate, c.run)...)
	l := &log{notes: t.Notes, names: o.Columns, theta: values(c.theta), grad: values(c.grad), step: only(c.step), rate: only(c.rate), momentum: o.Momentum}
	if fixed, ok := o.StepSize.(float64); ok {
		if slices.ContainsFunc(l.rate, func(v float64) bool { return v < 0.99*fixed || v > 1.01*fixed }) {
			l.unusedRate = t.Names[c.rate[0]]
		}
		l.fixedRate, l.rate = fixed, nil
	}
	if c.run != nil {
		l.runColumn = columns[c.run[0]]
	}
	l.group(l.runColumn.Values)
	if err := l.order(t); err != nil {
		return nil, err
	}
	all, total := len(l.runs), 0
	l.runs = slices.DeleteFunc(l.runs, func(r run) bool { return len(r) < 2 || l.observations(r) < 1 })
	for _, r := range l.runs {
		total += l.observations(r)
	}
	if total < fewest {
		return nil, plugin.Invalid(
			"file",
			"%s is too short to use: its %d rows in %d runs give %d gradients, and at least %d are needed",
			t.Path,
			len(l.theta[0]),
			all,
			total,
			fewest,
		)
	}
	if len(l.runs) < all {
		env.Warn(
			"short-runs",
			"%d of the log's %d runs have too few rows to give a gradient, and are left out. Check learner.run_column.",
			all-len(l.runs),
			all,
		)
	}
	return l, nil
}

// group sorts the rows into runs, by each row's run number.
func (l *log) group(numbers []float64) {
	rows := make(run, len(l.theta[0]))
	if numbers == nil {
		numbers = make([]float64, len(rows))
	}
	sizes := make([]int, int(slices.Max(numbers))+1)
	for _, n := range numbers {
		sizes[int(n)]++
	}
	for _, size := range sizes {
		l.runs, rows = append(l.runs, rows[:0:size]), rows[size:]
	}
	for row, n := range numbers {
		l.runs[int(n)] = append(l.runs[int(n)], int32(row))
	}
}

// order sorts each run by step, and refuses steps that cannot be differenced.
func (l *log) order(t *table.Table) error {
	for _, r := range l.runs {
		if l.step != nil {
			slices.SortStableFunc(r, func(a, b int32) int { return cmp.Compare(l.step[a], l.step[b]) })
		}
		for k := range len(r) - 1 {
			switch gap := l.gap(r, k); {
			case gap == 0:
				return plugin.Invalid(
					"run_column",
					"%s: the step counter resets within a run, repeating step %v; name the column that tells runs apart (the log has %.30q)",
					t.Where(int(r[k+1])),
					l.step[r[k]],
					t.Names[:min(20, len(t.Names))],
				)
			case l.grad != nil:
			case gap != 1 && l.momentum > 0:
				return plugin.Invalid(
					"momentum",
					"%s: %v steps pass between rows, and momentum can be undone only if every step is logged",
					t.Where(int(r[k+1])),
					gap,
				)
			case !(l.span(r, k) > 0):
				return plugin.Invalid(
					"step_size",
					"%s: the learning rate is not above 0, so no gradient can be read off this step",
					t.Where(int(r[k])),
				)
			}
		}
	}
	return nil
}
