package reports

import "github.com/qsim-project/qsim/framework/result"

// A check is one measure of a sampler's health, with what to make of it.
type check struct{ Name, Value, Meaning string }

// Checks returns the measures that apply to the sampler.
func (s sampler) Checks() (all []check) {
	// add judges a measure by whether one of its warnings came.
	add := func(name string, v result.Number, write func(result.Number) string, meaning string, codes ...string) {
		if s.drew(codes...) {
			meaning = "**See the warning.** " + meaning
		} else if codes != nil {
			meaning = "Fine. " + meaning
		}
		if v.Known() {
			all = append(all, check{name, write(v), meaning})
		}
	}
	if d := s.Diagnostics; d != nil {
		add("R̂", d.RHat, number, "Near 1, each chain has covered the target. It may be higher and do no harm, since many short chains can be right together.")
		add("effective size", d.ESS, rough, "The run's second half is worth so many independent draws.")
		add("chains that barely moved", d.BarelyMoved, percent, "Such chains show only where they began. Up to 5% do no harm.", "barely-moved", "frozen")
		reach := "A chain learns only from observations near it, so over 50% is too many."
		if s.Theorem != nil { // passive Langevin dynamics
			reach = "This sampler is built to wait for an observation nearby, so a high share is usual. What matters is that each chain meets 30 or more."
		}
		add("steps with no observation near", d.OutOfReach, percent, reach, "out-of-reach")
		if s.Theorem != nil {
			add("the learner's drift from its restart law", d.Occupation, rough, "This sampler assumes none. Up to 0.15 standard deviations do no harm.", "occupation-bias")
		}
	}
	if e := s.Evidence; e != nil {
		add("draws with no observation near", e.Uncovered, percent, "The cost there is a guess. Up to 25% do no harm.", "no-evidence")
		add("difference in ∇J between two halves of the learner's runs", e.Halves, percent, "This shows noise, and not bias. Up to 50% is allowed.", "noisy-halves")
		add("difference in ∇J between early and late steps", e.EarlyLate, percent, "More than noise explains would mean a misread log, or a cost that changed.", "early-late")
	}
	if k := s.Killing; k != nil {
		add("fewest particles that counted", k.Effective, rough, "The estimates hold if this stays above a tenth of the chains.", "few-particles")
	}
	return all
}
