package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/cases"

	"github.com/qsim-project/qsim/framework/spell"
)

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("x", i)
	}
	return names
}

// torch.compile puts _orig_mod. into the names of a model's tensors.
var separators = strings.NewReplacer(" ", "_", "-", "_", "_orig_mod.", "")

func fold(name string) string { return cases.Fold().String(separators.Replace(name)) }

// Find returns the index of a column. Letter case is ignored, and a space may stand for _.
func (t *Table) Find(name string) (int, error) {
	alike := t.byFold[fold(name)]
	for _, i := range alike {
		if t.Names[i] == name || len(alike) == 1 {
			return i, nil
		}
	}
	if len(alike) > 1 {
		return -1, fmt.Errorf("%s: the column %q could be %q or %q", t.Path, name, t.Names[alike[0]], t.Names[alike[1]])
	}
	return -1, missing{t, name}
}

// missing is the error for a column that is not there. Its text is costly, and most such errors go unread.
type missing struct {
	*Table
	name string
}

func (m missing) Error() string {
	if _, ok := m.format.(*widened); ok {
		return fmt.Sprintf("%s is in long form, so its keys are its columns, and %q is none of %.40q", m.Path, m.name, m.Names[:min(len(m.Names), 20)])
	}
	return fmt.Sprintf("%s has no column %q (it has %.40q)%s", m.Path, m.name, m.Names[:min(len(m.Names), 20)], spell.Suggest(m.name, m.Names))
}

// Match returns the columns that a pattern stands for, in the file's order. Only * is special in it.
// A column's exact name wins, and the name of an array or an object stands for all of its parts.
func (t *Table) Match(pattern string) ([]int, error) {
	i, err := t.Find(pattern)
	if err == nil {
		return []int{i}, nil
	}
	matches := regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(fold(pattern)), `\*`, ".*") + `([\[./].*)?$`)
	found := slices.DeleteFunc(t.All(), func(i int) bool { return !matches.MatchString(fold(t.Names[i])) })
	if _, absent := err.(missing); len(found) == 0 || !absent {
		return nil, err
	}
	return found, nil
}

// All returns the indices of all columns.
func (t *Table) All() []int {
	all := make([]int, len(t.Names))
	for i := range all {
		all[i] = i
	}
	return all
}

// Use notes which columns are left out, if only the given ones are used, and returns the names of those.
func (t *Table) Use(columns ...int) (names []string) {
	used, others := make([]bool, len(t.Names)), []string{}
	for _, i := range columns {
		used[i] = true
	}
	for i, name := range t.Names {
		if used[i] {
			names = append(names, name)
		} else {
			others = append(others, name)
		}
	}
	const most = 12
	if n := len(others); n > most {
		t.note("the columns %.40q and %d more are not used", others[:most], n-most)
	} else if n > 0 {
		t.note("the columns %.40q are not used", others)
	}
	return names
}
