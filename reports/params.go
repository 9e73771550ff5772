package reports

import (
	"fmt"
	"io"

	"github.com/qsim-project/qsim/framework/result"
)

// FormulaFree reports whether the fit is some numbers with no formula. Its estimator then words the answer.
func (f fit) FormulaFree() bool { return f.Estimator.Answer != "" }

// StretchRows returns the params of each segment, unless they drift and so have no one value on it.
func (f fit) StretchRows() (rows [][]paramRow) {
	if len(f.Changes) == 0 || f.Changes[0].Gradual {
		return nil
	}
	for _, s := range f.Segments {
		rows = append(rows, fit{Estimator: &result.Estimator{Params: s.Params}}.ParamRows())
	}
	return rows
}

// printParams writes such a fit for the terminal.
func printParams(w io.Writer, f fit) {
	t := columns(w)
	fmt.Fprint(t, "\n  parameter\testimate ± standard error\n")
	for _, row := range f.ParamRows() {
		fmt.Fprintf(t, "  %s\t%s\n", oneLine(row.Name), row.Estimate())
	}
	fmt.Fprintln(t)
	for _, test := range f.Tests {
		fmt.Fprintf(t, "  %s\t%s\n", oneLine(test.Name), oneLine(test.Status))
	}
	t.Flush()
}

// Estimate writes a value with its error.
func (row paramRow) Estimate() string {
	if !row.Value.Known() {
		return "withheld"
	}
	return plusMinus(row.Value, row.SE)
}
