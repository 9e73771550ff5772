package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// A footer holds back the rows that look like a spreadsheet's totals, until it is known whether they end the table.
type footer struct {
	add    func(record) bool // takes a row as data
	held   []record
	inData []string // labels that have turned out to be data, such as a category "all"
}

var summaryLabel = regexp.MustCompile(`(?i)^((grand )?totals?|sum|mean|average|avg|all):?$`)

// label returns the cell that marks a row as a summary, or "".
func (f *footer) label(r record) string {
	for _, cell := range r.cells {
		if cell != "" && cell[0] >= 'A' && len(cell) < 14 && summaryLabel.MatchString(cell) && !slices.Contains(f.inData, cell) {
			return cell
		}
	}
	return ""
}

func (f *footer) take(r record) bool {
	if label := f.label(r); label != "" && !slices.ContainsFunc(f.held, func(h record) bool { return f.label(h) == label }) {
		f.held = append(f.held, record{r.line, slices.Clone(r.cells)})
		return true
	}
	for _, h := range f.held {
		f.inData = append(f.inData, f.label(h))
		if !f.add(h) {
			return false
		}
	}
	f.held = nil
	return f.add(r)
}

// finish leaves out the last rows if they sum up those above. One that is called a total and is none is refused.
func (f *footer) finish(s *scan, l *layout) error {
	for _, r := range f.held {
		label := f.label(r)
		numbers, summaries := countSummaries(r, l, s.cells)
		switch total := strings.Contains(strings.ToLower(label), "total"); {
		case summaries > 0 && (total || summaries == numbers) || total && numbers == 0:
			s.table.note("line %d, %q, sums up the rows above it, and is left out", r.line, label)
		case total:
			return fmt.Errorf("line %d is labelled %q, but holds no column's sum; delete it, or rename it if it is data", r.line, label)
		default:
			f.add(r)
		}
	}
	return nil
}

// countSummaries counts a row's numbers, and those that are their column's sum or mean, up to rounding.
func countSummaries(r record, l *layout, readers []*cells) (numbers, summaries int) {
	for i, c := range readers {
		if c == nil || c.codes != nil || l.named[i] >= len(r.cells) || !numeric(r.cells[l.named[i]]) {
			continue
		}
		v, _ := number(r.cells[l.named[i]])
		numbers++
		for _, n := range []float64{1, c.count} {
			if math.Abs(v-c.sum/n) <= 0.005*c.size/n {
				summaries++
				break
			}
		}
	}
	return numbers, summaries
}
