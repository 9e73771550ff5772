package scenarios

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/table"
)

func (top section) problem() *problem.Problem {
	s := top.sub("problem").with(keys["problem"]...)
	top.sub("data").readTables()
	spec := problem.Spec{
		Dim: get[int](s, "dim"), Params: s.params, Data: s.tables, Restart: top.sub("restart").law(),
		J: get[string](s, "J"), A: get[string](s, "A"), Kappa: get[string](s, "kappa"), Domain: get[string](s, "domain"),
	}
	if s.schedule("beta") == nil {
		spec.Beta = get[float64](s, "beta")
	}
	formulas := spec.J+spec.A+spec.Kappa+spec.Domain != ""
	if rowCall.MatchString(spec.J + " " + spec.A + " " + spec.Kappa + " " + spec.Domain) {
		spec.Columns = s.columns
	}
	if s.has("mdp") {
		spec.MDP = s.sub("mdp").mdp()
		if formulas {
			s.failf("mdp", "stands in place of J, A, kappa and domain; keep one or the other")
		} else if spec.Dim != 0 && spec.Dim != spec.MDP.Dim() {
			s.failf("dim", "is %d, but the MDP's policy has %d parameters; leave dim out", spec.Dim, spec.MDP.Dim())
		}
		spec.Dim = spec.MDP.Dim()
	}
	if spec.Beta == 0 && (formulas || spec.MDP != nil && spec.MDP.Cost != nil) {
		spec.Beta = 1
	}
	build := problem.New
	if formulas && spec.Dim == 0 {
		build = leastDim
	}
	p, err := build(spec)
	if e, ok := errors.AsType[*problem.KeyError](err); ok {
		panic(stop{s.source.blame(strings.Split(e.Key, "."), e.Err)})
	}
	if path := get[string](s, "reference"); path != "" {
		draws, err := table.Points(path)
		s.check("reference", err)
		if p.Spec.Dim > 0 && draws.Dim != p.Spec.Dim {
			s.failf("reference", "has %d columns, but the problem has %d coordinates", draws.Dim, p.Spec.Dim)
		}
	}
	return p
}

// leastDim builds the problem in the least dimension that suits it.
func leastDim(spec problem.Spec) (*problem.Problem, error) {
	var last error
	for spec.Dim = 1; spec.Dim <= 64; spec.Dim++ {
		p, err := problem.New(spec)
		ofOne := spec.Restart.Density != nil && !strings.Contains(spec.Restart.Density.Source, "[")
		if err == nil || ofOne && strings.HasPrefix(err.Error(), "restart.density") ||
			last != nil && err.Error() == last.Error() { // the dimension is not the trouble
			return p, err
		}
		last = err
	}
	return nil, plugin.Invalid("problem.dim", "is needed, since no dimension up to 64 suits the formulas (%v)", last)
}

// readTables reads [data]. A column that is not all numbers is a mistake only if a formula uses it,
// so what is wrong with it is kept until then.
func (s section) readTables() {
	s.tables, s.columns, s.source.unreadable = map[string]dsl.Table{}, map[string][]string{}, map[string]error{}
	cells := 0
	for _, name := range s.names() {
		s.checkName(name)
		if s.params[name].Data != nil {
			s.failf(name, "is also a name in [params]")
		}
		t, err := table.Open(s.value(plugin.Option{Name: name, Type: "file", Required: true}).(string))
		s.check(name, err)
		columns, err := t.Read(t.All(), nil)
		s.check(name, err)
		s.tables[name], s.columns[name], s.data[name] = dsl.Table{}, t.Names, t
		for i, c := range columns {
			if c.Err != nil {
				s.source.unreadable[t.Names[i]] = c.Err
				continue
			}
			s.tables[name][t.Names[i]] = c.Values
			if cells += len(c.Values); cells > maxDataCells {
				s.failf(name, "the tables hold more numbers than the limit of %g", maxDataCells)
			}
		}
		if len(s.tables[name]) == 0 {
			s.check(name, table.Faults(columns))
		}
	}
}

func (s section) law() problem.LawSpec {
	s = s.with(keys["restart"]...)
	law := problem.LawSpec{Scale: get[float64](s, "scale")}
	if !s.has("density") {
		law.Mean, law.SD = get[[]float64](s, "mean"), get[[]float64](s, "sd")
	} else if law.Density = new(s.formula(get[string](s, "density"))); s.has("mean") || s.has("sd") {
		s.failf("density", "stands in place of mean and sd; keep one or the other")
	}
	if law.Joint = get[bool](s, "joint"); law.Joint && law.Density == nil {
		s.failf("joint", "needs a density")
	}
	return law
}

var (
	word    = regexp.MustCompile(`[\pL_][\pL\d_]*`)
	rowCall = regexp.MustCompile(`\brow\s*\(`)
)

// formula packs a formula with the params that it names, so that no others travel with it.
func (l *loader) formula(source string) problem.Formula {
	f, words := problem.Formula{Source: source, Params: map[string]dsl.Value{}}, word.FindAllString(source, -1)
	for name, value := range l.params {
		if slices.Contains(words, name) {
			f.Params[name] = value
		}
	}
	return f
}

// costFormula is like formula, and also packs the tables that the formula names.
func (l *loader) costFormula(source string) problem.Formula {
	f := l.formula(source)
	f.Tables, f.Columns = map[string]dsl.Table{}, map[string][]string{}
	for _, name := range word.FindAllString(source, -1) {
		if t, ok := l.tables[name]; ok {
			f.Tables[name], f.Columns[name] = t, l.columns[name]
		}
	}
	return f
}
