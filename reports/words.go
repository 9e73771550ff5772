package reports

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode"

	"github.com/qsim-project/qsim/framework/result"
)

var functions = template.FuncMap{
	"text":      escape,
	"code":      fence,
	"n":         number,
	"ns":        numbers,
	"percent":   percent,
	"count":     count,
	"settings":  settings,
	"join":      strings.Join,
	"path":      url.PathEscape,
	"headline":  headline,
	"verdict":   verdict,
	"advice":    advice,
	"firstLine": firstLine,
	"problems":  problems,
	"scored":    scored,
	"fits":      fits,
	"pm":        plusMinus,
	"pms":       plusMinuses,
	"direction": result.Direction,
	"inc":       func(n int) int { return n + 1 },
	"section":   section,
}

// section returns the figures of one section, which belongs to a sampler or, without one, to the whole run.
func section(all []result.Figure, sampler, name string) []result.Figure {
	return slices.DeleteFunc(slices.Clone(all), func(f result.Figure) bool {
		return f.Sampler != sampler || f.Estimator != "" || cmp.Or(f.Section, "draws") != name
	})
}

// oneLine drops what would break a line, or a document.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}, text)
}

var escaper = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`,
	"~", `\~`, "#", `\#`, "$", `\$`, "@", `\@`, "://", `\://`, "www.", `www\.`,
)

// escape makes text that Markdown shows as it is, anywhere but at a line's start.
func escape(text string) string { return escaper.Replace(oneLine(text)) }

// fence makes a block of code that nothing in the text can close.
func fence(text string) string {
	bar := "```"
	for strings.Contains(text, bar) {
		bar += "`"
	}
	return bar + "text\n" + strings.TrimSpace(text) + "\n" + bar
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func number(n result.Number) string {
	switch size := math.Abs(float64(n)); {
	case !n.Known():
		return "–"
	case size >= 1000 && size < 1e7:
		return strconv.FormatFloat(float64(n), 'f', 0, 64)
	}
	return strconv.FormatFloat(float64(n), 'g', 3, 64)
}

func numbers(all []result.Number) string {
	var parts []string
	for _, n := range all[:min(len(all), 8)] {
		parts = append(parts, strconv.FormatFloat(float64(n), 'g', 4, 64))
	}
	if len(all) > len(parts) {
		parts = append(parts, "…")
	}
	return strings.ReplaceAll(strings.Join(parts, ", "), "NaN", "–")
}

func percent(n result.Number) string {
	if !n.Known() {
		return "–"
	}
	return fmt.Sprintf("%.1f%%", 100*n)
}

func count(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func settings(options map[string]any) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		text := fmt.Sprint(options[name])
		if list, _ := json.Marshal(options[name]); bytes.HasPrefix(list, []byte("[")) {
			text = strings.ReplaceAll(string(list), ",", ", ")
		}
		parts = append(parts, fmt.Sprintf("%s = %.120s", name, text))
	}
	return strings.Join(parts, ", ")
}

// problems returns the first rows of a sweep that are not ok.
func problems(s *result.Sweep) []result.Row {
	rows := slices.DeleteFunc(slices.Clone(s.Rows), func(row result.Row) bool { return row.Status == "ok" })
	return rows[:min(len(rows), 20)]
}
