package terms

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
)

const (
	// A weight is off if it is over errorsOff standard errors from another value, and also by a share of slack.
	errorsOff = 4
	slack     = 0.01
	// repeating is the share of a step's error that is allowed to be the same at every step.
	repeating = 1.0 / 3
	// With more changes than this, the weights are said to drift.
	mostChanges = 3
)

func near(a, b float64) bool { return math.Abs(a-b) <= slack*min(math.Abs(a), math.Abs(b)) }

func (e estimate) misses(expected float64) bool { return e.differs(estimate{Value: expected}, slack) }

// differs is false if either is unknown.
func (e estimate) differs(other estimate, share float64) bool {
	return math.Abs(e.Value-other.Value) > max(errorsOff*math.Hypot(e.SE, other.SE), share*math.Abs(other.Value))
}

func (e estimate) param() result.Param {
	return result.Param{Value: result.Values{result.Number(e.Value)}, SE: result.Values{result.Number(e.SE)}}
}

// A series is the steps at which one term was weighed.
type series struct {
	term  string
	k     int
	steps []verdict
}

// seriesOf has no steps if the term was weighed at too few to speak for the training.
func (a *audit) seriesOf(k int) series {
	s := series{term: a.Terms[k], k: k}
	failed := 0
	for _, v := range a.Steps {
		if v.Weights[k].known() {
			s.steps = append(s.steps, v)
		} else if v.Left != nil {
			failed++
		}
	}
	if failed > len(s.steps) {
		s.steps = nil
	}
	return s
}

// pool returns the weight over the steps from, …, to. Rounding may repeat from step to step, so its error is that of
// a usual step, and does not shrink with their number. The steps' scatter is added to it.
func (s series) pool(from, to int) estimate {
	s.steps = slices.DeleteFunc(slices.Clone(s.steps), func(v verdict) bool { return v.Step < from || v.Step > to })
	if len(s.steps) == 0 {
		return unknown()
	}
	mean, scatter, usual := s.moments()
	return estimate{mean, math.Hypot(usual, scatter)}
}

// moments returns the weight's mean and standard deviation over the steps, and a usual step's error.
// Each step counts by its precision.
func (s series) moments() (mean, scatter, usual float64) {
	var values, precisions []float64
	for _, v := range s.steps {
		w := v.Weights[s.k]
		values, precisions = append(values, w.Value), append(precisions, 1/max(w.SE*w.SE, 1e-60))
	}
	mean, variance := stat.PopMeanVariance(values, precisions)
	return mean, math.Sqrt(max(0, variance)), 1 / math.Sqrt(stat.Mean(precisions, nil))
}

// sharp returns a steady weight with the error that a t-test on the steps gives it. A step's own error is for the
// worst case, and a small term in half precision would meet any expectation by that.
func (s series) sharp() estimate {
	mean, scatter, usual := s.moments()
	freedom := float64(len(s.steps) - 1)
	if freedom == 0 {
		return estimate{mean, usual}
	}
	t := distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(distuv.UnitNormal.CDF(errorsOff))
	margin := max(t*scatter/math.Sqrt(freedom), repeating*usual)
	return estimate{mean, min(usual, margin/errorsOff)}
}

// changes returns where the weight leaves the value that it has had.
func (s series) changes() (all []result.Change) {
	level := unknown()
	for i, v := range s.steps {
		w := v.Weights[s.k]
		if w.differs(level, slack/10) {
			all = append(all, result.Change{Step: v.Step, Low: s.steps[i-1].Step + 1, High: v.Step})
			level = w
		} else if !(level.SE < 2*w.SE) {
			level = w
		}
	}
	return all
}

// last returns the weight since its last change.
func (s series) last() estimate {
	if changes := s.changes(); changes != nil {
		return s.pool(changes[len(changes)-1].Step, math.MaxInt)
	}
	return s.pool(math.MinInt, math.MaxInt)
}

func (s series) String() string {
	if s.changes() == nil {
		return fmt.Sprintf("%s weighs %s", s.term, s.last())
	}
	return fmt.Sprintf("%s changes, to %s at step %d", s.term, s.last(), s.steps[len(s.steps)-1].Step)
}

