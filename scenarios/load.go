package scenarios

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/framework/table"
)

// Options says how to load a scenario.
type Options struct {
	// Describe describes the "learner", "sampler" or "estimator" of a name. If there is none, its error wraps
	// [io/fs.ErrNotExist].
	Describe func(role, name string) (plugin.Description, error)
	// Builtin describes the plugins from which to choose those that the scenario does not name.
	Builtin []plugin.Description
	// Sets are KEY=VALUE, each applied over the file.
	Sets []string
	// Name is the file's name in messages. By default it is its path.
	Name string
	// Dir is what relative paths start from: by default, the file's folder. A path from Sets that
	// is not there starts from WorkDir.
	Dir, WorkDir string
	// Finished says that no plugin will run, so that the files which only plugins read may be gone.
	Finished bool
	// Format1 reads an MDP's table as a run folder of that format did, without its column terminated or done.
	Format1 bool
	// Follow says that the learner's files may still come and grow. Their names then stay as they were given.
	Follow bool
	// Spool copies a pipe into a file, and returns that file's path. Without it, a pipe is refused.
	Spool func(pipe string) (string, error)
}

type loader struct {
	Options
	source  *source
	params  map[string]dsl.Value
	files   map[string]string
	tables  map[string]dsl.Table
	columns map[string][]string // of each table, in its file's order

	data        map[string]*table.Table // the files behind those
	used        map[string][]string     // the columns that play a part, by the key of their table
	notes       []string
	droppedEnds string
}

// Load reads and checks a scenario. A mistake in it is an [*Error].
func Load(path string, o Options) (s *Scenario, err error) {
	o.Name, o.Dir = cmp.Or(o.Name, path), cmp.Or(o.Dir, filepath.Dir(path))
	l := &loader{Options: o, params: map[string]dsl.Value{}, files: map[string]string{}, data: map[string]*table.Table{}}
	l.used = map[string][]string{}
	if l.source, err = readSource(path, o.Name); err != nil {
		return nil, err
	}
	for _, assignment := range o.Sets {
		if err := l.source.set(assignment); err != nil {
			return nil, err
		}
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case stop:
			s, err = nil, r.error
		default:
			panic(r)
		}
	}()
	s = section{loader: l, table: l.source.tree, options: keys[""]}.scenario()
	if o.Finished || o.Follow {
		return s, nil
	}
	s, notes, err := s.WithRecorded()
	if err != nil {
		return nil, err
	}
	s.Unused.Notes = append(s.Unused.Notes, notes...)
	return s, nil
}

func (top section) scenario() *Scenario {
	if v := get[int](top, "format"); v > format {
		top.failf("format", "is %d, but this qsim reads up to %d; upgrade qsim", v, format)
	}
	top.with(keys[""]...)
	top.sub("params").readParams()
	s := &Scenario{
		Title: cmp.Or(get[string](top, "title"), strings.TrimSuffix(filepath.Base(top.Name), filepath.Ext(top.Name))),
		Seed:  uint64(get[int](top, "seed")), HasRestart: top.has("restart"), Files: top.files, source: top.source,
	}
	s.Problem = top.problem()
	s.columns = top.columns
	if mdp := top.sub("problem").sub("mdp"); mdp.has("positions") {
		s.Positions = mdp.positions(s.Problem.Spec.MDP.States)
	}
	s.Theorem = top.sub("theorem").theorem(s.Problem.Spec.Dim)
	top.roles(s)
	top.sub("expect").expect(s)
	s.Sweep = top.sub("sweep").sweep()
	top.findUnused(s)
	return s
}

func (s section) readParams() {
	for _, name := range s.names() {
		s.checkName(name)
		s.params[name] = s.array(name)
		if len(s.params[name].Shape) > 2 {
			s.failf(name, "must be a number, a vector or a matrix")
		}
	}
}

// checkName refuses a name that a formula could not use.
func (s section) checkName(name string) {
	probe := dsl.Value{Data: []float64{-7}}
	got, err := dsl.Constant(name, map[string]dsl.Value{name: probe})
	if err != nil || !slices.Equal(got.Data, probe.Data) || slices.Contains([]string{"x", "u", "t", "N", "pi", "-7"}, name) {
		s.failf(name, "formulas cannot use this name; choose one of letters, digits and _, other than x, u, t, N and pi")
	}
}

