package reports

import (
	"fmt"
	"go/token"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/result"
)

// A fit is one estimator's fitted cost, as the report shows it.
type fit struct {
	*result.Estimator
	Name        string
	Coordinates []string
	// Pictures show the answer, and Evidence backs it.
	Pictures, Evidence []result.Figure
}

// fits returns the fitted costs of a run. An estimator that failed, or fitted an MDP, has none.
func fits(r *result.Result) (all []fit) {
	for _, name := range r.EstimatorOrder {
		one := fit{Estimator: r.Estimators[name], Name: name, Coordinates: r.Coordinates}
		for _, f := range r.Figures {
			if f.Estimator == name && f.Section == "answer" {
				one.Pictures = append(one.Pictures, f)
			} else if f.Estimator == name {
				one.Evidence = append(one.Evidence, f)
			}
		}
		if one.Origin != nil {
			all = append(all, one)
		}
	}
	return all
}

// A paramRow is one number of one param.
type paramRow struct {
	Name      string
	Value, SE result.Number
}

// ParamRows lists the params' numbers, in the order of their names.
func (f fit) ParamRows() (rows []paramRow) {
	for _, name := range slices.Sorted(maps.Keys(f.Params)) {
		p := f.Params[name]
		for i, v := range p.Value {
			row := paramRow{name, v, p.SE[i]}
			if len(p.Value) > 1 {
				row.Name = fmt.Sprintf("%s[%d]", name, i)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// Answer says in a sentence or two what the fit found.
func (f fit) Answer() string {
	if f.Unsupported {
		return "The fit does not explain the learner's steps, so it says nothing reliable about the cost."
	}
	const most = 3
	var sentences, parts []string
	if rows := f.ParamRows(); len(rows) <= most {
		for _, row := range rows {
			if token.IsIdentifier(row.Name) && row.Name != "x" && row.Value.Known() { // a name that a person chose, and not a term of the formula
				parts = append(parts, row.Name+" = "+plusMinus(row.Value, row.SE))
			}
		}
	}
	if parts != nil {
		sentences = append(sentences, "The learner's cost has "+list(parts)+".")
	}
	parts = nil
	for _, m := range f.Minima {
		parts = append(parts, point(m.At, m.AtSE))
	}
	switch n, brief := len(f.Minima), len(f.Coordinates) <= 5 && len(f.Minima) <= most; {
	case n == 0 && sentences != nil:
	case n == 0:
		sentences = append(sentences, "The data establish no minimum of the learner's cost.")
	case n == 1 && brief:
		sentences = append(sentences, "The fitted cost has one minimum, at "+parts[0]+".")
	case n == 1:
		sentences = append(sentences, "The fitted cost has one minimum within the data.")
	case brief:
		sentences = append(sentences, fmt.Sprintf("The fitted cost has %d minima, at %s, lowest first.", n, list(parts)))
	default:
		sentences = append(sentences, fmt.Sprintf("The fitted cost has %d minima within the data.", n))
	}
	if f.Directions > 0 {
		sentences = append(sentences, fmt.Sprintf("It was fitted in the %d leading directions of the %s.", f.Directions, count(len(f.Coordinates))))
	}
	return strings.Join(sentences, " ")
}

func list(parts []string) string {
	last := len(parts) - 1
	if last == 0 {
		return parts[0]
	}
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}

// point writes a place with as many digits as its errors allow.
func point(at, se []result.Number) string {
	var parts []string
	for i, v := range at {
		value, _ := rounded(v, se[i])
		parts = append(parts, value)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// rounded writes a standard error with two digits, and its value to the same place.
func rounded(value, se result.Number) (string, string) {
	v, e := float64(value), float64(se)
	switch {
	case !value.Known() || !se.Known():
		return number(value), "–"
	case e <= 1e-7*math.Abs(v): // exact, but for rounding
		return strconv.FormatFloat(v, 'g', 7, 64), strconv.FormatFloat(e, 'g', 1, 64)
	}
	place := int(math.Floor(math.Log10(e))) - 1
	unit := math.Pow10(place)
	write := func(x float64) string {
		x = math.Round(x/unit)*unit + 0 // which turns −0 into 0
		if place < -7 || place > 5 {
			return strconv.FormatFloat(x, 'g', 8, 64)
		}
		return strconv.FormatFloat(x, 'f', max(0, -place), 64)
	}
	return write(v), write(e)
}

// plusMinus writes an estimate with its standard error.
func plusMinus(value, se result.Number) string {
	v, e := rounded(value, se)
	if !se.Known() {
		return v
	}
	return v + " ± " + e
}

// plusMinuses writes a few estimates. Of many, it writes the first and the last.
func plusMinuses(values, se []result.Number) string {
	const most = 6
	var parts []string
	for i, v := range values {
		if len(values) <= most || i < 2 || i == len(values)-1 {
			parts = append(parts, plusMinus(v, se[i]))
		} else if i == 2 {
			parts = append(parts, "…")
		}
	}
	return strings.Join(parts, ", ")
}

// printFit writes a fit for the terminal.
func printFit(w io.Writer, f fit) {
	const most = 12 // rows of a table
	fmt.Fprintf(w, "%s: %s\n", f.Name, oneLine(f.Answer()))
	if f.Formula != "" {
		fmt.Fprintf(w, "\n  J = %s\n", oneLine(f.Formula))
	}
	t := columns(w)
	for i, m := range f.Minima[:min(most, len(f.Minima))] {
		depth := plusMinus(m.Cost, m.CostSE)
		if i == 0 {
			fmt.Fprint(t, "\n  minimum\tat\tabove the lowest\tcurvatures\n")
			depth = "0"
		}
		fmt.Fprintf(t, "  %d\t%s\t%s\t%s\n", i+1, plusMinuses(m.At, m.AtSE), depth, plusMinuses(m.Curvatures, m.CurvaturesSE))
	}
	t.Flush()
	rows := f.ParamRows()
	for i, row := range rows[:min(most, len(rows))] {
		if i == 0 {
			fmt.Fprint(t, "\n  parameter\testimate ± standard error\n")
		}
		fmt.Fprintf(t, "  %s\t%s\n", oneLine(row.Name), plusMinus(row.Value, row.SE))
	}
	t.Flush()
	fmt.Fprintf(w, "\n  model: %s, from %s of %s rows\n", oneLine(f.Model), count(f.RowsUsed), count(f.Rows))
	if h := f.HeldOut; h != nil {
		fmt.Fprintf(w, "  held-out gradients: %s explained; the error beyond noise is %s\n", percent(h.Explained), percent(h.Systematic))
	}
	if s := f.Score; s != nil {
		fmt.Fprintf(w, "  against the true cost: ∇J is off by %s\n", percent(s.GradientError))
	}
	fmt.Fprintln(w)
}
