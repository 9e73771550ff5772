package warning

// logs returns the warnings about a training log.
func logs() []Kind {
	return []Kind{
		{"optimiser-memory", "the steps show momentum, dampening or an adaptive optimiser that you did not declare; the fit is withheld"},
		{"clipped", "gradients were clipped; only the steps that follow unclipped ones are used, and with none the fit is withheld"},
		{"steps-disagree", "the steps do not follow from the logged gradients in the way that was declared, and it says both; or the runs rest where those are not 0, and the fit is withheld"},
		{"summed-gradients", "the gradients were never cleared, as without `zero_grad`; the fit is withheld"},
		{"smoothed-log", "the logged gradients or weights are running averages"},
		{"training-diverged", "the steps swing ever wider, in over a quarter of the runs; the fit is withheld"},
		{"copied-runs", "runs repeat each other, as with one seed for all; each is used once"},
		{"uphill", "the logged gradients are those of a reward"},
		{"late-rows", "θ was logged after the update, beside its gradient; each gradient is paired with the row before"},
		{"unknown-scale", "nothing counts the updates, and each row is an epoch or many steps are skipped; curvatures are withheld"},
		{"coarse-log", "the rows lie too many steps apart for their differences to be gradients; the errors allow for that"},
		{"merged-runs", "several runs seem to be taken for one; the fit is withheld"},
		{"short-runs", "runs are too short to give a gradient"},
		{"unused-rate", "the rate is declared as constant, and a column has another; curvatures are withheld"},
		{"narrow-log", "there are under three runs, or all have one start, and you did not give the cost's form"},
	}
}
