package scenarios

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
)

// evaluate replaces each formula in a numeric setting by its value.
func (s section) evaluate(key string, v any) any {
	switch v := v.(type) {
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = s.evaluate(key, item)
		}
		return out
	case string:
		c, err := dsl.Constant(v, s.params)
		if err != nil {
			s.check(key, fmt.Errorf("must be a number, or a formula over [params]: %w", err))
		}
		return nested(c)
	}
	return v
}

// nested returns a value as TOML would give it.
func nested(v dsl.Value) any {
	if len(v.Shape) == 0 {
		return v.Data[0]
	}
	items := make([]any, v.Shape[0])
	for i := range items {
		size := len(v.Data) / len(items)
		items[i] = nested(dsl.Value{Shape: v.Shape[1:], Data: v.Data[i*size:][:size]})
	}
	return items
}

// array returns a key's number, or its rectangular lists of numbers.
func (s section) array(key string) dsl.Value {
	v, err := flatten(s.evaluate(key, s.raw(key)))
	s.check(key, err)
	return v
}

func flatten(v any) (dsl.Value, error) {
	items, ok := v.([]any)
	if !ok {
		number, err := plugin.Option{Type: "number"}.Check(v)
		if err != nil {
			return dsl.Value{}, err
		}
		return dsl.Value{Data: []float64{number.(float64)}}, nil
	}
	var out dsl.Value
	for i, item := range items {
		part, err := flatten(item)
		if err != nil {
			return out, err
		}
		if i > 0 && !slices.Equal(part.Shape, out.Shape[1:]) {
			return out, fmt.Errorf("its rows differ in shape: row 0 is %v, and row %d is %v", out.Shape[1:], i, part.Shape)
		}
		out = dsl.Value{Shape: append([]int{len(items)}, part.Shape...), Data: append(out.Data, part.Data...)}
	}
	if len(items) == 0 {
		return out, errors.New("must not be empty")
	}
	return out, nil
}

func sumsToOne(law []float64) error {
	total := 0.0
	for _, p := range law {
		total += p
		if p < 0 {
			return fmt.Errorf("holds the negative probability %v", p)
		}
	}
	if math.Abs(total-1) > 1e-6 {
		return fmt.Errorf("sums to %.7g, not to 1", total)
	}
	return nil
}
