package reports

import (
	"fmt"
	"slices"
	"strings"
)

// A verdict says how far to trust a report's answer.
type verdict struct {
	Tone string // "good", "plain", "caution" or "failure", which is its colour
	Text string
}

// largeError is the relative error of a fit from which it is not called a success.
const largeError = 0.25

// Verdict follows from all that was measured, and not from the warnings alone.
func (v *runView) Verdict() verdict {
	doubts, successes := v.findings()
	if warned := names(v.Advice()); warned != "" {
		doubts = slices.Insert(doubts, 0, "Read the warnings before you trust "+warned+".")
	}
	switch broken := names(v.Failures()); {
	case broken != "":
		return verdict{"failure", strings.Join(slices.Concat([]string{"The run failed in " + broken + "."}, doubts, successes), " ")}
	case doubts != nil:
		return verdict{"caution", strings.Join(slices.Concat(doubts, successes), " ")}
	case successes != nil:
		return verdict{"good", "It worked. " + strings.Join(successes, " ")}
	}
	return verdict{"plain", "No check drew a warning. The truth is not known here, so that is no proof."}
}

func names(remarks []remark) string {
	var all []string
	for _, r := range remarks {
		all = append(all, r.Who)
	}
	if all == nil {
		return ""
	}
	return list(slices.Compact(all), "and")
}

// findings has a sentence for each comparison with the truth, sorted into those that went badly and well.
func (v *runView) findings() (doubts, successes []string) {
	note := func(good bool, format string, args ...any) {
		if good {
			successes = append(successes, fmt.Sprintf(format, args...))
		} else {
			doubts = append(doubts, fmt.Sprintf(format, args...))
		}
	}
	if v.Missed != nil {
		note(false, "The run missed what its scenario expects.")
	}
	for _, f := range v.Fits {
		if s := f.Score; s != nil {
			note(s.GradientError < largeError, "The gradient fitted by %s has an error of %s.", f.Name, percent(s.GradientError))
		} else if f.Unsupported {
			note(false, "The data bear out the fit of %s nowhere.", f.Name)
		}
	}
	if m := v.MDP; m != nil && m.RelativeError.Known() {
		note(m.RelativeError < largeError, "The fitted advantages have an error of %s.", percent(m.RelativeError))
		if m.Regret > 0.05*m.UniformRegret {
			note(false, "The policy found loses %s as much as acting at random.", percent(m.Regret/m.UniformRegret))
		}
	}
	var near []string
	for _, s := range v.Samplers {
		switch s.grade() {
		case offTarget:
			note(false, "The draws of %s are measurably off their target: W2 is %s times what exact draws score.", s.Name, rough(s.W2.Value/s.W2.Floor))
		case nearTarget, exact:
			near = append(near, s.Name)
		}
		doubts = append(doubts, s.contradictions()...)
	}
	if near != nil {
		note(true, "The draws of %s lie at or near their target.", list(near, "and"))
	}
	return doubts, successes
}

// contradictions has a sentence for each piece of theory that a sampler disagrees with.
func (s sampler) contradictions() (all []string) {
	if k := s.Killing; k != nil && k.ReferenceLambda0.Known() && k.Lambda0.Known() && !decayAgrees(k) {
		all = append(all, "The decay rate of "+s.Name+" is further from theory than its error bar allows.")
	}
	if s.Forecast != nil && s.Forecast.Verdict == "disagrees" {
		all = append(all, "The run of "+s.Name+" departs from its forecast.")
	}
	if s.Theorem != nil && s.Theorem.Verdict == "violated" {
		all = append(all, "The run of "+s.Name+" meets the hypotheses of Theorem 3.9, yet breaks the bound.")
	}
	return all
}
