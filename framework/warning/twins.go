package warning

// twins returns the warnings about a learner's twin.
func twins() []Kind {
	return []Kind{
		{"twin-differs", "the checkpoints could not have come from the twin at any settings that were tried; all values are withheld"},
		{"out-of-range", "the checkpoints call for a value beyond an unknown's range; all values are withheld"},
		{"unknowns-alike", "the checkpoints do not show some unknowns, or cannot tell them apart; those are withheld"},
	}
}
