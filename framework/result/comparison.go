package result

// A Comparison says whether two fitted runs had one cost.
type Comparison struct {
	Verdict string `json:"verdict"` // "same", "different" or "cannot tell"
	// P is the chance of so large a difference between two fits of one cost. It is null if there is nothing to compare.
	P Number `json:"p"`
	// Level is the chance below which the costs are called different.
	Level  float64 `json:"level"`
	Reason string  `json:"reason"` // the verdict in a sentence or two
	// Where says in a sentence where the costs differ, if they do.
	Where string `json:"where,omitempty"`
	// Minima are those of each run's fit.
	Minima [2][]FittedMinimum `json:"minima,omitzero"`
	// Difference is that between the gradients, or the advantages, over their size. Noise is what the fits' errors alone would give.
	Difference Number `json:"difference"`
	Noise      Number `json:"noise"`
	Points     int    `json:"points"` // at which they were compared

	Runs     [2]string `json:"runs"`
	Warnings []Warning `json:"warnings,omitempty"` // of the two fits
	Dir      string    `json:"dir"`                // of the report
	Version  string    `json:"version"`
	Provenance

	Figures []Figure `json:"-"`
}
