package scenarios

import (
	"cmp"
	"slices"

	"github.com/qsim-project/qsim/framework/spell"
)

// usualForMDP is the estimator that an MDP gets if the scenario names none.
const usualForMDP = "mdp"

// estimators reads [estimator], and puts samplers on the estimators' fits.
func (s section) estimators(in *Scenario) {
	names := s.members()
	if len(names) == 0 && in.Problem.Spec.MDP != nil {
		if _, err := s.Describe("estimator", usualForMDP); err == nil { // a program may serve plugins of its own, without it
			names = []string{usualForMDP}
		}
	}
	for _, name := range names {
		r, table := s.sub(name).role("estimator", name, in.Problem)
		r.Name = name
		table.checkNeeds(r, in.Problem)
		in.Estimators = append(in.Estimators, r)
		table.placeSamplers(r, in, len(names) == 1)
	}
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
