package terms

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/internal/english"
)

// number writes three digits, or all those of a whole part.
func number(v float64) string {
	if size := math.Abs(v); size >= 999.5 && size < 1e9 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func percent(share float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*share, 'g', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

// String writes the value, and the error too if that shows in its digits.
func (e estimate) String() string {
	switch {
	case math.Abs(e.Value) < e.SE && e.SE < 1e-3:
		return "0"
	case e.SE > slack*math.Abs(e.Value):
		return fmt.Sprintf("%s ± %.2g", number(e.Value), e.SE)
	}
	return number(e.Value)
}

// named says which of some numbers a ratio is, or one over, as in "64 times, the batch size". It may return "".
func named(ratio float64, factors map[string]float64) string {
	size, form := ratio, "%s times, %s"
	if ratio < 1 {
		size, form = 1/ratio, "1/%s of it, and %[1]s is %s"
	}
	var matches []string
	for name, factor := range factors {
		if factor > 1 && near(size, factor) {
			matches = append(matches, name)
		}
	}
	if matches == nil {
		return ""
	}
	slices.Sort(matches)
	return fmt.Sprintf(form, number(factors[matches[0]]), strings.Join(matches[:min(2, len(matches))], " or "))
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func names(tensors []tensor) (all []string) {
	for _, t := range tensors {
		all = append(all, t.Name)
	}
	return all
}

// some lists the first few of some names.
func some(all []string) string {
	const most = 4
	if len(all) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(all[:most-1], ", "), len(all)-most+1)
	}
	return list(all)
}

func list(all []string) string { return english.List(all, "and") }

func largestFirst(shares map[string]float64) []string {
	return slices.SortedFunc(maps.Keys(shares), func(a, b string) int {
		return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a, b))
	})
}
