package trainlog

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/table"
)

// takeSettings checks that all recordings hold one set of settings, which the host has merged into the options.
func (l *Log) takeSettings(t *table.Table) error {
	if l.Dim > 0 && !reflect.DeepEqual(inForce(t.Settings), inForce(l.Recorded)) {
		return fmt.Errorf("%s was recorded with the settings %s, and the files before it with %s; fit them apart", t.Path, asJSON(t.Settings), asJSON(l.Recorded))
	} else if l.Dim > 0 || t.Settings == nil {
		return nil
	}
	l.Recorded, l.groups = t.Settings, t.Groups
	if l.Columns == nil {
		l.Columns = l.withoutUnused(t, slices.DeleteFunc(slices.Clone(t.Names), func(name string) bool {
			return name == "step" || name == "lr" || strings.HasPrefix(name, "grad_")
		}))
	}
	if len(t.Settings) > 0 {
		l.Note("the log holds its optimiser's settings: %s", asJSON(t.Settings))
	}
	return nil
}

// inForce leaves out the settings that are off, which one version of the recorder writes and another does not.
func inForce(settings map[string]any) map[string]any {
	on := map[string]any{}
	maps.Copy(on, settings)
	maps.DeleteFunc(on, func(_ string, value any) bool { return value == false || value == 0.0 })
	return on
}

func asJSON(settings map[string]any) []byte {
	text, _ := json.Marshal(settings) // they were read from JSON
	return text
}

func tensorOf(column string) string {
	name, _, _ := strings.Cut(column, "[")
	return name
}

// withoutUnused leaves out the tensors whose gradient is 0 in every row of every recording, since the loss does not use them.
// As a rule, the first row shows that there is none.
func (l *Log) withoutUnused(first *table.Table, columns []string) []string {
	unused := map[string]bool{}
	for _, name := range columns {
		if _, err := first.Find("grad_" + name); err == nil {
			unused[tensorOf(name)] = true
		}
	}
	for k := 0; k < len(l.paths) && len(unused) > 0; k++ {
		t, err := table.Open(l.paths[k])
		if err != nil { // that is for the reading itself to judge
			continue
		}
		var gradients []int
		for _, name := range columns {
			if i, err := t.Find("grad_" + name); err == nil && unused[tensorOf(name)] {
				gradients = append(gradients, i)
			}
		}
		t.Scan(gradients, nil, func(row *table.Row) error {
			for _, i := range gradients {
				if math.Abs(row.Values[i]) > 0 {
					delete(unused, tensorOf(strings.Replace(t.Names[i], "grad_", "", 1)))
				}
			}
			if l.env.Progress(); len(unused) == 0 {
				return io.EOF
			}
			return nil
		})
	}
	used := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return unused[tensorOf(name)] })
	if len(unused) == 0 || len(used) == 0 {
		return columns
	}
	l.Note("the tensors %.40q never have a gradient, and are left out", slices.Sorted(maps.Keys(unused)))
	return used
}

// findGroups sorts the coordinates into the optimiser's groups, if the rows hold the settings of those.
func (l *Log) findGroups(theta []int) {
	l.Groups = make([][]int, l.groups.Count)
	for k, column := range theta {
		weight := column - l.groups.First
		if weight < 0 || weight >= len(l.groups.Of) {
			l.Groups, l.groups = nil, table.Groups{}
			return
		}
		l.Groups[l.groups.Of[weight]] = append(l.Groups[l.groups.Of[weight]], k)
	}
}

// Setting returns a setting that one of the Groups had at a record's step, and whether the log holds that.
// Its name is a key of [learner], or beta1 or beta2. A flag is 0 or 1.
func (l *Log) Setting(r Record, group int, name string) (float64, bool) {
	names := l.groups.Settings
	k := slices.Index(names, name)
	if k < 0 {
		return 0, false
	}
	value := r[len(r)-(l.groups.Count-group)*len(names)+k]
	return value, !math.IsNaN(value)
}
