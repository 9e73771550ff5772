// Package result is what a run found: the contents of result.json, and the figures of its report.
// docs/results.md explains each field. Fields of the file are added, but never removed or renamed.
package result

import (
	"encoding/json"
	"math"
	"time"
)

// A Number is a float64 that JSON shows as null when it is not finite, and reads back as NaN.
type Number float64

// Known reports whether the number is finite.
func (n Number) Known() bool { return n-n == 0 }

// MarshalJSON implements [json.Marshaler].
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Known() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Number) UnmarshalJSON(data []byte) error {
	*n = Number(math.NaN())
	return json.Unmarshal(data, (*float64)(n))
}

// Numbers converts a slice.
func Numbers(values []float64) []Number {
	out := make([]Number, len(values))
	for i, v := range values {
		out[i] = Number(v)
	}
	return out
}

// A Result is the outcome of one run. A part that does not apply is nil.
type Result struct {
	Format  int    `json:"format"`
	Version string `json:"version"` // of qsim
	Seed    uint64 `json:"seed"`
	Title   string `json:"title"`
	Provenance

	Dim         int               `json:"dim"`
	Beta        Number            `json:"beta"`
	Coordinates []string          `json:"coordinates"`
	Formulas    map[string]string `json:"formulas,omitempty"` // J, A, kappa and domain
	Chosen      map[string]any    `json:"chosen,omitempty"`   // the automatic settings, by dotted key
	Plugins     []Plugin          `json:"plugins"`
	Params      map[string]Values `json:"params,omitempty"` // the scenario's [params], row by row
	Notes       []string          `json:"notes,omitempty"`  // on what was given and played no part

	// Copies counts the files of which the run's folder holds a copy, in inputs/.
	Copies int `json:"copies,omitempty"`

	Learner        *Learner              `json:"learner,omitempty"`
	Samplers       map[string]*Sampler   `json:"samplers"`
	Order          []string              `json:"order"` // of the samplers in the scenario
	Estimators     map[string]*Estimator `json:"estimators,omitempty"`
	EstimatorOrder []string              `json:"estimator_order,omitempty"`
	MDP            *MDP                  `json:"mdp,omitempty"`
	Missed         []string              `json:"missed,omitempty"` // what [expect] asked for in vain

	Grouping

	Verdict Verdict `json:"verdict"`

	// Live says that the run still follows its learner, so that a newer result will take this one's place.
	Live bool `json:"live,omitempty"`
	// Written is when a live result was made.
	Written time.Time `json:"written,omitzero"`

	Figures []Figure `json:"-"`
	Cell    *Cell    `json:"-"` // nil unless the run is a cell of a sweep, whose folder is then two above its own
}

// A Cell is a run's place in a sweep.
type Cell struct {
	Name     string
	Settings []string // that set it apart, each as KEY=VALUE
}

// A Verdict says how far to trust a run's answer, as its report does.
type Verdict struct {
	Colour   string `json:"colour"`
	Sentence string `json:"sentence"`
}

// The colours of a verdict.
const (
	Red   = "red"   // a plugin failed
	Amber = "amber" // something is in doubt
	Green = "green" // the answer was compared with the truth, and is right
	Grey  = "grey"  // nothing is in doubt, and there is no truth to compare with
)

// Provenance is what it takes to make a run or a sweep again.
type Provenance struct {
	Command  []string `json:"-"`                // qsim's arguments, less those that change no result
	Commit   string   `json:"commit,omitempty"` // of qsim's sources, if the build knows it
	Scenario string   `json:"-"`                // the text of the folder's scenario.toml
}

// A Plugin identifies an executable that took part.
type Plugin struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
}

// A Warning names a likely cause, and the setting to change.
type Warning struct {
	Code string `json:"code"`
	Text string `json:"text"`
	Key  string `json:"key,omitempty"` // the dotted key of that setting, if there is one
}

// Outcome is how a plugin's part went.
type Outcome struct {
	Plugin   string         `json:"plugin"`
	About    string         `json:"about,omitempty"` // the plugin's own sentence on what it is
	Status   string         `json:"status"`          // "ok" or "failed"
	Error    string         `json:"error,omitempty"`
	Options  map[string]any `json:"options"` // all of its table's settings, as run
	Warnings []Warning      `json:"warnings"`
}

// A Learner is the source of the stream.
type Learner struct {
	Outcome
	Schema       string `json:"schema,omitempty"` // "episodes" or "audit", if it gave no θ and g
	Observations int    `json:"observations"`
	Passes       Number `json:"passes,omitempty"` // how many times a recorded log was played

	Skipped []Skipped `json:"skipped,omitempty"`
	// Inferred is what a log shows of its optimiser: any of weight_decay, momentum, dampening, clip_norm and gradient_scale.
	Inferred map[string]float64 `json:"inferred,omitempty"`
}

// Skipped counts the rows of a log that were left out for one reason.
type Skipped struct {
	Rows   int    `json:"rows"`
	Reason string `json:"reason"`
}

