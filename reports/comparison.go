package reports

import (
	"fmt"
	"io"
	"strings"

	"github.com/qsim-project/qsim/framework/result"
)

// A comparisonView is a comparison, with the words that its report needs.
type comparisonView struct{ *result.Comparison }

func (comparisonView) Title() string { return "Did two runs have one cost?" }

// Answers give the verdict, where the costs differ, and each one's minima.
func (v comparisonView) Answers() []string {
	all := []string{v.Reason}
	if v.Where != "" {
		all = append(all, v.Where)
	}
	for k, minima := range v.Minima {
		var places []string
		for _, m := range minima {
			places = append(places, plusMinuses(m.At, m.AtSE))
		}
		which := []string{"first", "second"}[k]
		if len(places) == 1 {
			all = append(all, fmt.Sprintf("The %s cost has its minimum at (%s).", which, places[0]))
		} else if places != nil {
			all = append(all, fmt.Sprintf("The %s cost has its minima at (%s).", which, strings.Join(places, ") and (")))
		}
	}
	return all
}

func (v comparisonView) Verdict() result.Verdict {
	if v.Warnings != nil {
		return result.Verdict{Colour: result.Amber, Sentence: "Read the warnings before you trust this."}
	}
	return result.Verdict{Colour: result.Grey, Sentence: "Neither fit drew a warning."}
}

// PrintComparison writes a comparison's verdict.
func PrintComparison(w io.Writer, c *result.Comparison) {
	fmt.Fprintf(w, "%s: ", c.Verdict)
	for _, line := range (comparisonView{c}).Answers() {
		fmt.Fprintln(w, oneLine(line))
	}
	for _, one := range c.Warnings {
		fmt.Fprintln(w, "warning:", oneLine(one.Text))
	}
}
