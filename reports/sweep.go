package reports

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/result"
)

// A sweepView is a sweep, with the words that its report needs.
type sweepView struct{ *result.Sweep }

// Answers give any of the theorem's rates, and say for each sampler how the settings made a difference, and which is best.
func (v sweepView) Answers() (all []string) {
	for _, rate := range v.Rates {
		all = append(all, rateSentence(rate))
	}
	for _, best := range v.Best {
		switch w2 := plusMinus(best.W2, best.Margin); {
		case best.Others == 0:
			all = append(all, fmt.Sprintf("The W2 of %s is %s.", best.Sampler, w2))
		case best.Tied == best.Others:
			all = append(all, fmt.Sprintf("For %s, the settings differ by no more than their noise.", best.Sampler))
		default:
			all = append(all, fmt.Sprintf("For %s, W2 %sis least at %s.", best.Sampler, v.trends(best.Sampler), v.Choice(best)))
		}
	}
	if all == nil {
		all = append(all, "No cell has a W2 to compare, so each cell's own result is listed below.")
	}
	return all
}

// trends returns the start of a sentence on how a sampler's W2 goes, or nothing.
func (v sweepView) trends(sampler string) string {
	var parts []string
	for _, t := range v.Trends {
		if t.Sampler == sampler {
			parts = append(parts, t.Shape+" as "+t.Key+" grows")
		}
	}
	if parts == nil {
		return ""
	}
	return strings.Join(parts, ", and ") + ". It "
}

// Choice names a best setting, unless noise alone could have chosen it.
func (v sweepView) Choice(best result.Best) string {
	var parts []string
	for i, value := range best.Values {
		parts = append(parts, v.Keys[i]+" = "+value)
	}
	switch setting := strings.Join(parts, ", "); {
	case best.Others == 0:
		return cmp.Or(setting, "the only one")
	case best.Tied == best.Others:
		return "none stands out"
	case best.Tied > 0:
		return fmt.Sprintf("%s (noise cannot tell it from %d of the other %d)", setting, best.Tied, best.Others)
	default:
		return setting
	}
}

// Causes returns the first few different reasons for which cells failed.
func (v sweepView) Causes() (all []string) {
	seen := map[string]bool{}
	for _, row := range v.Rows {
		if cause := cmp.Or(firstLine(row.Error), row.Status); row.Status != "ok" && !seen[cause] && len(all) < 5 {
			seen[cause] = true
			all = append(all, row.Cell+" "+row.Status+": "+firstLine(row.Error))
		}
	}
	return all
}

// A cellRow gathers the rows of one cell.
type cellRow struct {
	result.Row
	Name, Summary string
}

// Listed returns a row for each cell. Of too many, it leaves out the clean ones first.
func (v sweepView) Listed() (cells []cellRow) {
	const most = 1000
	for _, row := range v.Rows {
		if len(cells) == 0 || cells[len(cells)-1].Cell != row.Cell {
			cells = append(cells, cellRow{Row: row, Name: path.Base(row.Cell), Summary: summarise(row)})
			continue
		}
		cell := &cells[len(cells)-1]
		cell.Warnings = slices.Compact(slices.Sorted(slices.Values(slices.Concat(cell.Warnings, row.Warnings))))
		cell.Summary += "; " + summarise(row)
		if row.Status != "ok" {
			cell.Status = row.Status
		}
	}
	excess := len(cells) - most
	cells = slices.DeleteFunc(cells, func(c cellRow) bool {
		clean := c.Status == "ok" && len(c.Warnings) == 0
		if clean {
			excess--
		}
		return clean && excess >= 0
	})
	return cells[:min(most, len(cells))]
}

// summarise gives a row's main figure.
func summarise(row result.Row) string {
	figure := "done"
	switch {
	case row.Status != "ok":
		figure = row.Status
	case row.W2.Known():
		figure = "W2 " + rough(row.W2)
	case row.Lambda0.Known():
		figure = "decay rate " + number(row.Lambda0)
	case row.GradientError.Known():
		figure = "gradient off by " + percent(row.GradientError)
	case row.AdvantageError.Known():
		figure = "advantages off by " + percent(row.AdvantageError)
	}
	return strings.TrimPrefix(cmp.Or(row.Sampler, row.Estimator)+": "+figure, ": ")
}
