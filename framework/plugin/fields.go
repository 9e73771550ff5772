package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/spell"
)

var optionTypes = map[reflect.Type]string{
	reflect.TypeFor[int](): "int", reflect.TypeFor[float64](): "number", reflect.TypeFor[[]float64](): "vector",
	reflect.TypeFor[bool](): "bool", reflect.TypeFor[string](): "string", reflect.TypeFor[[]string](): "strings",
	reflect.TypeFor[problem.Formula](): "formula", reflect.TypeFor[any](): "number or string",
	reflect.TypeFor[map[string]dsl.Value](): "numbers",
}

func taggedFields(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("qsim") == "" })
}

// describeOptions reads an options struct's tags. A mistake in them is the programmer's, so it panics.
func describeOptions(t reflect.Type) []Option {
	var options []Option
	for _, f := range taggedFields(t) {
		o := Option{
			Name: f.Tag.Get("qsim"), Type: cmp.Or(f.Tag.Get("type"), optionTypes[f.Type]), Help: f.Tag.Get("help"),
			Required: f.Tag.Get("required") == "true", Range: f.Tag.Get("range"), HoldsSteps: f.Tag.Get("holds") == "steps",
		}
		if optionTypes[f.Type] == "" || !f.IsExported() {
			panic(
				fmt.Sprintf("plugin: the option %s must be an exported field of one of the types %v", o.Name, slices.Collect(maps.Keys(optionTypes))),
			)
		}
		if choices := f.Tag.Get("choices"); choices != "" {
			o.Choices = strings.Fields(choices)
		}
		if text, ok := f.Tag.Lookup("default"); ok {
			if f.Type.Kind() == reflect.String || f.Type.Kind() == reflect.Struct || json.Unmarshal([]byte(text), &o.Default) != nil {
				o.Default = text
			}
			if _, err := o.Check(o.Default); err != nil {
				panic(fmt.Sprintf("plugin: the default of the option %s %v", o.Name, err))
			}
		} else if o.Type == "bool" {
			o.Default = false
		}
		options = append(options, o)
	}
	return options
}

// decodeOptions returns a pointer to a new options struct.
func (p Plugin) decodeOptions(text string) (reflect.Value, error) {
	options := reflect.New(p.options)
	var given map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &given); err != nil {
		return options, err
	}
	var names []string
	for i, f := range taggedFields(p.options) {
		o := p.Options[i]
		names = append(names, o.Name)
		if err := o.decode(given[o.Name], options.Elem().FieldByIndex(f.Index)); err != nil {
			return options, &problem.KeyError{Key: o.Name, Err: err}
		}
		delete(given, o.Name)
	}
	delete(given, "qsim") // reserved for the host
	for name := range given {
		return options, Invalid(name, "unknown option%s", spell.Suggest(name, names))
	}
	return options, nil
}

func (o Option) decode(raw json.RawMessage, field reflect.Value) error {
	value := o.Default
	if raw != nil {
		if err := json.Unmarshal(raw, &value); err != nil {
			return err
		}
	}
	formula, isFormula := field.Addr().Interface().(*problem.Formula)
	_, withParams := value.(map[string]any)
	switch {
	case value == nil && o.Required:
		return fmt.Errorf("is required")
	case value == nil:
		return nil
	case isFormula && withParams:
		return json.Unmarshal(raw, formula)
	}
	checked, err := o.Check(value)
	if err != nil {
		return err
	}
	if isFormula {
		checked = problem.Formula{Source: checked.(string)}
	} else if o.Type == "numbers" {
		checked, _ = numbers(checked)
	}
	field.Set(reflect.ValueOf(checked))
	return nil
}

// encodeOptions returns the options that are not zero.
func encodeOptions(options reflect.Value) (string, error) {
	values := map[string]any{}
	for _, f := range taggedFields(options.Type().Elem()) {
		field := options.Elem().FieldByIndex(f.Index)
		if formula, ok := field.Interface().(problem.Formula); ok {
			field = reflect.ValueOf(formula.Source) // the host has its params and tables
		}
		if !field.IsZero() && field.Kind() != reflect.Map { // a plugin does not choose a table of numbers
			values[f.Tag.Get("qsim")] = field.Interface()
		}
	}
	raw, err := json.Marshal(values)
	return string(raw), err
}
