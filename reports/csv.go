package reports

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/result"
	tables "github.com/qsim-project/qsim/framework/table"
)

// table writes rows as CSV. Text that a spreadsheet would run as a formula gets a ' in front.
func table(rows [][]string) []byte {
	var out bytes.Buffer
	writer := csv.NewWriter(&out) // a buffer cannot fail
	for _, row := range rows {
		row = slices.Clone(row)
		for i, text := range row {
			row[i] = tables.ForSheet(text)
		}
		writer.Write(row)
	}
	writer.Flush()
	return out.Bytes()
}

// cell returns the value at an index in full precision, or nothing if there is no finite one.
func cell[T ~float64](values []T, i int) string {
	if i >= len(values) || values[i]-values[i] != 0 {
		return ""
	}
	return strconv.FormatFloat(float64(values[i]), 'g', -1, 64)
}

func figureCSV(f result.Figure) []byte {
	if f.Table != nil {
		return table(f.Table)
	}
	if g := f.Grid; g.Values != nil {
		at := func(axis result.Axis, values []float64, i int) string {
			if axis.Ticks != nil {
				return axis.Ticks[i]
			}
			return cell(values, i)
		}
		axes := 1 + min(1, len(g.Y))
		rows := [][]string{slices.Concat([]string{f.X.Label, f.Y.Label}[:axes], g.Names)}
		for j := range g.Values[0] {
			row := []string{at(f.X, g.X, j%len(g.X)), at(f.Y, g.Y, j/len(g.X))}[:axes]
			for _, values := range g.Values {
				row = append(row, cell(values, j))
			}
			rows = append(rows, row)
		}
		return table(rows)
	}
	rows := [][]string{{"series", f.X.Label, f.Y.Label, "low", "high"}}
	for _, s := range f.Series {
		for j := range s.Y {
			if s.Label != "" {
				rows = append(rows, []string{s.Label, cell(s.X, j), cell(s.Y, j), cell(s.Low, j), cell(s.High, j)})
			}
		}
	}
	return table(rows)
}

// summaryCSV has a line for each row of a sweep. Each fitted param that is one number has two columns at the end.
func summaryCSV(s *result.Sweep) []byte {
	const fixed = "seed sampler status w2 w2_floor cost_rmse lambda0 advantage_error verdict warnings error estimator gradient_error"
	var params []string
	for _, r := range s.Rows {
		for _, name := range slices.Sorted(maps.Keys(r.Params)) {
			if len(r.Params[name].Value) == 1 && !slices.Contains(params, name) {
				params = append(params, name)
			}
		}
	}
	header := slices.Concat([]string{"cell"}, s.Keys, strings.Fields(fixed))
	for _, name := range params {
		header = append(header, "fitted."+name, "fitted."+name+".se")
	}
	rows := [][]string{header}
	for _, r := range s.Rows {
		row := slices.Concat([]string{r.Cell}, r.Values, []string{fmt.Sprint(r.Seed), r.Sampler, r.Status})
		figures := []result.Number{r.W2, r.Floor, r.CostRMSE, r.Lambda0, r.AdvantageError}
		for i := range figures {
			row = append(row, cell(figures, i))
		}
		row = append(row, r.Verdict, strings.Join(r.Warnings, " "), firstLine(r.Error), r.Estimator, cell([]result.Number{r.GradientError}, 0))
		for _, name := range params {
			row = append(row, cell(r.Params[name].Value, 0), cell(r.Params[name].SE, 0))
		}
		rows = append(rows, row)
	}
	return table(rows)
}
