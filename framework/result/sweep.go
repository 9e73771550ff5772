package result

// A Sweep is the outcome of a grid of runs.
type Sweep struct {
	Format  int    `json:"format"`
	Version string `json:"version"` // of qsim
	Title   string `json:"title"`
	Provenance
	Keys     []string       `json:"keys"` // that were varied
	Cells    int            `json:"cells"`
	Failed   int            `json:"failed"` // of them, counting those not yet run
	Warned   int            `json:"warned"` // of them
	Warnings []SweepWarning `json:"warnings,omitempty"`
	Rows     []Row          `json:"rows"`
	Best     []Best         `json:"best"`
	Slopes   []Slope        `json:"slopes"`
	Trends   []Trend        `json:"trends,omitempty"`
	Rates    []Rate         `json:"rates,omitempty"`
	Verdict  Verdict        `json:"verdict"`

	Figures []Figure `json:"-"`
}

// A SweepWarning is one kind of warning about one plugin, as the first cell to draw it gave it.
type SweepWarning struct {
	Warning
	Who   string `json:"who"`   // "learner", or the name of a sampler or an estimator
	Cells int    `json:"cells"` // that drew it
}

// A Row is one sampler, or one estimator, in one cell of a sweep.
type Row struct {
	Cell      string   `json:"cell"` // its folder, within the sweep's
	Values    []string `json:"values"`
	Seed      uint64   `json:"seed"`
	Sampler   string   `json:"sampler"`
	Estimator string   `json:"estimator,omitempty"`
	Status    string   `json:"status"` // "ok", "failed" or "unfinished"
	Error     string   `json:"error,omitempty"`

	W2             Number           `json:"w2"`
	Floor          Number           `json:"w2_floor"`
	CostRMSE       Number           `json:"cost_rmse"`
	Lambda0        Number           `json:"lambda0"`
	AdvantageError Number           `json:"advantage_error"`
	GradientError  Number           `json:"gradient_error"` // of a fitted cost
	Params         map[string]Param `json:"params,omitempty"`
	Parts          *Parts           `json:"parts,omitempty"` // of W2
	Verdict        string           `json:"verdict,omitempty"`
	Warnings       []string         `json:"warnings,omitempty"` // their codes
	HasReport      bool             `json:"-"`                  // the cell's folder has one
}

// Best is the setting at which a sampler's mean W2 over the seeds is least.
type Best struct {
	Sampler string   `json:"sampler"`
	Values  []string `json:"values"`
	W2      Number   `json:"w2"`
	Margin  Number   `json:"margin"` // half the width of a 95% interval
	Floor   Number   `json:"floor"`
	// Others counts the other settings that were measured, and Tied those of them that only noise may have made worse.
	Others int `json:"others"`
	Tied   int `json:"tied"`
}

// A Trend is how W2 goes, beyond its noise, as one key grows and the others stay at their best.
type Trend struct {
	Sampler string `json:"sampler"`
	Key     string `json:"key"`
	Shape   string `json:"shape"` // such as "rises", or "falls and then rises"
}

// A Rate is how one of the [Parts] of W2 changes along a key: the power of ε with which
// the discretisation grows, or the exponential rate in kε at which the diffusion falls.
type Rate struct {
	Sampler      string `json:"sampler"`
	Part         string `json:"part"`
	Key          string `json:"key"`
	Rate         Number `json:"rate"`
	SE           Number `json:"se"`
	Log10Claimed Number `json:"log10_claimed"` // of the rate in the paper's bound: ½, or 1/(β c_LS)
}

// A Slope is that of ln W2 against the logarithm of one key, with the others at their best.
type Slope struct {
	Sampler string `json:"sampler"`
	Key     string `json:"key"`
	Slope   Number `json:"slope"`
	SE      Number `json:"se"`
}
