package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/bound"
	"github.com/qsim-project/qsim/framework/internal/study/langevin"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/scenarios"
)

// Check validates a scenario as far as starting its plugins, and returns it with every setting shown.
func Check(ctx context.Context, scenario string, options Options) (string, error) {
	o := newRunner(options)
	s, src, err := o.open(ctx, scenario)
	defer src.close()
	if err != nil {
		return "", err
	}
	text := s.TOML()
	e, err := o.start(ctx, s, "")
	if err != nil {
		return "", err
	}
	for _, w := range e.Warnings() {
		o.Notice(w.Text)
	}
	return text, nil
}

// Bound evaluates Theorem 3.9 for a scenario and the first sampler that it is about, without running it.
func Bound(ctx context.Context, scenario string, options Options) (*result.Bound, error) {
	o := newRunner(options)
	s, src, err := o.open(ctx, scenario)
	defer src.close()
	if err != nil {
		return nil, err
	} else if s.Problem.Cost == nil {
		return nil, s.Blame(nil, plugin.Invalid("problem.J", "is not given, and the theorem needs it"))
	} else if s.Problem.Moving != nil {
		return nil, s.Blame(nil, plugin.Invalid("problem.J", "depends on t, and the theorem is about a cost that stays as it is"))
	} else if s.Annealing != nil {
		return nil, s.Blame(nil, plugin.Invalid("problem.beta", "depends on t, and the theorem is about a β that stays as it is"))
	}
	// The pilot gives the gradient noise, and any automatic settings. A schedule has no need of the samplers'.
	trial := *s
	trial.Theorem.Schedule, trial.Estimators = false, nil
	trial.Samplers = slices.DeleteFunc(slices.Clone(s.Samplers), func(r *scenarios.Role) bool {
		return s.Theorem.Schedule || r.Plugin.Dynamics != plugin.PassiveLangevin || r.StepSchedule != nil
	})
	e, err := o.start(ctx, &trial, "")
	if err != nil {
		return nil, err
	}
	settled, _ := e.Settled()
	var learner plugin.Traits
	if settled.Learner != nil {
		learner = e.Learner().Declared()
	}
	given := langevin.Given(s, learner)
	given.Restart = s.Problem.Restart
	given.Theta, given.Grad = e.Pilot()
	setting, err := theoremSetting(given)
	if err != nil {
		return nil, s.Blame(nil, err)
	}
	var run *bound.Run
	if role := cmp.Or(settled.Samplers...); role != nil {
		run = &bound.Run{Steps: role.Steps, StepSize: role.StepSize}
	}
	b, err := setting.Bound(run)
	if err != nil {
		o.Notice(fmt.Sprintf("the bound for the sampler's own settings is left out (%v)", err))
		b, _ = setting.Bound(nil)
	}
	return b.Bound, nil
}
