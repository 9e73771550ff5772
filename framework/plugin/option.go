package plugin

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/spell"
)

// An Option describes one setting. It comes from a field of an options struct, such as
//
//	StepSize float64 `qsim:"step_size" default:"0.01" range:"(0, inf)" help:"The learning rate."`
//
// Other tags are choices:"a b c", required:"true", and type, for a string that is a "file", strings that are "files", or a
// [problem.Formula] that is a "kernel" in u or a "cost". A cost may use the scenario's tables, and
// names that the plugin itself defines. A map[string]dsl.Value takes a table of "numbers".
// A field without a default is left zero, for the
// constructor to fill; the value that it chooses is recorded with the run.
type Option struct {
	Name string `json:"name"`
	// Type is "int", "number", "vector", "bool", "string", "strings", "file", "files", "formula", "kernel", "cost",
	// "numbers" or "number or string". One value may stand for a vector or a list of strings.
	Type     string   `json:"type"`
	Help     string   `json:"help"`
	Default  any      `json:"default,omitzero"` // nil if there is none
	Required bool     `json:"required,omitempty"`
	Range    string   `json:"range,omitempty"` // an interval such as "(0, 1]"
	Choices  []string `json:"choices,omitempty"`
	// HoldsSteps, from the tag holds:"steps", marks a number of the stream's steps that a sampler keeps in memory.
	HoldsSteps bool `json:"holds_steps,omitempty"`
}

// Check validates a value as TOML or JSON gives it. It returns an int, a float64, a []float64,
// a bool, a string, a []string, or a table of numbers as it came.
func (o Option) Check(value any) (any, error) {
	text, isText := value.(string)
	switch o.Type {
	case "number or string":
		if isText {
			return text, nil
		}
		return o.number(value)
	case "number":
		return o.number(value)
	case "int":
		v, err := o.number(value)
		if err == nil && v != math.Trunc(v) && math.Abs(v-math.Round(v)) > 1e-12*math.Abs(v) {
			err = fmt.Errorf("must be a whole number, not %v", v)
		}
		if exact, ok := value.(int64); ok {
			return int(exact), err
		} else if err == nil && math.Abs(v) > 1<<53 {
			err = fmt.Errorf("%v is too large for a whole number", v)
		}
		return int(math.Round(v)), err
	case "vector":
		return list(value, o.number)
	case "strings", "files":
		return list(value, o.text)
	case "numbers":
		_, err := numbers(value)
		return value, err
	case "bool":
		if b, ok := value.(bool); ok {
			return b, nil
		}
		return nil, fmt.Errorf("must be true or false, without quotes, not %s", shown(value))
	}
	return o.text(value)
}

// numbers converts a table whose values are numbers, vectors or matrices.
func numbers(value any) (map[string]dsl.Value, error) {
	table, ok := value.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("must be a table of numbers, such as { a = 0.1, b = [1, 2] }, not %s", shown(value))
	}
	out := map[string]dsl.Value{}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		v, err := dsl.ValueOf(table[name])
		if err == nil && len(v.Shape) > 2 {
			err = errors.New("must be a number, a vector or a matrix")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		out[name] = v
	}
	return out, nil
}

func list[T any](value any, item func(any) (T, error)) ([]T, error) {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("must not be empty")
	}
	out := make([]T, len(items))
	for i, v := range items {
		var err error
		if out[i], err = item(v); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (o Option) text(value any) (string, error) {
	s, ok := value.(string)
	if !ok {
		return "", fmt.Errorf("must be text in quotes, not %s", shown(value))
	}
	if o.Choices != nil && !slices.Contains(o.Choices, s) {
		return "", fmt.Errorf("must be one of %q, not %q%s", o.Choices, s, spell.Suggest(s, o.Choices))
	}
	return s, nil
}

func (o Option) number(value any) (float64, error) {
	v, ok := value.(float64)
	if whole, isInt := value.(int64); isInt {
		v, ok = float64(whole), true
	}
	if !ok || math.IsNaN(v) || math.IsInf(v, 0) {
		return 0, fmt.Errorf("must be a finite number, not %s", shown(value))
	}
	if o.Range == "" {
		return v, nil
	}
	from, to, _ := strings.Cut(strings.Trim(o.Range, "[]()"), ",")
	to = strings.TrimSpace(to)
	lo, errLo := strconv.ParseFloat(from, 64)
	hi, errHi := strconv.ParseFloat(to, 64)
	switch {
	case errLo != nil || errHi != nil:
		return 0, fmt.Errorf("the plugin declares the range %q, which is not an interval such as (0, 1]", o.Range)
	case o.Range[0] == '(' && v <= lo:
		return 0, fmt.Errorf("must be above %s, not %v", from, v)
	case v < lo:
		return 0, fmt.Errorf("must be at least %s, not %v", from, v)
	case strings.HasSuffix(o.Range, ")") && v >= hi:
		return 0, fmt.Errorf("must be below %s, not %v", to, v)
	case v > hi:
		return 0, fmt.Errorf("must be at most the limit of %s, not %v", to, v)
	}
	return v, nil
}

func shown(value any) string {
	switch v := value.(type) {
	case string:
		return fmt.Sprintf("the text %.40q", v)
	case map[string]any:
		return "a table"
	case []any, []map[string]any:
		return "a list"
	}
	return fmt.Sprint(value)
}
