package reports

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"
)

// A term is an entry of glossary.toml.
type term struct {
	Name, Text string
	Match      *regexp.Regexp // its uses
	Quiet      bool           // it is also an everyday word, or a likely name, so its uses are not linked
	ID         string         // of its place in the page
}

var glossary = sync.OnceValue(func() (terms []term) {
	var entries map[string]term
	if _, err := toml.DecodeFS(assets, "glossary.toml", &entries); err != nil {
		panic(err) // the file is part of the program
	}
	byName := func(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) }
	for i, name := range slices.SortedFunc(maps.Keys(entries), byName) {
		t := entries[name]
		t.Name, t.ID = name, fmt.Sprint("term-", i+1)
		terms = append(terms, t)
	}
	return terms
})

// termsIn returns the terms that a text uses, and those that their explanations use.
func termsIn(text string) []term {
	used := map[string]bool{}
	for text != "" {
		explanations := ""
		for _, t := range glossary() {
			if !used[t.Name] && t.Match.MatchString(text) {
				used[t.Name] = true
				explanations += t.Text + "\n"
			}
		}
		text = explanations
	}
	return slices.DeleteFunc(slices.Clone(glossary()), func(t term) bool { return !used[t.Name] })
}
