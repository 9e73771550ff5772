package run

import (
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/bound"
	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/run/engine"
	"github.com/qsim-project/qsim/framework/internal/study/langevin"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/scenarios"
)

// A schedule runs in full if it takes at most this many chain-steps. A longer one gets a trial, and
// is refused unless every chain freezes in it, after which further steps change nothing.
const (
	scheduleBudget = 1e10
	scheduleTrial  = 1000
)

// schedule returns the scenario with the settings that Theorem 3.9 prescribes, if it asks for them.
// They are the restart law, and the steps and step size of each sampler that the theorem is about.
// It also returns what the engine must do for those samplers, by name.
func schedule(s *scenarios.Scenario) (*scenarios.Scenario, map[string]engine.Prescription, error) {
	if !s.Theorem.Schedule {
		return s, nil, nil
	}
	setting, err := theoremSetting(langevin.Given(s, plugin.Traits{}))
	if err != nil {
		return nil, nil, s.Blame(nil, err)
	}
	plan := setting.Schedule()
	tooLong := plugin.Invalid("theorem.schedule",
		"would take %s steps, past the budget of %g chain-steps", bound.Power(plan.LnSteps), scheduleBudget)
	if !plan.Representable {
		return nil, nil, s.Blame(nil, tooLong)
	}
	out, spec := *s, s.Problem.Spec
	spec.Restart = plan.Restart
	if out.Problem, err = problem.New(spec); err != nil {
		return nil, nil, s.Blame(nil, err)
	}
	out.Samplers = slices.Clone(s.Samplers)
	prescribed := map[string]engine.Prescription{}
	for i, given := range s.Samplers {
		if given.Plugin.Dynamics != plugin.PassiveLangevin {
			continue
		}
		role, duty := *given, engine.Prescription{Bandwidth: plan.StepSize}
		role.Steps, role.StepSize = int(min(plan.Steps, scheduleBudget)), []float64{plan.StepSize}
		if plan.Steps*float64(role.Count) > scheduleBudget {
			role.Steps, duty.UnlessFrozen = scheduleTrial, tooLong
		}
		out.Samplers[i], prescribed[role.Name] = &role, duty
	}
	return &out, prescribed, nil
}

// theoremSetting finds the Gibbs law, and with it the theorem's inputs.
func theoremSetting(given bound.Given) (_ *bound.Setting, err error) {
	var gibbs *reference.Law
	if given.Problem.Cost != nil {
		if gibbs, err = reference.Gibbs(reference.TargetOf(given.Problem)); err != nil {
			return nil, plugin.Invalid("problem.J", "%w", err)
		}
	}
	return bound.New(given, gibbs)
}
