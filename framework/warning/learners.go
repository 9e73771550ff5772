package warning

// learners returns the warnings about a learner's stream, as a passive sampler meets it.
func learners() []Kind {
	return []Kind{
		{"noisy-halves", "two halves of the learner's runs give different gradients"},
		{"early-late", "early and late observations give different gradients at the same points"},
		{"occupation-bias", "`psgld`'s learner is over 0.15 sd from π, or π had to be fitted"},
		{"own-restart", "the learner has a restart law of its own, and ignores `[restart]`"},
	}
}
