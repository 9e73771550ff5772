// Package verdict judges how far to trust a run's answer, from its result alone.
package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
)

const (
	// largeError is the relative error of a fit, against the truth, from which it is not called a success.
	largeError = 0.25
	// largeMisfit is the same for the error on held-out gradients. That is a lower bound, so less is allowed.
	largeMisfit = 0.1
	// largeAdvantageError is the same for advantages. Policies turn on small differences among them, so less is allowed.
	largeAdvantageError = 0.1
	// largeRegret is the share of a random policy's loss from which a fitted policy is not called a success.
	largeRegret = 0.05
)

// Of returns the verdict on a run. It follows from all that was measured, and not from the warnings alone.
// A run that was only sampled has had none of the analysis's checks.
func Of(r *result.Result, analysed bool) result.Verdict {
	var f findings
	failed := whose(r, func(o result.Outcome) bool { return o.Error != "" })
	if failed != "" {
		f.note(false, "The run failed in %s.", failed)
	}
	if warned := whose(r, func(o result.Outcome) bool { return len(o.Warnings) > 0 }); warned != "" {
		f.note(false, "Read the warnings about %s before you trust the answer.", warned)
	}
	if r.Missed != nil {
		f.note(false, "The run missed what was expected of it.")
	}
	for _, name := range r.EstimatorOrder {
		f.judgeFit(name, r.Estimators[name])
	}
	f.judgeMDP(r.MDP)
	f.judgeSamplers(r)

	all := strings.Join(slices.Concat(f.doubts, f.successes), " ")
	switch {
	case failed != "":
		return result.Verdict{Colour: result.Red, Sentence: all}
	case f.doubts != nil:
		return result.Verdict{Colour: result.Amber, Sentence: all}
	case f.successes != nil:
		return result.Verdict{Colour: result.Green, Sentence: "It worked. " + all}
	case !analysed:
		return result.Verdict{Colour: result.Grey, Sentence: "The run has not been analysed; qsim report does that."}
	}
	return result.Verdict{Colour: result.Grey, Sentence: "No check drew a warning. The truth is not known here, so that is no proof."}
}

// OfSweep returns the verdict on a sweep.
func OfSweep(s *result.Sweep) result.Verdict {
	cells, warned := english.CountOf(s.Cells, "cell"), english.Count(s.Warned)
	switch {
	case s.Failed > 0:
		sentence := fmt.Sprintf("Of the %s, %s failed or did not finish, and %s drew warnings.", cells, english.Count(s.Failed), warned)
		return result.Verdict{Colour: result.Red, Sentence: sentence}
	case s.Warned > 0:
		sentence := fmt.Sprintf("Of the %s, %s drew warnings. Read them before you trust those cells.", cells, warned)
		return result.Verdict{Colour: result.Amber, Sentence: sentence}
	}
	return result.Verdict{Colour: result.Grey, Sentence: fmt.Sprintf("All %s finished, and none drew a warning.", cells)}
}

// Outcomes visits the learner, the estimators and the samplers, with what a sentence calls each.
func Outcomes(r *result.Result, visit func(who string, o result.Outcome)) {
	if r.Learner != nil {
		visit("the learner", r.Learner.Outcome)
	}
	for _, name := range r.EstimatorOrder {
		visit(name, r.Estimators[name].Outcome)
	}
	for _, name := range r.Order {
		visit(name, r.Samplers[name].Outcome)
	}
}

// whose names the plugins whose outcomes pass a test, or returns "".
func whose(r *result.Result, test func(result.Outcome) bool) string {
	var names []string
	Outcomes(r, func(who string, o result.Outcome) {
		if test(o) {
			names = append(names, who)
		}
	})
	return english.List(slices.Compact(names), "and")
}

// findings are sentences, sorted into what went badly and what went well.
type findings struct{ doubts, successes []string }

func (f *findings) note(good bool, format string, args ...any) {
	if good {
		f.successes = append(f.successes, fmt.Sprintf(format, args...))
	} else {
		f.doubts = append(f.doubts, fmt.Sprintf(format, args...))
	}
}

func (f *findings) judgeFit(name string, e *result.Estimator) {
	if e.Unsupported {
		f.note(false, "The data bear out the fit of %s nowhere.", name)
	}
	checks := map[string][]string{}
	for _, test := range e.Tests {
		checks[test.Status] = append(checks[test.Status], test.Name)
	}
	delete(checks, "not made")
	for _, status := range slices.Sorted(maps.Keys(checks)) {
		if names := checks[status]; len(names) == 1 {
			f.note(status == "passed", "The check of %s %s.", names[0], status)
		} else {
			f.note(status == "passed", "The checks of %s %s.", english.List(names, "and"), status)
		}
	}
	switch h := e.HeldOut; {
	case h == nil:
	case h.Explained < 0:
		f.note(false, "The fit of %s predicts held-out gradients worse than no fit at all.", name)
	case h.Systematic >= largeMisfit && e.Score == nil: // a score measures the same error better
		f.note(false, "Beyond noise, the fit of %s misses held-out gradients by at least %s.", name, english.Percent(h.Systematic))
	}
	if s := e.Score; s != nil {
		f.note(s.GradientError < largeError, "The gradient fitted by %s has an error of %s.", name, english.Percent(s.GradientError))
	}
}

func (f *findings) judgeMDP(m *result.MDP) {
	if m == nil || !m.RelativeError.Known() {
		return
	}
	f.note(m.RelativeError < largeAdvantageError, "The fitted advantages have an error of %s.", english.Percent(m.RelativeError))
	if m.Regret > largeRegret*m.UniformRegret {
		f.note(false, "The policy found loses %s as much as acting at random.", english.Percent(m.Regret/m.UniformRegret))
	}
}

func (f *findings) judgeSamplers(r *result.Result) {
	var near []string
	for _, name := range r.Order {
		s := r.Samplers[name]
		switch GradeOf(r, s) {
		case OffTarget:
			f.note(false, "The draws of %s are measurably off their target: W2 is %s times what exact draws score.",
				name, english.Rough(s.W2.Value/s.W2.Floor))
		case NearTarget, Exact:
			near = append(near, name)
		}
		if k := s.Killing; k != nil && k.ReferenceLambda0.Known() && k.Lambda0.Known() && !DecayAgrees(k) {
			f.note(false, "The decay rate of %s is further from theory than its error bar allows.", name)
		}
		if s.Forecast != nil && s.Forecast.Verdict == "disagrees" {
			f.note(false, "The run of %s departs from its forecast.", name)
		}
		if s.Theorem != nil && s.Theorem.Verdict == "violated" {
			f.note(false, "The run of %s meets the hypotheses of Theorem 3.9, %s, yet breaks the bound.", name, result.Waived)
		}
	}
	if near != nil {
		f.note(true, "The draws of %s lie at or near their target.", english.List(near, "and"))
	}
}
