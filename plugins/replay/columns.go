package replay

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
)

// roles holds the indices of the columns that play each part.
type roles struct{ theta, grad, run, step, rate []int }

// assign finds each role's columns, and writes their names into the options.
func assign(o *options, t *table.Table) (roles, error) {
	var failure error
	// find looks up the names that were given, or else the first of the usual ones that is there.
	find := func(key string, given []string, usual ...string) (found []int) {
		for _, name := range slices.DeleteFunc(slices.Clone(given), func(s string) bool { return s == "" }) {
			i, err := t.Find(name)
			if err != nil {
				failure = plugin.Invalid(key, "%w", err)
				return nil
			}
			found = append(found, i)
		}
		for _, name := range usual {
			if i, err := t.Find(name); err == nil && found == nil {
				found = []int{i}
			}
		}
		return found
	}
	names := func(indices []int) (all []string) {
		for _, i := range indices {
			all = append(all, t.Names[i])
		}
		return all
	}
	rateName, _ := o.StepSize.(string)
	c := roles{
		run: find("run_column", []string{o.RunColumn}, "run"), step: find("step_column", []string{o.StepColumn}, "step"),
		rate:  find("step_size", []string{rateName}, "lr", "learning_rate"),
		theta: find("columns", o.Columns), grad: find("gradients", o.Gradients),
	}
	if failure != nil {
		return c, failure
	}
	if c.theta == nil {
		taken := slices.Concat(c.run, c.step, c.rate, c.grad)
		c.theta = slices.DeleteFunc(t.All(), func(i int) bool {
			return slices.Contains(taken, i) || strings.HasPrefix(strings.ToLower(t.Names[i]), "grad_")
		})
		left := names(c.theta[:min(20, len(c.theta))])
		c.theta = slices.DeleteFunc(c.theta, func(i int) bool { return metric.MatchString(strings.ToLower(t.Names[i])) })
		if !coordinates(names(c.theta)) {
			return c, plugin.Invalid(
				"columns",
				"say which of %.30q in %s are the coordinates, as in columns = [\"w0\", \"w1\"]; a loss or an epoch is not one",
				left,
				t.Path,
			)
		}
	}
	if c.grad == nil {
		for _, name := range names(c.theta) {
			c.grad = append(c.grad, find("", nil, "grad_"+name)...)
		}
	}
	o.Columns, o.Gradients = names(c.theta), names(c.grad)
	o.RunColumn, o.StepColumn = strings.Join(names(c.run), ""), strings.Join(names(c.step), "")
	switch {
	case len(slices.Compact(slices.Sorted(slices.Values(c.theta)))) < len(c.theta):
		return c, plugin.Invalid("columns", "names a column twice")
	case c.grad != nil && len(c.grad) != len(c.theta):
		return c, plugin.Invalid("gradients", "%q are gradients for %d coordinates, but there are %d", o.Gradients, len(c.grad), len(c.theta))
	case c.grad != nil && o.Momentum > 0:
		return c, plugin.Invalid("momentum", "has no use beside logged gradients, which are taken as they are")
	case c.grad != nil:
		c.rate = nil
	case o.StepSize == nil && c.rate == nil:
		return c, plugin.Invalid("step_size", "is needed to read gradients off the iterates: give the learning rate, or the column that holds it")
	case o.StepSize == nil:
		o.StepSize = t.Names[c.rate[0]]
	}
	return c, nil
}

var (
	index  = regexp.MustCompile(`[-_.\[ ]*\d+\]?$`)
	metric = regexp.MustCompile(`(^|[-_ /.])(loss|cost|reward|acc|accuracy|epoch|time)$`)
	symbol = regexp.MustCompile(`^(theta|x|w|weights?|params?|coef|beta|p|b|v|θ|)$`)
)

// coordinates reports whether names can only be those of coordinates: one numbered family with a
// parameter's name, or single letters that no counter goes by.
func coordinates(names []string) bool {
	stem := func(name string) string { return index.ReplaceAllString(strings.ToLower(name), "") }
	family, letters := true, true
	for _, name := range names {
		family = family && stem(name) == stem(names[0]) && symbol.MatchString(stem(name))
		letters = letters && utf8.RuneCountInString(name) == 1 && !strings.ContainsAny(strings.ToLower(name), "efgijklnrt")
	}
	return len(names) > 0 && (family || letters)
}
