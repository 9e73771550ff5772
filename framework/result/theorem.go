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
	Source string `json:"source"` // "declared", "exact", "estimated", "chosen" or "default"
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
	Parts      *Parts   `json:"parts,omitempty"`
}

// Waived names the two hypotheses that no run can meet, for a sentence which says that a run meets the rest.
const Waived = "with two waivers (the bandwidth's rule (3.4) is dropped, and A3.1 and A3.2 need hold only on a box)"

// Parts are the two distances into which the proof splits W2, as measured. They are null if that would take too long.
type Parts struct {
	Discretisation      Number `json:"discretisation"` // from the chains to their diffusion at the time kε
	DiscretisationFloor Number `json:"discretisation_floor"`
	Diffusion           Number `json:"diffusion"` // from that diffusion to the Gibbs law
	DiffusionFloor      Number `json:"diffusion_floor"`
	// The paper's terms for them are (5.4) and (5.8).
	Log10DiscretisationBound Number `json:"log10_discretisation_bound"`
	Log10DiffusionBound      Number `json:"log10_diffusion_bound"`

	StepSize Number `json:"step_size"` // ε, or the geometric mean of the coordinates'
	Time     Number `json:"time"`      // kε

	Advice string `json:"advice"`
	// Change holds the factor by which the advice multiplies each of step_size, bandwidth and steps, if it does.
	Change map[string]Number `json:"change,omitempty"`
}

// A Route is an MDP's cost, read from a passive sampler's draws as in §3.4.2 of Snow and Krishnamurthy.
type Route struct {
	Advantages    [][]Number `json:"advantages"` // as [MDP] has them
	AdvantagesSE  [][]Number `json:"advantages_se"`
	WeightDecay   Number     `json:"weight_decay"`
	WeightDecaySE Number     `json:"weight_decay_se"`
	Policy        []string   `json:"policy"` // the optimal action in each state; empty where the errors do not settle it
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
