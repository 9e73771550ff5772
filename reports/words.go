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
	"section": func(all []result.Figure, sampler string, names ...string) []result.Figure {
		return slices.DeleteFunc(slices.Clone(all), func(f result.Figure) bool {
			return f.Sampler != sampler || names != nil && !slices.ContainsFunc(names, func(name string) bool {
				return strings.HasPrefix(strings.TrimPrefix(f.Name, sampler+"-"), name)
			})
		})
	},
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

func scored(r *result.Result) bool {
	return slices.ContainsFunc(r.Order, func(name string) bool { return r.Samplers[name].W2 != nil })
}

// verdict says in a few words how a sampler did. No sampler with a warning reads as clean.
func verdict(r *result.Result, s *result.Sampler) string {
	switch {
	case s.Status != "ok":
		return "failed"
	case s.Diagnostics == nil:
		return "sampled"
	case slices.ContainsFunc(s.Warnings, func(w result.Warning) bool { return w.Code == "frozen" }):
		return "frozen"
	case len(s.Warnings) > 0 || s.Passive && len(r.Learner.Warnings) > 0:
		return "see the warnings"
	case s.W2 == nil:
		return "no sign of trouble"
	case s.W2.AtFloor:
		return "as good as exact"
	}
	return "near the target"
}

func headline(r *result.Result) string {
	var failed, doubtful, good []string
	for _, name := range r.Order {
		switch s := r.Samplers[name]; verdict(r, s) {
		case "failed":
			failed = append(failed, name)
		case "frozen", "see the warnings":
			doubtful = append(doubtful, name)
		case "as good as exact", "near the target":
			good = append(good, name)
		}
	}
	learner, sentence := cmp.Or(r.Learner, &result.Learner{}), ""
	if learner.Error != "" {
		failed = append([]string{"the learner"}, failed...)
	}
	switch {
	case failed != nil:
		sentence = "The run failed in " + strings.Join(failed, ", ") + "."
	case doubtful != nil:
		sentence = "Read the warnings before you trust " + strings.Join(doubtful, ", ") + "."
	case len(learner.Warnings) > 0:
		sentence = "Read the warnings before you trust this run."
	case good != nil:
		return "It worked: the draws lie at or near the target, and nothing drew a warning."
	case len(r.Order) > 0:
		return "Nothing drew a warning. With no true law to score against, that is no proof."
	default:
		return "The run finished, and nothing drew a warning."
	}
	if good != nil {
		sentence += " The draws of " + strings.Join(good, ", ") + " lie at or near the target."
	}
	return sentence
}

// A remark is a warning or a missed expectation, and whom it is about.
type remark struct{ Who, Text string }

func advice(r *result.Result) (all []remark) {
	add := func(who string, warnings []result.Warning) {
		for _, w := range warnings {
			all = append(all, remark{who, w.Text})
		}
	}
	if r.Learner != nil {
		add("learner", r.Learner.Warnings)
	}
	for _, name := range r.Order {
		add(name, r.Samplers[name].Warnings)
	}
	return all
}

// problems returns the first rows of a sweep that are not ok.
func problems(s *result.Sweep) []result.Row {
	rows := slices.DeleteFunc(slices.Clone(s.Rows), func(row result.Row) bool { return row.Status == "ok" })
	return rows[:min(len(rows), 20)]
}
