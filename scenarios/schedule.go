package scenarios

import (
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
)

// schedule returns a setting that is a formula in t, or a list with such a formula. It returns nil for any other.
func (s section) schedule(key string) *problem.Schedule {
	items, isList := s.raw(key).([]any)
	if !isList {
		items = []any{s.raw(key)}
	}
	var formulas []problem.Formula
	timed := false
	for _, item := range items {
		source := fmt.Sprint(item)
		formulas = append(formulas, s.formula(source))
		timed = timed || slices.Contains(word.FindAllString(source, -1), "t")
	}
	if !timed {
		return nil
	}
	schedule, err := problem.NewSchedule(formulas)
	s.check(key, err)
	return schedule
}

// anneal checks the schedules against the samplers. The problem's own β becomes the first sampler's last.
func (top section) anneal(s *Scenario) {
	inProblem := top.sub("problem")
	if s.Annealing != nil && len(s.Annealing.Formulas) > 1 {
		inProblem.failf("beta", "must be one number, or one formula in t")
	} else if s.Annealing != nil && (s.Samplers == nil || s.Theorem.Schedule) {
		inProblem.failf("beta", "depends on t, which is a sampler's step, so it needs a sampler and no theorem.schedule")
	}
	for _, r := range s.Samplers {
		own := top.sub("sampler").sub(r.Name)
		switch {
		case s.Annealing == nil && r.StepSchedule == nil:
			continue
		case !r.Plugin.Anneals:
			own.failf("", "%s cannot follow a step_size or a beta that depends on t", r.Plugin.Name)
		case r.Steps == 0:
			own.failf("steps", "is needed where step_size or beta depends on t")
		}
		if s.Annealing != nil {
			inProblem.check("beta", s.Annealing.Check(r.Steps))
		}
		if r.StepSchedule != nil {
			own.check("step_size", r.StepSchedule.Check(r.Steps))
		}
	}
	if s.Annealing != nil {
		s.Problem.Spec.Beta = s.Annealing.At(s.Samplers[0].Steps - 1)[0]
	}
}

// Written returns a setting as a scenario has it: its schedule's formulas if it has one, and otherwise its value.
func Written(schedule *problem.Schedule, value any) any {
	if schedule == nil {
		return value
	}
	var sources []string
	for _, f := range schedule.Formulas {
		sources = append(sources, f.Source)
	}
	if len(sources) == 1 {
		return sources[0]
	}
	return sources
}