func (s series) curve() plugin.ParamCurve {
	c := plugin.ParamCurve{Curve: plugin.Curve{Name: s.term}, Varies: s.changes() != nil}
	for _, v := range s.steps {
		c.Steps = append(c.Steps, float64(v.Step))
		c.Values = append(c.Values, result.Number(v.Weights[s.k].Value))
		c.Errors = append(c.Errors, result.Number(v.Weights[s.k].SE))
		if expected, ok := v.Expected[s.term]; ok {
			c.Expected = append(c.Expected, result.Number(expected))
		}
	}
	if len(c.Expected) < len(c.Steps) {
		c.Expected = nil
	}
	return c
}

// missed says how the weight is off what was expected, or returns "".
func (s series) missed() string {
	const form = "%s weighs %s%s, where %s was expected: %s."
	expected, ok := s.steps[0].Expected[s.term]
	if !ok {
		return ""
	}
	scheduled := slices.ContainsFunc(s.steps, func(v verdict) bool { return v.Expected[s.term] != expected })
	if w := s.sharp(); !scheduled && s.changes() == nil {
		if !w.misses(expected) {
			return ""
		}
		return fmt.Sprintf(form, s.term, w, "", number(expected), reason(s.term, w, s.steps[0]))
	}
	off := slices.DeleteFunc(slices.Clone(s.steps), func(v verdict) bool {
		return !v.Weights[s.k].misses(v.Expected[s.term])
	})
	if len(off) == 0 {
		return ""
	}
	first, w := off[0], off[0].Weights[s.k]
	why := reason(s.term, w, first)
	if len(s.changes()) > mostChanges && !first.Clipped && !likeAScaler(w.Value/expected) {
		why = "it changes from step to step"
	}
	return fmt.Sprintf(form+" It is off at %d of the %d steps at which it was weighed.",
		s.term, w, fmt.Sprint(" at step ", first.Step), number(first.Expected[s.term]), why, len(off), len(s.steps))
}

// faint reports whether the weight would meet its expectation even if it were 0.
func (s series) faint() bool {
	expected := s.steps[len(s.steps)-1].Expected[s.term]
	return expected != 0 && math.Abs(expected) < errorsOff*s.sharp().SE
}

// reason tries the usual causes of a wrong weight.
func reason(term string, w estimate, v verdict) string {
	expected := v.Expected[term]
	ratio := w.Value / expected
	switch {
	case expected == 0:
		return "it is in the loss"
	case !w.misses(0):
		return "it adds nothing to the gradients, so it is detached, or left out of the loss"
	case v.Clipped && 0 < ratio && ratio < 1:
		return "the gradients were clipped already, and record must come before that"
	case !w.misses(-expected):
		return "its sign is reversed"
	case named(ratio, v.Factors) != "":
		return "that is " + named(ratio, v.Factors)
	case !w.misses(1):
		return "its weight is never applied"
	case !w.misses(expected * expected):
		return "its weight is applied twice"
	case !w.misses(2 * expected):
		return "that is 2 times, as if it were added twice"
	case likeAScaler(ratio):
		return "that is " + number(ratio) + " times. " + scalerHint
	}
	return "that is " + number(ratio) + " times"
}

const scalerHint = "If the loop has a GradScaler, give it to Audit as scaler"

func likeAScaler(factor float64) bool {
	return factor > 1000 && near(factor, math.Exp2(math.Round(math.Log2(factor))))
}

// history adds the changes of all the weights, and the stretches between them.
func history(f *plugin.FittedParams, all []series, first, last int) {
	for _, s := range all {
		f.Changes = append(f.Changes, s.changes()...)
	}
	if f.Changes == nil {
		return
	}
	slices.SortStableFunc(f.Changes, func(a, b result.Change) int { return a.Step - b.Step })
	f.Changes = slices.CompactFunc(f.Changes, func(a, b result.Change) bool { return a.Step == b.Step })
	if len(f.Changes) > mostChanges {
		f.Changes = f.Changes[len(f.Changes)-1:]
		f.Changes[0].Gradual = true
	}
	for _, end := range append(slices.Clone(f.Changes), result.Change{Step: last + 1}) {
		segment := result.Segment{From: first, To: end.Step - 1, Params: map[string]result.Param{}}
		for _, s := range all {
			segment.Params[s.term] = s.pool(segment.From, segment.To).param()
		}
		f.Segments, first = append(f.Segments, segment), end.Step
	}
}
