package scenarios

import (
	"cmp"
	"slices"

	"github.com/qsim-project/qsim/framework/spell"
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
	if names := top.sub("estimator").members(); len(names) > 0 || in.Problem.Spec.MDP == nil && !top.has("estimator") {
		return names
	}
	if name := top.defaultEstimator(in.Problem); name != "" { // a program may serve plugins of its own, without one
		return []string{name}
	}
	return nil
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