// A Sampler is one sampler's draws, and how good they are.
type Sampler struct {
	Outcome
	Passive bool     `json:"passive"`
	On      string   `json:"on,omitempty"` // the estimator on whose fit it ran, which makes it passive
	Mean    []Number `json:"mean,omitempty"`
	SD      []Number `json:"sd,omitempty"`

	Reference   *Reference   `json:"reference,omitempty"`
	W2          *W2          `json:"w2,omitempty"`
	CostRMSE    *Number      `json:"cost_rmse,omitempty"`
	Minima      []Minimum    `json:"minima,omitempty"`
	Diagnostics *Diagnostics `json:"diagnostics,omitempty"`
	Evidence    *Evidence    `json:"evidence,omitempty"`
	Theorem     *Theorem     `json:"theorem,omitempty"`
	Forecast    *Forecast    `json:"forecast,omitempty"`
	Route       *Route       `json:"route,omitempty"`
	Killing     *Killing     `json:"killing,omitempty"`
	Spending    *Spending    `json:"spending,omitempty"` // of its draws on average, in an MDP with constraints
	Reading     *Reading     `json:"reading,omitempty"`
	Tracking    *Tracking    `json:"tracking,omitempty"`
}

// Reading is how many rows of the scenario's tables a sampler read, after it had started.
type Reading struct {
	Rows    Number `json:"rows"`
	PerDraw Number `json:"per_effective_draw"`
}

// Tracking is how a sampler followed a cost that depends on t. Above one dimension, its distances are sliced ones.
type Tracking struct {
	Lag   Number   `json:"lag"` // the delay, in the learner's steps, at which the draws best match the law
	Steps []int    `json:"steps"`
	W2    []Number `json:"w2"` // to the Gibbs law of each of those steps
	Floor []Number `json:"floor"`
}

// A Reference is the law against which draws are scored.
type Reference struct {
	Law         string   `json:"law"`
	Method      string   `json:"method"`
	Approximate bool     `json:"approximate"`
	Mean        []Number `json:"mean"`
	SD          []Number `json:"sd"`
	RHat        Number   `json:"rhat,omitempty"` // of the chains that made it
	ESS         Number   `json:"ess,omitempty"`
}

// W2 is the 2-Wasserstein distance from the draws to the reference.
type W2 struct {
	Value    Number `json:"value"`
	Floor    Number `json:"floor"` // the mean for exact draws
	Low      Number `json:"low"`   // of a 95% interval
	High     Number `json:"high"`
	AtFloor  bool   `json:"at_floor"` // exact draws could well have given this value
	Points   int    `json:"points"`
	Sliced   Number `json:"sliced"`
	Gelbrich Number `json:"gelbrich"`
	Note     string `json:"note"` // what the interval and the floor assume
}

// A Minimum is one well of the recovered cost.
type Minimum struct {
	At    []Number `json:"at"`
	AtSE  []Number `json:"at_se"`
	Cost  Number   `json:"cost"`  // above the lowest
	Share Number   `json:"share"` // of the draws
}

// Diagnostics are what can be said without the true law.
type Diagnostics struct {
	RHat        Number `json:"rhat"` // the worst coordinate's
	ESS         Number `json:"ess"`
	BarelyMoved Number `json:"barely_moved"`
	OutOfReach  Number `json:"out_of_reach"`
	Occupation  Number `json:"occupation"` // W2 from the observed θ to π, in π's sds, for the worst coordinate
}

// Evidence says how far the observations bear the recovered cost out.
type Evidence struct {
	Uncovered Number `json:"uncovered"` // the share of draws with no observation near
	Halves    Number `json:"halves"`    // the relative difference in ∇J between two halves of the runs
	EarlyLate Number `json:"early_late"`
	Withheld  bool   `json:"withheld"` // too little to draw the cost
}

// Killing is about a killed diffusion. The numbers from ReferenceLambda0 on are independent of the sampler.
type Killing struct {
	Lambda0   Number `json:"lambda0"`
	Lambda0SE Number `json:"lambda0_se"`
	// Errors are the parts of that error: noise, settling, time_step, particles and rare_survivors. Without them it is noise alone.
	Errors    map[string]Number `json:"lambda0_errors,omitempty"`
	Mean      []Number          `json:"mean"` // averaged over the run's second half
	MeanSE    []Number          `json:"mean_se,omitempty"`
	Variance  []Number          `json:"variance"`
	Effective Number            `json:"effective"` // the least effective number of particles in that half
	// With a subsampled rate: how often it was estimated, and how often the estimate was above its bound.
	Events       int `json:"events,omitempty"`
	FailedBounds int `json:"failed_bounds,omitempty"`

	ReferenceLambda0 Number `json:"reference_lambda0"`
	Gap              Number `json:"gap"`
	QGap             Number `json:"q_gap"`
	// The least few eigenvalues: of the killed generator, of its Q-process's, and of that in closed form.
	Spectrum      []Number `json:"spectrum,omitempty"`
	QSpectrum     []Number `json:"q_spectrum,omitempty"`
	ExactSpectrum []Number `json:"exact_spectrum,omitempty"`
}
