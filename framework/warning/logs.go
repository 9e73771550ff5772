package warning

// logs returns the warnings about a training log.
func logs() []Kind {
	return []Kind{
		{"optimiser-memory", "the steps show momentum, dampening or Adam that you did not declare"},
		{"clipped", "gradients were clipped; only the steps that follow unclipped ones are used"},
		{"steps-disagree", "the steps do not follow from the logged gradients"},
		{"summed-gradients", "the gradients were never cleared, as without `zero_grad`"},
		{"copied-runs", "runs repeat each other, as with one seed for all; each is used once"},
		{"uphill", "the logged gradients are those of a reward"},
		{"late-rows", "θ was logged after the update, beside its gradient; each gradient is paired with the row before"},
		{"unknown-scale", "each row is an epoch, and nothing counts the updates"},
		{"coarse-log", "the rows lie too many steps apart for their differences to be gradients"},
		{"merged-runs", "several runs seem to be taken for one"},
		{"short-runs", "runs are too short to give a gradient"},
		{"unused-rate", "the rate is declared as constant, and a column has one that changes"},
		{"narrow-log", "there is one run, or all have one start, and you did not give the cost's form"},
	}
}
