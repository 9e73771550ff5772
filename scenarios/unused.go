package scenarios

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/qsim-project/qsim/framework/table"
)

// Unused is what a scenario gives to no effect.
type Unused struct {
	// Params holds those that no formula or setting names, each with whether the file declares it.
	Params map[string]bool
	// Notes has a sentence about each table that has rows or columns left out.
	Notes []string
	// Columns lists the columns that are used, by the dotted key of their table.
	Columns map[string][]string
	// Ends names the column of an MDP's table that was left out because of [Options.Format1].
	Ends string
}

// texts returns all the strings within a value of the scenario.
func texts(value any) (all []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case []any:
		for _, item := range v {
			all = append(all, texts(item)...)
		}
	case map[string]any:
		for key, item := range v {
			if key != "qsim" { // which lists options' names
				all = append(all, texts(item)...)
			}
		}
	}
	return all
}

// findUnused goes by the words in the scenario's texts, since a plugin's formulas are compiled only by that plugin.
func (top section) findUnused(s *Scenario) {
	var all []string
	for key, value := range top.table {
		if !slices.Contains([]string{"title", "params", "data"}, strings.ToLower(key)) {
			all = append(all, texts(value)...)
		}
	}
	words := map[string]bool{}
	for k := 0; k < len(all); k++ { // a param that is used brings in its own formula
		for _, name := range word.FindAllString(all[k], -1) {
			if _, isParam := top.params[name]; isParam && !words[name] {
				all = append(all, texts(top.sub("params").raw(name))...)
			}
			words[name] = true
		}
	}
	s.Unused = Unused{Params: map[string]bool{}, Columns: top.used, Ends: top.droppedEnds}
	for name := range top.params {
		if !words[name] {
			s.Unused.Params[name] = slices.ContainsFunc(top.source.order[:top.source.written], func(key toml.Key) bool {
				return len(key) == 2 && strings.EqualFold(key[0], "params") && key[1] == name
			})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(top.data)) {
		if t := top.data[name]; words[name] {
			top.used["data."+name] = t.Use(namedColumns(t, strings.Join(all, "\n"))...)
			top.notes = append(top.notes, t.Notes...)
		} else {
			top.notes = append(top.notes, fmt.Sprintf("no formula uses the table data.%s", name))
		}
	}
	s.Unused.Notes = top.notes
}

var columnUse = regexp.MustCompile(`\.([\pL_][\pL\d_]*)|"([^"]*)"|'([^']*)'`)

// namedColumns returns the columns that some formulas name after a dot, or match in quotes.
func namedColumns(t *table.Table, formulas string) []int {
	patterns := []string{}
	for _, use := range columnUse.FindAllStringSubmatch(formulas, -1) {
		patterns = append(patterns, strings.ReplaceAll(regexp.QuoteMeta(use[1]+use[2]+use[3]), `\*`, ".*"))
	}
	named, err := regexp.Compile(`(?is)^(` + strings.Join(patterns, "|") + `)$`)
	return slices.DeleteFunc(t.All(), func(i int) bool { return err == nil && !named.MatchString(t.Names[i]) })
}
