package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// spelling returns the key of a table that stands for the wanted one, or "". Fixed keys match in
// any letter case, and names that the user chooses match exactly.
func spelling(table map[string]any, within []string, want string) string {
	if _, ok := table[want]; ok {
		return want
	}
	if len(within) == 1 && slices.Contains([]string{"params", "data", "sampler", "estimator", "theorem", "expect"}, strings.ToLower(within[0])) {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if strings.EqualFold(key, want) {
			return key
		}
	}
	return ""
}

// resolve returns as much of a path as the tree has, spelt as it is there, and the value if that is all.
func resolve(tree map[string]any, path []string) (spelt []string, value any) {
	value = tree
	for _, want := range path {
		table, _ := value.(map[string]any)
		key := spelling(table, spelt, want)
		if key == "" {
			return spelt, nil
		}
		spelt, value = append(spelt, key), table[key]
	}
	return spelt, value
}

// set applies one KEY=VALUE.
func (s *source) set(assignment string) error {
	key, text, ok := strings.Cut(assignment, "=")
	var scratch map[string]any
	_, err := checkShape(assignment)
	if err != nil {
		return &Error{Where: "--set", Message: err.Error()}
	}
	meta, err := toml.Decode(key+" = 0", &scratch)
	if !ok || err != nil || len(meta.Keys()) != 1 {
		return &Error{Where: "--set", Message: fmt.Sprintf("%.80q is not KEY=VALUE, as in sampler.psgld.steps=1000", assignment)}
	}
	var value any = strings.TrimSpace(text)
	// In brackets, the # of a formula cannot pass for a comment.
	if parsed := (struct{ V []any }{}); toml.Unmarshal([]byte("V = ["+text+"]"), &parsed) == nil && len(parsed.V) == 1 {
		value = parsed.V[0]
	}
	path, _ := resolve(s.tree, meta.Keys()[0])
	path = append(path, meta.Keys()[0][len(path):]...)
	table := s.tree
	for _, key := range path[:len(path)-1] {
		if _, ok := table[key].(map[string]any); !ok {
			table[key] = map[string]any{}
		}
		table = table[key].(map[string]any)
	}
	table[path[len(path)-1]] = value
	s.sets, s.order = append(s.sets, path), append(s.order, path)
	return nil
}

// names returns a table's keys in the order in which they were written.
func (s *source) names(path []string, table map[string]any) (names []string) {
	seen := map[string]bool{}
	add := func(name string) {
		if _, ok := table[name]; ok && !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	for _, key := range s.order {
		if len(key) > len(path) && slices.Equal(key[:len(path)], path) {
			add(key[len(path)])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		add(name)
	}
	return names
}

// wasSet reports whether --set wrote a key, or a table around it.
func (s *source) wasSet(path []string) bool {
	spelt, _ := resolve(s.tree, path)
	return slices.ContainsFunc(s.sets, func(set []string) bool { return len(set) <= len(spelt) && slices.Equal(set, spelt[:len(set)]) })
}
