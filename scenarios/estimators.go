package scenarios

import (
	"cmp"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/internal/labels"
)

// estimators reads [estimator], and puts samplers on the estimators' fits.
func (s section) estimators(in *Scenario, names []string) {
	for _, name := range names {
		r, table := s.sub(name).role("estimator", name, in.Problem)
		r.Name = name
		table.checkNeeds(r, in.Problem)
		in.Estimators = append(in.Estimators, r)
		table.placeSamplers(r, in, len(names) == 1)
	}
}

// estimatorNames returns the tables within [estimator]. An MDP that has none gets the usual one, and so does an empty [estimator].
func (top section) estimatorNames(in *Scenario) []string {
	learner, mdp := top.sub("learner"), in.Problem.Spec.MDP != nil
	if names := top.sub("estimator").members(); len(names) > 0 || !mdp && !top.has("estimator") {
		return names
	}
	usual := "field"
	if learner.showsEpisodes() {
		usual = "episodes"
	} else if mdp {
		usual = "mdp"
	}
	if _, err := top.Describe("estimator", usual); err != nil { // a program may serve plugins of its own, without it
		return nil
	}
	return []string{usual}
}

// showsEpisodes reports whether [learner] will give states and actions, as far as can be told before it starts.
func (s section) showsEpisodes() bool {
	name, _ := s.raw("plugin").(string)
	if fileName.MatchString(name) {
		if d, err := s.Describe("learner", name); err == nil && d.Schema == plugin.Episodes {
			return true
		}
	}
	first := s.raw("file")
	if list, ok := first.([]any); ok && len(list) > 0 {
		first = list[0]
	}
	if name, ok := first.(string); ok && !s.Finished && !s.has("columns") {
		files, _ := table.Files(s.locate("file", name))
		return files != nil && labels.InTable(files[0])
	}
	return s.raw("observe") == plugin.Episodes
}

// placeSamplers sets On for each sampler that runs on an estimator's fit.
func (s section) placeSamplers(estimator *Role, in *Scenario, alone bool) {
	spec := in.Problem.Spec
	active := slices.DeleteFunc(slices.Clone(in.Samplers), func(r *Role) bool { return r.Plugin.Kind != "active" })
	var names []string
	for _, r := range active {
		names = append(names, r.Name)
	}
	var wanted []string
	switch list, isList := s.raw("samplers").([]any); {
	case isList && len(list) == 0:
	case s.has("samplers"):
		wanted = get[[]string](s, "samplers")
	case alone && spec.MDP == nil && spec.J+spec.Kappa+spec.Domain == "":
		wanted = names
	}
	for _, name := range wanted {
		i := slices.Index(names, name)
		switch {
		case i < 0:
			s.failf("samplers", "there is no active sampler %q%s", name, cmp.Or(spell.Suggest(name, names), "; a passive one reads the stream itself"))
		case estimator.Plugin.Needs == "mdp":
			s.failf("samplers", "%s fits a table, and a sampler needs a formula", estimator.Plugin.Name)
		case active[i].Plugin.Needs == "mdp":
			s.failf("samplers", "%s needs an MDP, and a fit is a formula", name)
		case active[i].On != "":
			s.failf("samplers", "%s already runs on the fit of %s; add a second sampler", name, active[i].On)
		}
		active[i].On = estimator.Name
	}
}
