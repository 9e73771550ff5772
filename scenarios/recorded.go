package scenarios

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
)

// WithRecorded returns a copy of the scenario in which the settings that a plugin's recording holds
// fill in the options that were not given. [Load] has done that already, unless the files are followed.
// It also returns a sentence for each recorded setting that the scenario overrides.
func (s *Scenario) WithRecorded() (_ *Scenario, notes []string, err error) {
	merge := func(role *Role) *Role {
		if role == nil || err != nil {
			return role
		}
		own := *role
		own.Options, own.Defaulted = maps.Clone(role.Options), slices.Clone(role.Defaulted)
		overridden, errRole := own.takeRecorded()
		notes, err = append(notes, overridden...), s.Blame(role, errRole)
		return &own
	}
	merged := *s
	merged.Learner, merged.Samplers, merged.Estimators = merge(s.Learner), nil, nil
	for _, role := range s.Samplers {
		merged.Samplers = append(merged.Samplers, merge(role))
	}
	for _, role := range s.Estimators {
		merged.Estimators = append(merged.Estimators, merge(role))
	}
	return &merged, notes, err
}

// recordable lists the types of option that a recording may set. So it cannot name a file to read.
var recordable = []string{"int", "number", "vector", "bool", "string", "strings", "number or string"}

// takeRecorded takes the settings of the first table in each option of the type files.
func (r *Role) takeRecorded() (notes []string, _ error) {
	for _, files := range r.Plugin.Options {
		if files.Type != "files" || r.Options[files.Name] == nil {
			continue
		}
		t := firstTable(r.Options[files.Name].([]string)...)
		for _, o := range r.Plugin.Options {
			if t == nil || t.Settings[o.Name] == nil || !slices.Contains(recordable, o.Type) {
				continue
			}
			recorded, err := o.Check(t.Settings[o.Name])
			switch given := r.given(o.Name); {
			case given && !reflect.DeepEqual(r.Options[o.Name], recorded):
				notes = append(notes, fmt.Sprintf("%s = %s is used, and not the %s that the recording holds",
					r.Qualify(o.Name), literal(r.Options[o.Name]), literal(t.Settings[o.Name])))
			case given:
			case err != nil:
				return nil, plugin.Invalid(files.Name, "%s: its setting %s %w", t.Path, o.Name, err)
			default:
				r.Options[o.Name] = recorded
				r.Defaulted = slices.DeleteFunc(r.Defaulted, func(name string) bool { return name == o.Name })
			}
		}
	}
	return notes, nil
}

func (r *Role) given(option string) bool {
	return r.Options[option] != nil && !slices.Contains(r.Defaulted, option)
}

// defaulted reports whether an option has its value only by default. A saved scenario writes such values out,
// and lists them in qsim.defaults. One that has since been changed, or that --set gives, is the user's.
func (s section) defaulted(o plugin.Option, value any) bool {
	if !s.has(o.Name) {
		return true
	}
	usual, _ := o.Check(o.Default)
	listed := slices.Contains(texts(s.sub("qsim").raw("defaults")), o.Name)
	if !s.has("qsim") {
		// Earlier releases saved no such list, and let a recording replace any value that was the default.
		listed = inRunFolder(s.Dir, s.Name)
	}
	return listed && reflect.DeepEqual(value, usual) && !s.source.wasSet(s.key(o.Name))
}

// inRunFolder reports whether a scenario is the one that a run saved.
func inRunFolder(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, "run.json"))
	return err == nil && filepath.Base(name) == "scenario.toml"
}
