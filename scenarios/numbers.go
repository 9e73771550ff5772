package scenarios

import (
	"fmt"
	"math"

	"github.com/qsim-project/qsim/dsl"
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
	case map[string]any:
		out := map[string]any{}
		for name, item := range v {
			out[name] = s.evaluate(key, item)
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
	v, err := dsl.ValueOf(s.evaluate(key, s.raw(key)))
	s.check(key, err)
	return v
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
