package result

// A Bound is Theorem 3.9 of Snow and Krishnamurthy, evaluated for one problem.
type Bound struct {
	Inputs  []Input           `json:"inputs"`
	Box     [][2]Number       `json:"box"`
	Log10   map[string]Number `json:"log10"` // the constants, the schedule and the bounds
	Checks  []Check           `json:"checks"`
	Waivers []string          `json:"waivers"`

	// What it would take for (3.7) to beat the trivial bound on a sample that is on target.
	Trivial         Number `json:"trivial"`
	Log10DeltaToWin Number `json:"log10_delta_to_beat_trivial"`
	Log10StepsToWin Number `json:"log10_k_to_beat_trivial"`
}

// An Input is one of the theorem's inputs.
type Input struct {
	Name   string `json:"name"`
	Value  Number `json:"value"`
	Source string `json:"source"` // "declared", "exact", "estimated" or "default"
}

// A Check is one of the theorem's hypotheses.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"` // "met", "not met", "waived" or "not needed"
	Detail string `json:"detail"`
}

// Theorem is the verdict on one run of psgld.
type Theorem struct {
	Verdict    string   `json:"verdict"`
	Sentence   string   `json:"sentence"`
	Unmet      []string `json:"unmet,omitempty"`
	Equation   string   `json:"equation,omitempty"` // the bound that applies
	Log10Bound Number   `json:"log10_bound"`
	Trivial    Number   `json:"trivial"`    // the bound that second moments alone give
	Resolution Number   `json:"resolution"` // of the measured W2, if the verdict needed it
	Bound      *Bound   `json:"bound,omitempty"`
}

// Forecast compares a run of psgld with the Fokker-Planck equation of its update. In two
// dimensions, each W2 is the root of the sum of the squares of the marginals'.
type Forecast struct {
	Verdict  string `json:"verdict"` // "agrees", "disagrees" or "out of range"
	Sentence string `json:"sentence"`
	W2       Number `json:"w2"`
	SD       Number `json:"sd"`
	Measured Number `json:"measured"`
	Kick     Number `json:"kick"` // one kernel kick, against the target's width
}
