package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/spell"
)

// A section is one table of a scenario that is being loaded. Its methods stop the loading at the
// first mistake.
type section struct {
	*loader
	path    []string
	table   map[string]any // nil if it was not written
	options []plugin.Option
}

// stop carries the first error out of the loader.
type stop struct{ error }

func (s section) key(key string) []string {
	if key == "" {
		return s.path
	}
	return append(slices.Clone(s.path), key)
}

func (s section) check(key string, err error) {
	if err != nil {
		panic(stop{s.source.blame(s.key(key), err)})
	}
}

func (s section) failf(key, format string, args ...any) { s.check(key, fmt.Errorf(format, args...)) }

func (s section) raw(key string) any { return s.table[spelling(s.table, s.path, key)] }

func (s section) has(key string) bool { return s.raw(key) != nil }

// firstOf returns the first of the keys that is given, or "".
func (s section) firstOf(keys ...string) string {
	if i := slices.IndexFunc(keys, s.has); i >= 0 {
		return keys[i]
	}
	return ""
}

func (s section) names() []string {
	spelt, _ := resolve(s.source.tree, s.path)
	return s.source.names(spelt, s.table)
}

func (s section) sub(key string) section {
	table, ok := s.raw(key).(map[string]any)
	if _, many := s.raw(key).([]map[string]any); many && exampleTables[key] != "" {
		s.failf(key, "each %s has a table of its own, such as %s", key, exampleTables[key])
	} else if !ok && s.has(key) {
		s.failf(key, "must be a table, written [%s]", strings.Join(s.key(key), "."))
	}
	return section{loader: s.loader, path: s.key(key), table: table}
}

// with names the table's keys, and refuses any others.
func (s section) with(options ...plugin.Option) section {
	s.options = options
	var known []string
	for _, o := range options {
		known = append(known, o.Name)
	}
	seen := map[int]string{}
	for _, name := range s.names() {
		i := slices.Index(known, name)
		if i < 0 {
			i = slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
		}
		if i < 0 {
			offered := slices.DeleteFunc(known, func(key string) bool { return key == "qsim" })
			s.failf(name, "unknown key%s", hint(name, offered, strings.Join(s.path, ".")))
		} else if other, ok := seen[i]; ok {
			s.failf(name, "is the same key as %s, which is also given; keep one", other)
		}
		seen[i] = name
	}
	return s
}

func hint(name string, known []string, here string) string {
	for _, table := range []string{"", "problem", "problem.mdp", "restart"} {
		if table != here && slices.ContainsFunc(keys[table], func(o plugin.Option) bool { return o.Name == name }) {
			if table == "" {
				return "; it belongs above the first table"
			}
			return "; it belongs in [" + table + "]"
		}
	}
	return cmp.Or(spell.Suggest(name, known), "; the keys here are "+strings.Join(known, ", "))
}

// get returns a key's checked value, its default, or the zero value.
func get[T any](s section, key string) T {
	v, _ := s.value(s.options[slices.IndexFunc(s.options, func(o plugin.Option) bool { return o.Name == key })]).(T)
	return v
}

func (s section) value(o plugin.Option) any {
	v := s.raw(o.Name)
	text, isText := v.(string)
	if v == nil || text == "auto" && o.Default == nil && !o.Required {
		v, isText = o.Default, false
		if o.Required {
			s.failf(o.Name, "is required. %s", o.Help)
		} else if v == nil {
			return nil
		}
	}
	switch o.Type {
	case "int", "number", "vector", "numbers":
		v = s.evaluate(o.Name, v)
	case "number or string":
		if c, err := dsl.Constant(text, s.params); isText && err == nil && c.Shape == nil {
			v = c.Data[0]
		}
	case "formula", "cost":
		if _, err := (plugin.Option{Type: "number"}).Check(v); err == nil {
			v = fmt.Sprint(v)
		} else if isText && strings.TrimSpace(text) == "" {
			s.failf(o.Name, "is empty")
		}
	}
	v, err := o.Check(v)
	s.check(o.Name, err)
	switch o.Type {
	case "file":
		return s.file(o.Name, v.(string))
	case "files":
		return s.fileSet(o.Name, v.([]string))
	}
	return v
}
