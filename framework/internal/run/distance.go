package run

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
)

// A sample is the points of one table, and their weights if it has any.
type sample struct {
	names   []string
	points  vec.Block
	weights vec.Row
}

// indexName matches the columns with which samplers number their draws. Stan's own end in two underscores.
var indexName = regexp.MustCompile(`(?i)^\.?(chain|draw|index|iter|iteration|sample|step|run|id)$|__$`)

// Distance returns the exact 2-Wasserstein distance between the rows of two tables.
func Distance(pathA, pathB, weights string, options Options) (float64, error) {
	o := newRunner(options)
	a, err := o.readSample(pathA, weights, nil)
	if err != nil {
		return 0, badInput(err)
	}
	b, err := o.readSample(pathB, weights, a.names)
	switch {
	case err != nil:
		return 0, badInput(err)
	case a.points.Dim != b.points.Dim:
		return 0, badInput(fmt.Errorf("%s has %d columns, but %s has %d", pathA, a.points.Dim, pathB, b.points.Dim))
	case weights == "":
		return wasserstein.Exact(a.points, b.points), nil
	case a.weights == nil && b.weights == nil:
		return 0, badInput(fmt.Errorf("neither %s nor %s has the column %q", pathA, pathB, weights))
	}
	for path, s := range map[string]*sample{pathA: &a, pathB: &b} {
		if s.weights == nil {
			o.Notice(fmt.Sprintf("%s has no column %q, so its points weigh the same", path, weights))
			s.weights = slices.Repeat(vec.Row{1}, s.points.Len)
		}
	}
	return wasserstein.Weighted(a.points, b.points, a.weights, b.weights), nil
}

// readSample reads a table's coordinates, in the order of the given names if it has just those.
func (o *runner) readSample(path, weights string, order []string) (s sample, _ error) {
	const most = 200_000 // above one dimension
	t, err := table.Open(path)
	if err != nil {
		return s, err
	}
	weight, err := t.Find(weights)
	if err != nil {
		weight = -1
	}
	if i, err := t.Find("weight"); err == nil && weights == "" {
		o.Notice(fmt.Sprintf("%s: the column %q is taken for a coordinate; if it holds weights, add --weights %[2]s", path, t.Names[i]))
	}
	columns := slices.DeleteFunc(t.All(), func(i int) bool { return i == weight || indexName.MatchString(t.Names[i]) })
	if len(columns) == 0 {
		return s, fmt.Errorf("%s has no column of coordinates: %q only number or weigh its rows", path, t.Names)
	}
	columns = t.Order(columns, order)
	for _, i := range columns {
		s.names = append(s.names, t.Names[i])
	}
	if weight >= 0 {
		columns = append(columns, weight)
	}
	t.Use(columns...)
	all, err := t.Points(columns)
	if err != nil {
		return s, err
	}
	o.notices(t.Notes)
	if s.points = all.Rows(0, len(s.names)); s.points.Dim > 1 && all.Len > most {
		return s, fmt.Errorf("%s has %d rows, above the limit of %d for exact transport; take a subsample", path, all.Len, most)
	}
	if weight >= 0 {
		if s.weights = all.Row(all.Dim - 1); s.weights.Min() < 0 || s.weights.Max() == 0 {
			return s, fmt.Errorf("%s: the weights in %q must not be negative, or all 0; if they are logarithms, exponentiate them", path, t.Names[weight])
		}
	}
	return s, nil
}
