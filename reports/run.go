package reports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/qsim-project/qsim/framework/result"
)

// A runView is a result, with the words and the choices that its report needs.
type runView struct {
	*result.Result
	Fits     []fit
	Samplers []sampler
	Lead     []result.Figure // the pictures of the answer
}

func newRunView(r *result.Result) *runView {
	v := &runView{Result: r, Fits: fits(r)}
	for _, name := range r.Order {
		v.Samplers = append(v.Samplers, sampler{r.Samplers[name], name, v})
	}
	for _, f := range r.Figures {
		if f.Section == "answer" {
			v.Lead = append(v.Lead, f)
		}
	}
	if s := v.speaker(); s != nil && v.Lead == nil {
		v.Lead = s.pictures()
	}
	return v
}

// speaker returns the sampler that gives the answer, if no fit does: the best one, and a passive one before an active one.
func (v *runView) speaker() *sampler {
	if len(v.Samplers) == 0 || v.Fits != nil || v.MDP != nil {
		return nil
	}
	rank := func(s sampler) int {
		if s.Passive && s.grade() > warned {
			return int(s.grade() + exact)
		}
		return int(s.grade())
	}
	best := slices.MaxFunc(v.Samplers, func(a, b sampler) int { return rank(a) - rank(b) })
	if best.grade() == failed {
		return nil
	}
	return &best
}

// Answers are the sentences that the report opens with.
func (v *runView) Answers() (all []string) {
	for _, f := range v.Fits {
		if len(v.Fits) > 1 {
			all = append(all, "By "+f.Name+": "+f.Answer())
		} else {
			all = append(all, f.Answer())
		}
	}
	if v.MDP != nil {
		all = append(all, policyAnswer(v.MDP))
		all = append(all, budgetAnswers(v.MDP)...)
	}
	if s := v.speaker(); s != nil {
		all = append(all, s.answer())
	}
	return all
}

func policyAnswer(m *result.MDP) string {
	if len(m.States) > 3 {
		clear := 0
		for s, actions := range m.Best {
			if len(actions) == 1 && !m.Uncertain[s] {
				clear++
			}
		}
		return fmt.Sprintf("The cost behind the learner's choices was fitted, and under it one action is clearly best in %s of the %s.",
			count(clear), plural(len(m.States), "state"))
	}
	var parts []string
	for s, state := range m.States {
		parts = append(parts, fmt.Sprintf("“%s” in the state “%s”", bestActions(m, s), state))
	}
	return "Under the cost fitted to the learner, the best action is " + list(parts, "and") + "."
}

// budgetAnswers has a sentence for each constraint that the learner is under.
func budgetAnswers(m *result.MDP) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(m.Constraints)) {
		if c := m.Constraints[name]; c.Active && c.Budget.Known() {
			all = append(all, fmt.Sprintf("The learner has a budget of %s for “%s”.", plusMinus(c.Budget, c.BudgetSE), name))
		} else if c.Active {
			all = append(all, fmt.Sprintf("The learner has a budget for “%s”, whose size the data do not show.", name))
		}
	}
	return all
}

// Spendings returns the linear programmes' optima, and then each sampler's draws.
func (v *runView) Spendings() []result.Spending {
	all := slices.Clone(v.MDP.Optima)
	for _, s := range v.Samplers {
		if s.Spending != nil {
			all = append(all, *s.Spending)
		}
	}
	return all
}

// bestActions names the actions that are best in a state.
func bestActions(m *result.MDP, state int) string {
	if state >= len(m.Best) || len(m.Best[state]) == 0 {
		return "unknown"
	}
	return list(m.Best[state], "or")
}

// Section returns the figures of a section that belongs to the whole run.
func (v *runView) Section(name string) []result.Figure { return v.figures("", name) }

// figures returns those of one section, less any that the report has opened with.
func (v *runView) figures(sampler, section string) []result.Figure {
	return slices.DeleteFunc(slices.Clone(v.Figures), func(f result.Figure) bool {
		shown := slices.ContainsFunc(v.Lead, func(lead result.Figure) bool { return lead.Name == f.Name })
		return shown || f.Sampler != sampler || f.Estimator != "" || cmp.Or(f.Section, "draws") != section
	})
}

// Scored reports whether any sampler has a W2.
func (v *runView) Scored() bool {
	return slices.ContainsFunc(v.Samplers, func(s sampler) bool { return s.W2 != nil })
}

// A remark is a warning or a failure, and whom it is about.
type remark struct {
	Who string
	result.Warning
}

// outcomes visits the learner, the estimators and the samplers.
func (v *runView) outcomes(visit func(who string, o result.Outcome)) {
	if v.Learner != nil {
		visit("the learner", v.Learner.Outcome)
	}
	for _, name := range v.EstimatorOrder {
		visit(name, v.Estimators[name].Outcome)
	}
	for _, s := range v.Samplers {
		visit(s.Name, s.Outcome)
	}
}

// Advice returns all the warnings.
func (v *runView) Advice() (all []remark) {
	v.outcomes(func(who string, o result.Outcome) {
		for _, w := range o.Warnings {
			all = append(all, remark{who, w})
		}
	})
	return all
}

// Failures returns the error of each plugin that has one.
func (v *runView) Failures() (all []remark) {
	v.outcomes(func(who string, o result.Outcome) {
		if o.Error != "" {
			all = append(all, remark{who, result.Warning{Text: o.Error}})
		}
	})
	return all
}
