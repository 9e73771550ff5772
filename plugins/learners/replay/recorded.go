package replay

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/table"
)

// takeSettings takes the optimiser's settings from a recorder's file. They fill in those that the scenario leaves at their defaults.
func (l *log) takeSettings(t *table.Table) error {
	if l.dim > 0 && !reflect.DeepEqual(t.Settings, l.recorded) {
		return fmt.Errorf("%s was recorded with the settings %s, and the files before it with %s; fit them apart", t.Path, asJSON(t.Settings), asJSON(l.recorded))
	} else if l.dim > 0 || t.Settings == nil {
		return nil
	}
	l.recorded = t.Settings
	if l.Columns == nil {
		l.Columns = slices.DeleteFunc(slices.Clone(t.Names), func(name string) bool {
			return name == "step" || name == "lr" || strings.HasPrefix(name, "grad_")
		})
	}
	own := reflect.ValueOf(l.options).Elem()
	for _, option := range Plugin().Options {
		if t.Settings[option.Name] == nil || option.Name == "file" {
			continue
		}
		value, err := option.Check(t.Settings[option.Name])
		if err != nil {
			return fmt.Errorf("%s: its setting %s %w", t.Path, option.Name, err)
		}
		usual, _ := option.Check(option.Default)
		for declared, field := range own.Fields() {
			if declared.Tag.Get("qsim") == option.Name && (field.IsZero() || reflect.DeepEqual(field.Interface(), usual)) {
				field.Set(reflect.ValueOf(value))
			}
		}
	}
	l.traits.StepSize, _ = l.StepSize.(float64)
	if len(t.Settings) > 0 {
		l.note("the log holds its optimiser's settings: %s", asJSON(t.Settings))
	}
	return l.options.check()
}

func asJSON(settings map[string]any) []byte {
	text, _ := json.Marshal(settings) // they were read from JSON
	return text
}
