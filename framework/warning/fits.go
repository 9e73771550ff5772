package warning

// fits returns the warnings about a fitted cost.
func fits() []Kind {
	return []Kind{
		{"unexplained", "the model does not account for the log, and no named cause does either"},
		{"misfit", "the model fails everywhere; no point is then supported, except in a fit of leading directions, " +
			"which is kept as a sketch"},
		{"missing-term", "your formula is slightly wrong; it names the term that would explain the log, and the errors allow for it"},
		{"runs-differ", "the runs do not share one cost; the errors take in how far their own answers scatter"},
		{"short-training", "the runs ended too far from a minimum to place it"},
		{"not-a-gradient", "`field` finds that the steps circle, as in descent-ascent, and no cost can cause that"},
		{"maximising", "the learner climbs: the fit has only a maximum, or the steps follow the logged gradients"},
		{"flat-direction", "the cost is level along some direction, the log never explored it, or the gradients do not" +
			" depend on some unknown"},
		{"wild-rows", "a row or a diverged run is far out of line with the rest; it is named, and left out"},
		{"leading-directions", "the log has more than 64 coordinates"},
		{"shuffled-epochs", "the bias that shuffled epochs cause could not be removed; the errors allow for it"},
		{"rate-change", "the steps and their noise change size together, as they do when the learning rate changes"},
		{"search-unsettled", "the search for a formula's unknowns did not end in 100 steps; they are withheld"},
	}
}
