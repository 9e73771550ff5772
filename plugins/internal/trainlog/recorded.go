package trainlog

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/table"
)

// takeSettings checks that all recordings hold one set of settings, which the host has merged into the options.
func (l *Log) takeSettings(t *table.Table) error {
	if l.Dim > 0 && !reflect.DeepEqual(t.Settings, l.recorded) {
		return fmt.Errorf("%s was recorded with the settings %s, and the files before it with %s; fit them apart", t.Path, asJSON(t.Settings), asJSON(l.recorded))
	} else if l.Dim > 0 || t.Settings == nil {
		return nil
	}
	l.recorded = t.Settings
	if l.Columns == nil {
		l.Columns = slices.DeleteFunc(slices.Clone(t.Names), func(name string) bool {
			return name == "step" || name == "lr" || strings.HasPrefix(name, "grad_")
		})
	}
	if len(t.Settings) > 0 {
		l.Note("the log holds its optimiser's settings: %s", asJSON(t.Settings))
	}
	return nil
}

func asJSON(settings map[string]any) []byte {
	text, _ := json.Marshal(settings) // they were read from JSON
	return text
}