func (s section) theorem(dim int) Theorem {
	t := Theorem{Inputs: map[string]float64{}}
	for _, name := range s.names() {
		switch {
		case name == "schedule":
			t.Schedule = s.value(plugin.Option{Name: name, Type: "bool"}).(bool)
		case name == "box":
			box := s.array(name)
			for edges := range slices.Chunk(box.Data, 2) {
				if len(box.Shape) == 0 || len(box.Shape) > 2 || box.Shape[len(box.Shape)-1] != 2 || edges[0] >= edges[1] {
					s.failf(name, "must be [low, high], or one such interval for each coordinate")
				}
				t.Box = append(t.Box, [2]float64(edges))
			}
			if len(t.Box) > 1 && dim > 0 && len(t.Box) != dim {
				s.failf(name, "has %d intervals, but the problem has %d coordinates", len(t.Box), dim)
			}
		case slices.Contains(theoremInputs, name):
			t.Inputs[name] = s.value(plugin.Option{Name: name, Type: "number", Required: true}).(float64)
		default:
			s.failf(name, "unknown key%s", hint(name, append([]string{"schedule", "box"}, theoremInputs...), "theorem"))
		}
	}
	if _, ok := t.Inputs["delta"]; t.Schedule && !ok {
		s.failf("schedule", "needs a delta, such as delta = 0.1")
	}
	return t
}

// expect reads what is asked of each sampler and estimator. One name may stand for one of each.
func (s section) expect(in *Scenario) {
	for _, name := range s.names() {
		e := s.sub(name).with(keys["expect"]...)
		named := func(kind string, roles []*Role) *Role {
			var names []string
			for _, r := range roles {
				names = append(names, r.Name)
			}
			if !slices.Contains(names, name) {
				s.failf(name, "there is no such %s%s", kind, cmp.Or(spell.Suggest(name, names),
					"; write NAME.max_w2 or NAME.verdict with a sampler's name, or NAME.changes or NAME.params.KEY with an estimator's"))
			}
			return roles[slices.Index(names, name)]
		}
		if e.has("changes") {
			named("estimator", in.Estimators).Changes = new(get[int](e, "changes"))
		}
		if e.has("params") {
			r, params := named("estimator", in.Estimators), e.sub("params")
			r.Params = map[string][]float64{}
			for _, key := range params.names() {
				r.Params[key] = params.array(key).Data
			}
		}
		if e.firstOf("changes", "params") != "" && e.firstOf("max_w2", "verdict") == "" {
			continue
		}
		r := named("sampler", in.Samplers)
		if e.has("max_w2") {
			r.MaxW2 = new(get[float64](e, "max_w2"))
		}
		r.Verdict = get[string](e, "verdict")
		if r.Verdict != "" && r.Plugin.Dynamics != plugin.PassiveLangevin {
			e.failf("verdict", "the theorem is about passive Langevin dynamics such as psgld, not %s", r.Plugin.Name)
		}
	}
}

func (s section) sweep() Sweep {
	s.options = keys["sweep"]
	out := Sweep{Seeds: get[int](s, "seeds")}
	var walk func(t section, prefix string)
	walk = func(t section, prefix string) {
		for _, name := range t.names() {
			values, isList := t.raw(name).([]any)
			_, isTable := t.raw(name).(map[string]any)
			switch fixed := strings.ToLower(prefix + name); {
			case fixed == "seeds":
			case fixed == "vary" && isTable:
				walk(t.sub(name), "")
			case fixed == "vary":
				out.Vary = append(out.Vary, t.value(plugin.Option{Name: name, Type: "strings"}).([]string)...)
			case isTable:
				walk(t.sub(name), prefix+name+".")
			case isList && len(values) > 0:
				list := literal(values)
				out.Vary = append(out.Vary, prefix+name+"="+list[1:len(list)-1])
			default:
				t.failf(name, "must be a list of values to try%s", spell.Suggest(name, []string{"seeds", "vary"}))
			}
		}
	}
	walk(s, "")
	return out
}
