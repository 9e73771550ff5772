// Package english writes numbers and lists as they stand in a sentence.
package english

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/qsim-project/qsim/framework/result"
)

// Count writes a whole number with commas between its thousands. A setting's value must not be written so.
func Count(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// CountOf writes a number of things, as in "1 run" and "2 runs".
func CountOf(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return Count(n) + " " + thing
}

// Digits writes some digits of a figure, or a dash if it is not known.
func Digits(n result.Number, kept int) string {
	if !n.Known() {
		return "–"
	}
	text := strconv.FormatFloat(float64(n), 'g', kept, 64)
	if v, _ := strconv.ParseFloat(text, 64); math.Abs(v) >= 10 && math.Abs(v) < 1e7 {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return text
}

// Rough writes two digits of a figure that has noise and no error bar.
func Rough(n result.Number) string {
	text := Digits(n, 2)
	if whole, err := strconv.Atoi(text); err == nil {
		return Count(whole)
	}
	return text
}

// Percent writes a share, with a decimal where rounding would hide it.
func Percent(n result.Number) string {
	switch {
	case !n.Known():
		return "–"
	case n >= 0.1 && (n < 0.99 || n >= 1) || n == 0:
		return fmt.Sprintf("%.0f%%", 100*n)
	}
	return fmt.Sprintf("%.1f%%", 100*n)
}

// List joins some parts with commas, and the last with a word such as "and".
func List(parts []string, word string) string {
	last := len(parts) - 1
	if last < 1 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:last], ", ") + " " + word + " " + parts[last]
}

// Chance writes a p-value. The laws that give one are only approximate far out in their tails.
func Chance(p result.Number) string {
	if p < 1e-6 {
		return "under one in a million"
	}
	return Rough(p)
}
