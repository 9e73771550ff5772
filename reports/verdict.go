package reports

import (
	"cmp"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/result"
)

func scored(r *result.Result) bool {
	return slices.ContainsFunc(r.Order, func(name string) bool { return r.Samplers[name].W2 != nil })
}

// A grade is how a sampler did.
type grade int

const (
	failed grade = iota
	unanalysed
	frozen
	warned
	unscored
	nearTarget
	exact
)

func (g grade) String() string {
	return [...]string{
		failed:     "failed",
		unanalysed: "sampled",
		frozen:     "frozen",
		warned:     "see the warnings",
		unscored:   "no sign of trouble",
		nearTarget: "near the target",
		exact:      "as good as exact",
	}[g]
}

// verdict grades a sampler. No sampler with a warning reads as clean.
func verdict(r *result.Result, s *result.Sampler) grade {
	switch {
	case s.Status != "ok":
		return failed
	case s.Diagnostics == nil:
		return unanalysed
	case slices.ContainsFunc(s.Warnings, func(w result.Warning) bool { return w.Code == "frozen" }):
		return frozen
	case len(s.Warnings) > 0 || s.Passive && len(r.Learner.Warnings) > 0:
		return warned
	case s.On != "" && len(r.Estimators[s.On].Warnings) > 0:
		return warned
	case s.W2 == nil:
		return unscored
	case s.W2.AtFloor:
		return exact
	}
	return nearTarget
}

func headline(r *result.Result) string {
	var broken, doubtful, good []string
	for _, name := range r.Order {
		switch verdict(r, r.Samplers[name]) {
		case failed:
			broken = append(broken, name)
		case frozen, warned:
			doubtful = append(doubtful, name)
		case exact, nearTarget:
			good = append(good, name)
		}
	}
	for _, name := range r.EstimatorOrder {
		if e := r.Estimators[name]; e.Error != "" {
			broken = append(broken, name)
		} else if len(e.Warnings) > 0 {
			doubtful = append(doubtful, name)
		}
	}
	learner, sentence := cmp.Or(r.Learner, &result.Learner{}), ""
	if learner.Error != "" {
		broken = append([]string{"the learner"}, broken...)
	}
	switch {
	case broken != nil:
		sentence = "The run failed in " + strings.Join(broken, ", ") + "."
	case doubtful != nil:
		sentence = "Read the warnings before you trust " + strings.Join(doubtful, ", ") + "."
	case len(learner.Warnings) > 0:
		sentence = "Read the warnings before you trust this run."
	case good != nil:
		return "It worked: the draws lie at or near the target, and nothing drew a warning."
	case len(r.Order) > 0:
		return "Nothing drew a warning. With no true law to score against, that is no proof."
	default:
		return "The run finished, and nothing drew a warning."
	}
	if good != nil {
		sentence += " The draws of " + strings.Join(good, ", ") + " lie at or near the target."
	}
	return sentence
}

// A remark is a warning or a missed expectation, and whom it is about.
type remark struct{ Who, Text string }

func advice(r *result.Result) (all []remark) {
	add := func(who string, warnings []result.Warning) {
		for _, w := range warnings {
			all = append(all, remark{who, w.Text})
		}
	}
	if r.Learner != nil {
		add("learner", r.Learner.Warnings)
	}
	for _, name := range r.EstimatorOrder {
		add(name, r.Estimators[name].Warnings)
	}
	for _, name := range r.Order {
		add(name, r.Samplers[name].Warnings)
	}
	return all
}
