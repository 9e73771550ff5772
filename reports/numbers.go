package reports

import (
	"math"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
)

// number writes three digits of a figure that is exact, or nearly so.
func number(n result.Number) string { return english.Digits(n, 3) }

func rough(n result.Number) string { return english.Rough(n) }

// brief joins the first few of some texts.
func brief(texts []string) string {
	const most = 8
	if len(texts) > most {
		texts = append(texts[:most:most], "…")
	}
	return strings.Join(texts, ", ")
}

func numbers(all []result.Number) string {
	var parts []string
	for _, n := range all {
		parts = append(parts, number(n))
	}
	return brief(parts)
}

func percent(n result.Number) string { return english.Percent(n) }

// power writes a number that is known by its logarithm to the base 10.
func power(log10 result.Number) string {
	if math.Abs(float64(log10)) < 6 {
		return rough(result.Number(math.Pow(10, float64(log10))))
	}
	return "10^" + number(result.Number(math.Round(10*float64(log10))/10))
}

// toPlace writes a value with as many digits as an error of some size allows.
func toPlace(value, size result.Number) string {
	text, _ := rounded(value, size)
	return text
}

// point writes a place with as many digits as its errors allow.
func point(at, se []result.Number) string {
	var parts []string
	for i, v := range at {
		parts = append(parts, toPlace(v, se[i]))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + brief(parts) + ")"
}

// rounded writes a standard error with two digits, or one if that is 3 or more, and its value to the same place.
func rounded(value, se result.Number) (string, string) {
	v, e := float64(value), float64(se)
	switch {
	case !value.Known() || !se.Known():
		return number(value), "–"
	case e <= 1e-7*math.Abs(v): // exact, but for rounding
		return strconv.FormatFloat(v, 'g', 7, 64), strconv.FormatFloat(e, 'g', 1, 64)
	}
	place := int(math.Floor(math.Log10(e / 3)))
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
