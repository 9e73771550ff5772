package dsl

import (
	"errors"
	"fmt"
	"slices"
)

// ValueOf converts a number, or rectangular lists of numbers, as TOML and JSON give them.
func ValueOf(v any) (Value, error) {
	switch v := v.(type) {
	case int64:
		return Value{Data: []float64{float64(v)}}, nil
	case float64:
		if v-v == 0 {
			return Value{Data: []float64{v}}, nil
		}
	case []any:
		return valueOfList(v)
	case map[string]any:
		return Value{}, errors.New("must be a finite number, not a table")
	}
	return Value{}, fmt.Errorf("must be a finite number, not %.40v", v)
}

func valueOfList(items []any) (out Value, _ error) {
	if len(items) == 0 {
		return out, errors.New("must not be empty")
	}
	for i, item := range items {
		part, err := ValueOf(item)
		if err != nil {
			return out, err
		}
		if i > 0 && !slices.Equal(part.Shape, out.Shape[1:]) {
			return out, fmt.Errorf("its rows differ in shape: row 0 is %v, and row %d is %v", out.Shape[1:], i, part.Shape)
		}
		out = Value{Shape: append([]int{len(items)}, part.Shape...), Data: append(out.Data, part.Data...)}
	}
	return out, nil
}
