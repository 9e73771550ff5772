package reports

import (
	"fmt"
	"go/token"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
)

// A fit is one estimator's fitted cost, as the report shows it.
type fit struct {
	*result.Estimator
	Name        string
	Coordinates []string
	Evidence    []result.Figure // its figures, less those that show the answer
}

// fits returns the fitted costs of a run. An estimator that failed, or fitted an MDP, has none.
func fits(r *result.Result) (all []fit) {
	for _, name := range r.EstimatorOrder {
		one := fit{Estimator: r.Estimators[name], Name: name, Coordinates: r.Coordinates}
		for _, f := range r.Figures {
			if f.Estimator == name && f.Section != "answer" {
				one.Evidence = append(one.Evidence, f)
			}
		}
		if one.Origin != nil || one.FormulaFree() || one.Grouping != nil {
			all = append(all, one)
		}
	}
	return all
}

var coordinate = regexp.MustCompile(`\bx\b(?:\[(\d+)\])?`)

// Named writes a formula in the coordinates' own names, as the tables have them.
func (f fit) Named(formula string) string {
	return coordinate.ReplaceAllStringFunc(formula, func(use string) string {
		i, err := strconv.Atoi(coordinate.FindStringSubmatch(use)[1])
		if err != nil && len(f.Coordinates) > 1 || i >= len(f.Coordinates) || f.Coordinates[i] == fmt.Sprint("x", i) {
			return use
		} else if strings.ContainsAny(f.Coordinates[i], " +-*/^()") {
			return "“" + f.Coordinates[i] + "”"
		}
		return f.Coordinates[i]
	})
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

// namedParams returns the known numbers whose names a person chose, and which are not terms of a polynomial.
func (f fit) namedParams() []paramRow {
	return slices.DeleteFunc(f.ParamRows(), func(row paramRow) bool {
		name, _, _ := strings.Cut(row.Name, "[")
		return !token.IsIdentifier(name) || name == "x" || !row.Value.Known()
	})
}

// Answer says in a sentence or two what the fit found.
func (f fit) Answer() string {
	if f.FormulaFree() {
		return f.Estimator.Answer
	} else if f.Grouping != nil {
		return f.groupAnswer()
	} else if len(f.Changes) == 0 {
		return f.present()
	}
	return fmt.Sprintf("%s What follows is the cost from step %s on. %s", changeSentence(f.Changes), english.Count(f.Changes[len(f.Changes)-1].Step), f.present())
}

// changeSentence says in a sentence when a cost changed.
func changeSentence(changes []result.Change) string {
	if changes[0].Gradual {
		return "The cost drifts slowly."
	}
	var parts []string
	for _, c := range changes {
		if parts = append(parts, "at step "+english.Count(c.Step)); c.Low < c.High {
			parts[len(parts)-1] += fmt.Sprintf(" (between %s and %s)", english.Count(c.Low), english.Count(c.High))
		}
	}
	return "The cost changed " + list(parts, "and") + "."
}

// Stretches returns a row for each segment: its steps, and what was fitted to them.
func (f fit) Stretches() (rows [][2]string) {
	for _, s := range f.Segments {
		own := fit{Estimator: &result.Estimator{Params: s.Params, Minima: s.Minima}, Coordinates: f.Coordinates}
		rows = append(rows, [2]string{english.Count(s.From) + " to " + english.Count(s.To), own.present()})
	}
	return rows
}

// present describes the cost as it is now.
func (f fit) present() string {
	if f.Unsupported {
		return "The fit does not explain the learner's steps, so it says nothing reliable about the cost."
	}
	const most = 3
	var sentences, parts []string
	named := f.namedParams()
	for _, row := range named {
		parts = append(parts, row.Name+" = "+plusMinus(row.Value, row.SE))
	}
	if len(named) > 2*most {
		sentences = append(sentences, fmt.Sprintf("The %d unknown numbers of the learner's cost were fitted, and are listed below.", len(named)))
	} else if parts != nil {
		sentences = append(sentences, "The learner's cost has "+list(parts, "and")+".")
	}
	parts = nil
	for _, m := range f.Minima {
		parts = append(parts, point(m.At, m.AtSE))
	}
	switch n, brief := len(f.Minima), len(f.Coordinates) <= 5 && len(f.Minima) <= most; {
	case n == 0 && sentences != nil:
	case n == 0 && len(f.Warnings) > 0: // which say why
		sentences = append(sentences, "The data establish no minimum of the learner's cost.")
	case n == 0:
		sentences = append(sentences, "The data establish no minimum of the learner's cost. If it has one, log runs from more widely scattered starts.")
	case n == 1 && brief:
		sentences = append(sentences, "The fitted cost has one minimum, at "+parts[0]+".")
	case n == 1:
		sentences = append(sentences, "The fitted cost has one minimum within the data.")
	case brief:
		sentences = append(sentences, fmt.Sprintf("The fitted cost has %d minima, at %s, lowest first.", n, list(parts, "and")))
	default:
		sentences = append(sentences, fmt.Sprintf("The fitted cost has %d minima within the data.", n))
	}
	if f.Directions > 0 {
		sentences = append(sentences, fmt.Sprintf("It was fitted in the %d leading directions of the %s.", f.Directions, english.Count(len(f.Coordinates))))
	}
	return strings.Join(sentences, " ")
}

// printFit writes a fit for the terminal.
func printFit(w io.Writer, f fit) {
	if f.FormulaFree() {
		printParams(w, f)
		return
	}
	if f.Grouping != nil {
		printGroups(w, f)
		return
	}
	const most = 12 // rows of a table
	fmt.Fprintf(w, "\nThe cost fitted by %s:\n", f.Name)
	if f.Formula != "" {
		fmt.Fprintf(w, "\n  J = %s\n", oneLine(f.Named(f.Formula)))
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
		fmt.Fprintf(t, "  %s\t%s\n", oneLine(f.Named(row.Name)), plusMinus(row.Value, row.SE))
	}
	t.Flush()
	for i, row := range f.Stretches() {
		if i == 0 {
			fmt.Fprint(t, "\n  steps\tthe fit\n")
		}
		fmt.Fprintf(t, "  %s\t%s\n", row[0], oneLine(row[1]))
	}
	t.Flush()
	fmt.Fprintf(w, "\n  model: %s, from %s of %s rows\n", oneLine(f.Model), english.Count(f.RowsUsed), english.Count(f.Rows))
	if h := f.HeldOut; h != nil {
		fmt.Fprintf(w, "  held-out gradients: %s explained; the error beyond noise is %s\n", percent(h.Explained), percent(h.Systematic))
	}
	if s := f.Score; s != nil {
		fmt.Fprintf(w, "  against the true cost: ∇J is off by %s\n", percent(s.GradientError))
	}
	if f.Note != "" {
		fmt.Fprintf(w, "  note: %s\n", oneLine(f.Note))
	}
}
