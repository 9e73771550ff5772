package scenarios

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/table"
)

// This file chooses the plugins that a scenario does not name, by what the built-in ones declare.

// builtin returns the name of the first built-in plugin of a kind that suits, or "".
func (l *loader) builtin(kind string, suits func(plugin.Description) bool) string {
	for _, d := range l.Builtin {
		if d.Kind == kind && suits(d) {
			return d.Name
		}
	}
	return ""
}

// defaultLearner returns the learner whose required option [learner] gives, such as a log. One that has a single
// schema must also know the log by its columns. Otherwise it returns the one that needs what the problem has.
func (s section) defaultLearner(p *problem.Problem) string {
	asked := func(d plugin.Description) bool {
		given := slices.ContainsFunc(d.Options, func(o plugin.Option) bool { return o.Required && s.has(o.Name) })
		return d.Default && given && (d.Schema == "" || slices.ContainsFunc(d.Gives, s.meets))
	}
	needs := "cost"
	if p.Spec.MDP != nil {
		needs = "mdp"
	}
	suited := func(d plugin.Description) bool { return d.Default && d.Needs == needs }
	return cmp.Or(s.builtin("learner", asked), s.builtin("learner", suited))
}

// defaultEstimator returns the estimator that reads the learner's schema. It prefers one that can use an MDP, if there is one.
func (s section) defaultEstimator(p *problem.Problem) string {
	schema := s.sub("learner").schema(p)
	needing := func(needs string) string {
		return s.builtin("estimator", func(d plugin.Description) bool { return d.Default && d.Schema == schema && d.Needs == needs })
	}
	if p.Spec.MDP != nil {
		return cmp.Or(needing("mdp"), needing(""))
	}
	return needing("")
}

// schema returns that of the rows which [learner] will give, as far as can be told before it starts.
func (s section) schema(p *problem.Problem) string {
	name, _ := s.raw("plugin").(string)
	if name = cmp.Or(name, s.defaultLearner(p)); !fileName.MatchString(name) {
		return ""
	}
	d, _ := s.Describe("learner", name) // a mistake is reported when the table is read
	if i := slices.IndexFunc(d.Gives, s.meets); i >= 0 {
		return d.Gives[i].Schema
	}
	return d.Schema
}

// meets reports whether a learner's table falls under a case.
func (s section) meets(c plugin.Case) bool {
	values := texts(s.raw(c.Option))
	switch {
	case c.Value != "":
		return slices.Equal(values, []string{c.Value})
	case c.Columns == nil:
		return s.has(c.Option) && s.raw(c.Option) != "auto"
	case values == nil || s.Finished:
		return false
	}
	t := firstTable(s.locate(c.Option, values[0]))
	return t != nil && !slices.ContainsFunc(c.Columns, func(name string) bool {
		_, err := t.Find(name)
		return err != nil
	})
}

// firstTable opens the first table among some files, folders and globs. It returns nil if there is none.
// What cannot be opened is left for the plugin to explain.
func firstTable(names ...string) *table.Table {
	paths, _ := table.Files(names...)
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a pipe can be read only once
			return nil
		}
		if t, _ := table.Open(path); t != nil && t.Names != nil {
			return t
		}
	}
	return nil
}

// checkDefaultLearner refuses a key that the default learner lacks, if another learner of a formula has it.
func (s section) checkDefaultLearner(d plugin.Description) {
	for _, key := range s.names() {
		isKey := func(o plugin.Option) bool { return o.Name == key }
		other := s.builtin("learner", func(d plugin.Description) bool {
			return d.Needs == "cost" && slices.ContainsFunc(d.Options, isKey)
		})
		if other != "" && !slices.ContainsFunc(d.Options, isKey) {
			s.failf(key, "is not an option of %s, the default learner; add plugin = %q, which has it", d.Name, other)
		}
	}
}

// suggestSampler advises on adding a sampler that has some needs, if one is built in.
func (l *loader) suggestSampler(needs string) string {
	if name := l.builtin("active", func(d plugin.Description) bool { return d.Needs == needs }); name != "" {
		return fmt.Sprintf("; add [sampler.%s]", name)
	}
	return ""
}
