package main

import (
	"encoding/json"
	"html"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"github.com/qsim-project/qsim/framework/result"
)

// plainWords lists the everyday words that reports use. QSIM_UPDATE=1 adds the new ones, for review:
// a term of art belongs in reports/glossary.toml instead. Symbols and single letters are never added.
const plainWords = "testdata/plain-words.txt"

var (
	notProse = regexp.MustCompile(`(?s)<head>.*?</head>|<h1>.*?</h1>|<code.*?</code>|<[^>]*>`)
	entry    = regexp.MustCompile(`<dt [^>]*>(.*?)</dt>`)
	svgText  = regexp.MustCompile(`<text[^>]*>([^<…]*)</text>`)
	// A word with _ or a dot inside is the name of a setting or of a file.
	setting      = regexp.MustCompile(`[\w-]+([._][a-zA-Z][\w-]*)+|\de[+-]\d+`)
	wordOrSymbol = regexp.MustCompile(`[a-zA-Z][a-zA-Z0-9]*('[a-z]+)?|[^\x00-\x7f−–…“”·×≥≤²⁴∞\pM₀]`)
)

var glossaryPatterns = sync.OnceValue(func() (entries map[string]struct{ Match *regexp.Regexp }) {
	must(toml.DecodeFile(checkout()+"/reports/glossary.toml", &entries))
	return entries
})

// unexplained returns the words and symbols of a page and its figures that are not in the page's own glossary.
// Those in known are left out.
func unexplained(page, figures string, known []string) []string {
	text := html.UnescapeString(notProse.ReplaceAllString(page, " "))
	for _, label := range svgText.FindAllStringSubmatch(figures, -1) {
		text += " " + html.UnescapeString(label[1])
	}
	text = setting.ReplaceAllString(text, " ")
	for _, found := range entry.FindAllStringSubmatch(page, -1) {
		name := html.UnescapeString(found[1])
		text = glossaryPatterns()[name].Match.ReplaceAllString(text, " ")
		known = append(known, name)
	}
	explained := map[string]bool{"s": true} // as in "the learner's"
	for _, word := range wordOrSymbol.FindAllString(strings.Join(known, " "), -1) {
		explained[strings.ToLower(word)] = true
	}
	var left []string
	for _, word := range wordOrSymbol.FindAllString(text, -1) {
		if word = strings.TrimSuffix(strings.ToLower(word), "'s"); !explained[word] {
			left = append(left, word)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(left)))
}

var updatingWords sync.Mutex

// wantExplained checks the report in a folder. The names that its scenario chose need no explaining.
func (s shell) wantExplained(dir string, names ...string) {
	s.Helper()
	var r result.Result
	if text, err := os.ReadFile(s.path(dir + "/result.json")); err == nil && json.Unmarshal(text, &r) == nil {
		names = slices.Concat(names, r.Order, r.EstimatorOrder, r.Coordinates)
	}
	if r.MDP != nil {
		names = slices.Concat(names, r.MDP.States, r.MDP.Actions)
	}
	for _, e := range r.Estimators {
		names = slices.AppendSeq(names, maps.Keys(e.Params))
	}
	for name, e := range r.Groups {
		names = slices.AppendSeq(append(names, name), maps.Keys(e.Params))
	}
	page, figures := s.read(dir+"/report.html"), s.want(0, "find "+dir+" -maxdepth 2 -name '*.svg' -exec cat {} +")
	updatingWords.Lock()
	defer updatingWords.Unlock()
	plain := strings.Fields(string(must(os.ReadFile(plainWords))))
	left := unexplained(page, figures, slices.Concat(names, plain))
	if os.Getenv("QSIM_UPDATE") != "" {
		plain = append(plain, slices.DeleteFunc(slices.Clone(left), func(word string) bool { return utf8.RuneCountInString(word) == 1 })...)
		slices.Sort(plain)
		os.WriteFile(plainWords, []byte(strings.Join(plain, "\n")+"\n"), 0o644)
		left = unexplained(page, figures, slices.Concat(names, plain))
	}
	if len(left) > 0 {
		s.Errorf("the report in %s does not explain %q", dir, left)
	}
}

func TestReportsExplainTheirTerms(t *testing.T) {
	costly(t)
	for _, name := range builtinNames() {
		t.Run(name, func(t *testing.T) {
			if !slices.Contains([]string{"killed-ou", "training-log", "gridworld"}, name) {
				costly(t)
			}
			s := newShell(t)
			s.want(0, "qsim run --out run "+name)
			s.wantExplained("run")
		})
	}
}

func TestAnUnexplainedTermIsFound(t *testing.T) {
	const page = `<p>The W2 of the ergodic χ</p><code>kurtosis</code><dt id="term-1">W2</dt>`
	if got := unexplained(page, "<text>floor</text>", []string{"the", "of"}); !slices.Equal(got, []string{"ergodic", "floor", "χ"}) {
		t.Error(got)
	}
}
