package scenarios

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
)

// TOML returns the scenario with every setting shown, and "auto" for one that is yet to be chosen.
// Loading it gives the same run, with the paths in Files, and without [sweep].
func (s *Scenario) TOML() string {
	w, spec := &writer{}, s.Problem.Spec
	w.put("format", format)
	w.put("title", s.Title)
	w.put("seed", s.Seed)
	w.table("params")
	for _, name := range slices.Sorted(maps.Keys(spec.Params)) {
		w.put(name, nested(spec.Params[name]))
	}
	w.table("data")
	for _, name := range slices.Sorted(maps.Keys(spec.Data)) {
		w.put(name, s.Files["data."+name])
	}
	w.table("problem")
	w.putAuto("dim", spec.Dim)
	w.putAuto("beta", Written(s.Annealing, spec.Beta))
	for _, pair := range [][2]string{{"J", spec.J}, {"A", spec.A}, {"kappa", spec.Kappa}, {"domain", spec.Domain}, {"reference", s.Files["problem.reference"]}} {
		w.putGiven(pair[0], pair[1])
	}
	if spec.MDP != nil {
		w.mdp(spec.MDP, s.Files["problem.mdp.table"])
		w.putGiven("positions", s.Positions)
		for _, c := range spec.MDP.Constraints {
			w.table("problem", "mdp", "constraint", c.Name)
			w.put("cost", c.Cost)
			if c.Penalty > 0 {
				w.put("budget", c.Budget)
				w.put("penalty", c.Penalty)
			}
		}
	}
	if !s.Theorem.Schedule && (s.HasRestart || s.Learner != nil && s.Learner.Plugin.Needs != "") {
		w.table("restart")
		w.law("", spec.Restart)
	}
	if s.Learner != nil {
		w.table("learner")
		w.role(s, s.Learner)
	}
	for _, r := range s.Samplers {
		w.table("sampler", r.Name)
		w.role(s, r)
	}
	for _, r := range s.Estimators {
		w.table("estimator", r.Name)
		w.estimator(s, r)
	}
	w.table("theorem")
	w.putGiven("schedule", s.Theorem.Schedule)
	w.putGiven("box", s.Theorem.Box)
	for _, name := range slices.Sorted(maps.Keys(s.Theorem.Inputs)) {
		w.put(name, s.Theorem.Inputs[name])
	}
	w.table("expect")
	for _, r := range slices.Concat(s.Samplers, s.Estimators) {
		for _, key := range []struct {
			name  string
			value any
		}{{"max_w2", r.MaxW2}, {"verdict", r.Verdict}, {"changes", r.Changes}} {
			if !reflect.ValueOf(key.value).IsZero() {
				w.putUnder(toml.Key{r.Name}.String()+".", key.name, key.value)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(r.Params)) {
			w.putUnder(toml.Key{r.Name, "params"}.String()+".", key, r.Params[key])
		}
	}
	return w.String()
}

// A writer leaves out the tables that have no keys.
type writer struct {
	strings.Builder
	heading string
}

func (w *writer) table(path ...string) { w.heading = fmt.Sprintf("\n[%s]\n", toml.Key(path)) }

func (w *writer) put(key string, v any) { w.putUnder("", key, v) }

func (w *writer) putUnder(prefix, key string, v any) {
	fmt.Fprintf(w, "%s%s%s = %s\n", w.heading, prefix, toml.Key{key}, literal(v))
	w.heading = ""
}

func (w *writer) putGiven(key string, v any) {
	if !reflect.ValueOf(v).IsZero() {
		w.put(key, v)
	}
}

func (w *writer) putAuto(key string, v any) {
	if reflect.ValueOf(v).IsZero() {
		v = "auto"
	}
	w.put(key, v)
}

// literal returns a value as TOML, on one line.
func literal(v any) string {
	switch v := v.(type) {
	case problem.Formula:
		return literal(v.Source)
	case []float64:
		if len(v) == 1 {
			return literal(v[0])
		}
	}
	text, _ := toml.Marshal(map[string][]any{"v": {0, v}}) // in a mixed list, even a table is inline
	return strings.TrimSuffix(strings.TrimPrefix(string(text), "v = [0, "), "]\n")
}

func (w *writer) law(prefix string, law problem.LawSpec) {
	if law.Density != nil {
		w.putUnder(prefix, "density", *law.Density)
		if law.Joint {
			w.putUnder(prefix, "joint", true)
		}
	} else {
		w.putUnder(prefix, "mean", law.Mean)
		w.putUnder(prefix, "sd", law.SD)
	}
	w.putUnder(prefix, "scale", law.Scale)
}

func (w *writer) mdp(m *problem.MDP, table string) {
	w.table("problem", "mdp")
	w.put("states", m.States)
	w.put("actions", m.Actions)
	w.put("start", nested(dsl.Value{Shape: []int{len(m.Start)}, Data: m.Start}))
	w.put("discount", m.Discount)
	w.put("weight_decay", m.WeightDecay)
	w.putGiven("table", table)
	if table == "" {
		w.put("transitions", m.Transitions)
		w.putGiven("cost", m.Cost)
	}
}

func (w *writer) role(s *Scenario, r *Role) {
	w.put("plugin", r.Plugin.Name)
	counted := "chains"
	if r == s.Learner {
		counted = "agents"
	}
	w.put(counted, r.Count)
	scheduled := s.Theorem.Schedule && r.Plugin.Dynamics == plugin.PassiveLangevin
	if !scheduled {
		w.putAuto("steps", r.Steps)
	}
	if r != s.Learner {
		if !scheduled {
			w.putAuto("step_size", Written(r.StepSchedule, r.StepSize))
		}
		w.putGiven("start", r.From)
		if r.From == "" {
			w.law("start.", r.Start)
		}
	}
	w.options(s, r)
}

func (w *writer) estimator(s *Scenario, r *Role) {
	w.put("plugin", r.Plugin.Name)
	var samplers []string
	for _, sampler := range s.Samplers {
		if sampler.On == r.Name {
			samplers = append(samplers, sampler.Name)
		}
	}
	w.putGiven("samplers", samplers)
	w.options(s, r)
}

func (w *writer) options(s *Scenario, r *Role) {
	for _, o := range r.Plugin.Options {
		if key := r.Key() + "." + o.Name; s.Files[key] != "" {
			w.put(o.Name, s.filesUnder(key))
		} else if v, ok := r.Options[o.Name]; ok {
			w.put(o.Name, v)
		} else {
			w.put(o.Name, "auto")
		}
	}
	if slices.ContainsFunc(r.Plugin.Options, func(o plugin.Option) bool { return o.Default != nil }) {
		w.putUnder("qsim.", "defaults", append([]string{}, r.Defaulted...))
	}
}
