package reports

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
)

var functions = template.FuncMap{
	"text":       escape,
	"code":       fence,
	"identifier": identifier,
	"n":          number,
	"ns":         numbers,
	"rough":      rough,
	"percent":    percent,
	"power":      power,
	"chance":     english.Chance,
	"count":      english.Count,
	"plural":     english.CountOf,
	"pm":         plusMinus,
	"pms":        plusMinuses,
	"settings":   settings,
	"formulas":   formulas,
	"inferred":   inferred,
	"plugins":    plugins,
	"inputs":     inputs,
	"shell":      shell,
	"box":        box,
	"best":       bestActions, "uncertain": uncertain,
	"decay":     decay,
	"join":      strings.Join,
	"path":      url.PathEscape,
	"direction": result.Direction,
	"inc":       func(n int) int { return n + 1 },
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

var notInNames = regexp.MustCompile(`[^\pL\pN._-]`)

// identifier makes a name safe between backticks.
func identifier(name string) string { return notInNames.ReplaceAllString(name, "?") }

// list joins some parts with commas, and the last two with a word.
func list(parts []string, word string) string { return english.List(parts, word) }

var plainWord = regexp.MustCompile(`^[\w./=:,+@%-]+$`)

// shell writes a command of qsim as a shell takes it.
func shell(arguments []string) string {
	line := "qsim"
	for _, word := range arguments {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line += " " + word
	}
	return line
}

// settings writes a line for each setting.
func settings(options map[string]any) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		text := fmt.Sprint(options[name])
		if list, _ := json.Marshal(options[name]); bytes.HasPrefix(list, []byte("[")) {
			text = strings.ReplaceAll(string(list), ",", ", ")
		}
		lines = append(lines, name+" = "+clip(text, 100))
	}
	return strings.Join(lines, "\n")
}

// formulas writes a scenario's formulas, and the values of its params.
func formulas(sources map[string]string, params map[string]result.Values) (text string) {
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		text += name + " = " + sources[name] + "\n"
	}
	values := map[string]any{}
	for name, v := range params {
		if values[name] = v; len(v) == 1 {
			values[name] = v[0]
		}
	}
	return text + settings(values)
}

func inferred(values map[string]float64) (text string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text += fmt.Sprintf("%s = %.3g\n", name, values[name])
	}
	return text
}

func plugins(all []result.Plugin) (text string) {
	for _, p := range all {
		text += fmt.Sprintf("plugin %s %s, SHA-256 %s\n", p.Name, p.Version, p.SHA256)
	}
	return text
}

func inputs(all []result.Input) (text string) {
	for _, in := range all {
		text += fmt.Sprintf("%s = %s (%s)\n", in.Name, number(in.Value), in.Source)
	}
	return text
}

// box writes the theorem's box. An edge that is too far out to matter is infinite.
func box(intervals [][2]result.Number) string {
	var parts []string
	for _, edges := range intervals {
		low, high := number(edges[0]), number(edges[1])
		if !(edges[0] > -1e100) {
			low = "−∞"
		}
		if !(edges[1] < 1e100) {
			high = "∞"
		}
		parts = append(parts, "["+low+", "+high+"]")
	}
	if alike := slices.Compact(slices.Clone(parts)); len(alike) == 1 && alike[0] == "[−∞, ∞]" {
		return "all of space"
	}
	return strings.ReplaceAll(brief(parts), "], ", "] × ")
}
