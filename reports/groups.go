package reports

import (
	"fmt"
	"io"
	"strings"
)

// groupAnswer says whether the groups of runs have one cost.
func (f fit) groupAnswer() string {
	g, fitted := f.Grouping, 0
	for _, e := range g.Groups {
		if !e.Unsupported && len(e.Params)+len(e.Minima) > 0 {
			fitted++
		}
	}
	switch n := len(g.Groups); {
	case g.OddGroup != "":
		return fmt.Sprintf("The %d groups do not share one cost, and %s is the odd one out.", n, g.OddGroup)
	case *g.GroupsDiffer:
		return fmt.Sprintf("The %d groups do not share one cost.", n)
	case fitted < 2:
		return "Under two groups have a fit, so they cannot be compared."
	}
	return fmt.Sprintf("The costs of the %d groups that have a fit do not differ by more than their errors.", fitted)
}

// GroupRows returns a row for each group: its name, and its fitted numbers or else its minima.
func (f fit) GroupRows() (rows [][2]string) {
	for _, name := range f.Grouping.GroupOrder {
		own := fit{Estimator: f.Grouping.Groups[name], Coordinates: f.Coordinates}
		var parts []string
		for _, row := range own.namedParams() {
			parts = append(parts, row.Name+" = "+plusMinus(row.Value, row.SE))
		}
		for _, m := range own.Minima {
			parts = append(parts, fmt.Sprintf("a minimum at %s, with the curvatures %s", plusMinuses(m.At, m.AtSE), plusMinuses(m.Curvatures, m.CurvaturesSE)))
		}
		if parts == nil {
			parts = []string{own.present()}
		}
		rows = append(rows, [2]string{name, strings.Join(parts, "; ")})
	}
	return rows
}

func printGroups(w io.Writer, f fit) {
	t := columns(w)
	fmt.Fprint(t, "\n  group\tthe fit\n")
	for _, row := range f.GroupRows() {
		fmt.Fprintf(t, "  %s\t%s\n", oneLine(row[0]), oneLine(row[1]))
	}
	t.Flush()
}
