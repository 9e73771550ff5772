package trainlog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
)

// roles holds the indices of the columns that play each part. Those that play none are −1.
type roles struct {
	theta, grad            []int
	run, step, rate, epoch int
	group                  int
	rivals                 []int // in the order of [Log.rivals]
}

// A finder looks columns up, and keeps its first failure.
type finder struct {
	*table.Table
	failure error
}

// all returns the columns that some patterns stand for.
func (f *finder) all(key string, patterns ...string) (found []int) {
	for _, pattern := range patterns {
		columns, err := f.Match(pattern)
		if err != nil && f.failure == nil {
			f.failure = plugin.Invalid(key, "%w", err)
		}
		found = append(found, columns...)
	}
	return found
}

// one returns the column that is given, or else the first of the usual ones that is there and is not taken.
func (f *finder) one(key, given string, taken []int, usual ...string) int {
	if given != "" {
		i, err := f.Find(given)
		if err != nil && f.failure == nil {
			f.failure = plugin.Invalid(key, "%w", err)
		}
		return i
	}
	for _, name := range usual {
		if i, err := f.Find(name); err == nil && !slices.Contains(taken, i) {
			return i
		}
	}
	return -1
}

func (f *finder) names(columns ...int) (all []string) {
	for _, i := range columns {
		if i >= 0 {
			all = append(all, f.Names[i])
		}
	}
	return all
}

// assign finds each role's columns in a file. The first file fills in the options that were left open,
// and so every later file must have the same columns.
func (l *Log) assign(t *table.Table) (roles, error) {
	f, first := &finder{Table: t}, l.Dim == 0
	c := roles{theta: f.all("columns", l.Columns...), grad: f.all("gradients", l.Gradients...)}
	runs, steps := table.RunNames, table.StepNames
	if !l.UsualNames {
		runs, steps = runs[:1], steps[:1]
	}
	exact := slices.DeleteFunc(slices.Clone(c.theta), func(i int) bool { return !slices.Contains(l.Columns, t.Names[i]) })
	givenRate, _ := l.StepSize.(string)
	rates := slices.DeleteFunc(slices.Clone(t.Names), func(name string) bool { return !lightningRate.MatchString(name) })
	c.group = f.one("group_column", l.GroupColumn, nil)
	var settings []int
	if c.step = f.one("step_column", l.StepColumn, exact, steps...); c.step >= 0 && t.Settings == nil && !t.Checkpoint {
		settings = settingsColumns(t, c.step)
	}
	c.run = f.one("run_column", l.RunColumn, slices.Concat(exact, settings), runs...)
	c.rate = f.one("step_size", givenRate, exact, append([]string{"lr", "learning_rate", "train/learning_rate", "train/lr"}, rates...)...)
	c.epoch = f.one("", "", exact, "epoch")
	if f.failure != nil {
		return c, f.failure
	}
	taken := slices.Concat([]int{c.run, c.step, c.rate, c.epoch, c.group}, c.grad, settings)
	if c.theta == nil {
		if c.theta, f.failure = l.guessCoordinates(f, taken); f.failure != nil {
			return c, f.failure
		}
	}
	// A pattern such as * passes over the columns that play other parts.
	c.theta = slices.DeleteFunc(c.theta, func(i int) bool {
		return !slices.Contains(exact, i) && (slices.Contains(taken, i) || gradientName.MatchString(t.Names[i]))
	})
	if c.grad == nil && first {
		c.grad = findGradients(f, c.theta)
	}
	if l.UseSteps {
		c.grad = nil
	}
	if first {
		rateGiven, stepGiven := l.StepSize != nil, l.StepColumn != ""
		if err := l.settle(f, c); err != nil {
			return c, err
		}
		l.findRivals(f, c, rateGiven, stepGiven)
		l.findGroups(c.theta)
	} else if len(c.theta) != l.Dim || l.Logged && len(c.grad) != l.Dim {
		return c, fmt.Errorf("%s has %d coordinates, and the files before it have %d", t.Path, len(c.theta), l.Dim)
	}
	for _, r := range l.rivals {
		c.rivals = append(c.rivals, f.one("", "", nil, r.name))
	}
	return c, nil
}

// settle checks the first file's columns, and writes them into the options.
func (l *Log) settle(f *finder, c roles) error {
	l.Columns, l.Gradients, l.headings = f.names(c.theta...), f.names(c.grad...), f.Names[:min(20, len(f.Names))]
	for name, column := range map[*string]int{&l.RunColumn: c.run, &l.StepColumn: c.step} {
		*name = strings.Join(f.names(column), "")
	}
	if c.run >= 0 && !strings.EqualFold(l.RunColumn, "run") {
		l.Note("the column %q tells the runs apart", l.RunColumn)
	}
	if c.step >= 0 && !strings.EqualFold(l.StepColumn, "step") {
		l.Note("the column %q orders the rows, and counts their steps", l.StepColumn)
	}
	l.Dim, l.Logged, l.Rated = len(c.theta), c.grad != nil, l.StepSize != nil || c.rate >= 0
	switch {
	case l.Dim == 0:
		return plugin.Invalid("columns", "names no column that could hold a coordinate")
	case len(slices.Compact(slices.Sorted(slices.Values(c.theta)))) < l.Dim:
		return plugin.Invalid("columns", "names a column twice")
	case l.Logged && len(c.grad) != l.Dim:
		return plugin.Invalid("gradients", "%.30q are gradients for %d coordinates, but there are %d", l.Gradients[:min(20, len(c.grad))], len(c.grad), l.Dim)
	case !l.Logged && !l.Rated:
		return plugin.Invalid("step_size", "is needed to read gradients off the iterates: give the learning rate, or the column that holds it")
	case !l.Logged && c.step < 0 && f.Stride > 1 && !l.env.Given("updates_per_row"):
		return plugin.Invalid("updates_per_row", "is needed, since the index of %s has no name and goes up by %d a row; "+
			"give %[2]d if it counts steps, or else 1", f.Path, f.Stride)
	case !l.Logged && l.StepSize == nil:
		l.StepSize = f.Names[c.rate]
	}
	return nil
}

var (
	lightningRate = regexp.MustCompile(`(?i)^lr-[a-z]+(/pg\d+)?$`)
	gradientName  = regexp.MustCompile(`(?i)^grad(ient)?s?[_./\[]`)
)

// findGradients returns the columns that are named after the coordinates, as grad_w0 is after w0, and grads.w after params.w.
func findGradients(f *finder, theta []int) (found []int) {
	for _, name := range f.names(theta...) {
		var usual []string
		for _, word := range []string{"grad", "grads", "gradient", "gradients"} {
			usual = append(usual, word+"_"+name, word+"."+name, word+"/"+name)
			if rest := family.ReplaceAllString(name, ""); rest != "" {
				usual = append(usual, word+rest)
			}
		}
		if i := f.one("", "", nil, usual...); i >= 0 {
			found = append(found, i)
		}
	}
	return found
}
