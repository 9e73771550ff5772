package episodes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/labels"
)

// features are some numbers for each pair, or for each state.
type features struct {
	names   []string
	rows    map[[2]string]vec.Row
	byState bool // the table has no column action
}

func readFeatures(path string) (*features, error) {
	t, err := table.Open(path)
	if err != nil {
		return nil, err
	}
	state, err := t.Find("state")
	if err != nil {
		return nil, err
	}
	named := []int{state}
	if action, err := t.Find("action"); err == nil {
		named = append(named, action)
	}
	numbers := slices.DeleteFunc(t.All(), func(i int) bool { return slices.Contains(named, i) })
	if len(numbers) == 0 || len(numbers) > mostFeatures {
		return nil, fmt.Errorf("%s has %d columns beside the state and the action, and must have from 1 to %d", path, len(numbers), mostFeatures)
	}
	columns, err := t.Read(numbers, named)
	if err = cmp.Or(err, table.Faults(columns)); err != nil {
		return nil, err
	}
	f := &features{rows: map[[2]string]vec.Row{}, byState: len(named) == 1}
	for _, i := range numbers {
		f.names = append(f.names, t.Names[i])
	}
	for row := range columns[state].Values {
		var key [2]string
		for k, i := range named {
			key[k] = labels.Plain(columns[i].Labels[int(columns[i].Values[row])])
		}
		if f.rows[key] != nil {
			return nil, fmt.Errorf("%s repeats the %q of an earlier row", t.Where(row), key[:len(named)])
		}
		for _, i := range numbers {
			f.rows[key] = append(f.rows[key], columns[i].Values[row])
		}
	}
	return f, nil
}

// of returns a pair's features, or nil.
func (f *features) of(state, action string) vec.Row {
	if f.byState {
		action = ""
	}
	return f.rows[[2]string{labels.Plain(state), labels.Plain(action)}]
}
