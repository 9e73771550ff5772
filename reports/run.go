package reports

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/verdict"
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
	if judged := v.Judged(); len(judged) > 0 { // the theorem's picture stands beside the first
		pictures := judged[0].Section("theorem")
		v.Lead = slices.Insert(v.Lead, min(1, len(v.Lead)), pictures[:min(1, len(pictures))]...)
	}
	return v
}

// speaker returns the sampler that gives the answer, if no fit does: the best one, and a passive one before an active one.
func (v *runView) speaker() *sampler {
	if len(v.Samplers) == 0 || v.Fits != nil || v.MDP != nil {
		return nil
	}
	rank := func(s sampler) int {
		if s.Passive && s.grade() > verdict.Warned {
			return int(s.grade() + verdict.Exact)
		}
		return int(s.grade())
	}
	best := slices.MaxFunc(v.Samplers, func(a, b sampler) int { return rank(a) - rank(b) })
	if best.grade() == verdict.Failed {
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
		all = slices.Concat(all, leaningAnswers(v.MDP), budgetAnswers(v.MDP))
	}
	if s := v.speaker(); s != nil {
		all = append(all, s.answer())
	}
	for _, s := range v.Trackers() {
		all = append(all, fmt.Sprintf("The draws of %s follow the moving cost about %s steps late.", s.Name, rough(s.Tracking.Lag)))
	}
	return all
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

// Drew reports whether any sampler left draws.
func (v *runView) Drew() bool {
	return slices.ContainsFunc(v.Samplers, func(s sampler) bool { return s.Error == "" })
}

// Readers returns the samplers that count the rows which they read.
func (v *runView) Readers() []sampler {
	return slices.DeleteFunc(slices.Clone(v.Samplers), func(s sampler) bool { return s.Reading == nil })
}

// Trackers returns the samplers that followed a moving cost.
func (v *runView) Trackers() []sampler {
	return slices.DeleteFunc(slices.Clone(v.Samplers), func(s sampler) bool { return s.Tracking == nil })
}

// A remark is a warning or a failure, and whom it is about.
type remark struct {
	Who string
	result.Warning
}

// Advice returns all the warnings.
func (v *runView) Advice() (all []remark) {
	verdict.Outcomes(v.Result, func(who string, o result.Outcome) {
		for _, w := range o.Warnings {
			all = append(all, remark{who, w})
		}
	})
	return all
}

// Failures returns the error of each plugin that has one.
func (v *runView) Failures() (all []remark) {
	verdict.Outcomes(v.Result, func(who string, o result.Outcome) {
		if o.Error != "" {
			all = append(all, remark{who, result.Warning{Text: o.Error}})
		}
	})
	return all
}
