package reports

import (
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/result"
)

// Judged returns the samplers that Theorem 3.9 is about.
func (v *runView) Judged() []sampler {
	return slices.DeleteFunc(slices.Clone(v.Samplers), func(s sampler) bool { return s.Theorem == nil || s.Error != "" })
}

// Ruling gives the theorem's verdict with its figures, for the first screen.
func (s sampler) Ruling() string {
	t := s.Theorem
	ruling := fmt.Sprintf("Theorem 3.9 on %s: %s.", s.Name, t.Verdict)
	if t.Bound == nil {
		return ruling
	}
	return ruling + fmt.Sprintf(" W2 is %s, the paper's bound is %s, and the trivial bound is %s.", s.Scores()[0], power(t.Log10Bound), rough(t.Trivial))
}

// Split gives the two parts of W2 and what to do about them, or nothing if they were not measured.
func (s sampler) Split() string {
	p := s.Theorem.Parts
	if p == nil || !p.Diffusion.Known() {
		return ""
	}
	return fmt.Sprintf("Its parts are %s from the discretisation (floor %s) and %s from the diffusion (floor %s). %s",
		rough(p.Discretisation), rough(p.DiscretisationFloor), rough(p.Diffusion), rough(p.DiffusionFloor), p.Advice)
}

// Routed returns the samplers from whose draws an MDP's cost was read.
func (v *runView) Routed() []sampler {
	return slices.DeleteFunc(slices.Clone(v.Samplers), func(s sampler) bool { return s.Route == nil || v.MDP == nil })
}

// rateSentence sets a rate that a sweep measured beside the paper's.
func rateSentence(r result.Rate) string {
	if r.Part == "discretisation" {
		return fmt.Sprintf("For %s, the discretisation part of W2 grows as ε to the power %s, where the paper's bound has ½.", r.Sampler, plusMinus(r.Rate, r.SE))
	}
	return fmt.Sprintf("For %s, the diffusion part falls with kε at the exponential rate %s, where the paper's bound has %s.",
		r.Sampler, plusMinus(r.Rate, r.SE), power(r.Log10Claimed))
}
