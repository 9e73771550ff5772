// Package labels spells and orders the names of states and actions, alike wherever they come from.
package labels

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/qsim-project/qsim/framework/table"
)

// Plain spells a number in one way, so that 1 and 1.0 are one state. One that is too long for a float64 is left as it is.
func Plain(label string) string {
	if v, err := strconv.ParseFloat(label, 64); err == nil && math.Abs(v) < 1<<53 {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return label
}

// Ordered returns the distinct labels: by value if all are numbers, and otherwise as they came.
func Ordered(labels []string) (out []string) {
	values, numbers := map[string]float64{}, true
	for _, label := range labels {
		if _, seen := values[Plain(label)]; !seen {
			v, err := strconv.ParseFloat(label, 64)
			out, values[Plain(label)], numbers = append(out, Plain(label)), v, numbers && err == nil
		}
	}
	if numbers {
		slices.SortStableFunc(out, func(a, b string) int { return cmp.Compare(values[a], values[b]) })
	}
	return out
}

// A Set gives each name a number, in the order in which they come.
type Set struct {
	Names   []string
	Numbers map[string]int
}

// Of returns the set of some names.
func Of(names []string) (s Set) {
	for _, name := range names {
		s.Add(name)
	}
	return s
}

// Add returns a name's number.
func (s *Set) Add(name string) int {
	name = Plain(name)
	number, ok := s.Numbers[name]
	if !ok {
		if s.Numbers == nil {
			s.Numbers = map[string]int{}
		}
		number = len(s.Names)
		s.Names, s.Numbers[name] = append(s.Names, name), number
	}
	return number
}

// InTable reports whether a file is a table with a column action.
func InTable(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a pipe can be read only once
		return false
	}
	t, err := table.Open(path)
	if err != nil {
		return false
	}
	_, err = t.Find("action")
	return err == nil
}

var unseen = regexp.MustCompile(`[\pZ\pC_]|\.$`)

// NearDuplicate names two labels that differ only in case, spaces or marks that do not show, or returns "".
func NearDuplicate(kind string, labels []string) string {
	seen := map[string]string{}
	for _, label := range labels {
		bare := unseen.ReplaceAllString(cases.Fold().String(norm.NFKC.String(label)), "")
		if other, ok := seen[bare]; ok {
			return fmt.Sprintf("the %s %+q and %+q are nearly the same name, so spell them alike if they are one", kind, other, label)
		}
		seen[bare] = label
	}
	return ""
}
