package plugin

import "github.com/qsim-project/qsim/framework/result"

// Audit is the schema of a stream whose [Rows] have Records, each of which is a line of an audit's log.
const Audit = "audit"

// FittedParams is a fit with no formula: some named numbers, and what the estimator makes of them.
type FittedParams struct {
	// Params holds NaN for what is withheld. If they changed, these are their last values.
	Params map[string]result.Param `json:"params"`
	Answer string                  `json:"answer"`           // the sentences that the report opens with
	Tests  []result.Test           `json:"tests,omitempty"`  // of the model, on which the numbers rest
	Missed []string                `json:"missed,omitempty"` // a sentence for each of its own expectations that failed

	Changes  []result.Change  `json:"changes,omitempty"`
	Segments []result.Segment `json:"segments,omitempty"` // one more than the Changes, if there are any
	Curves   []ParamCurve     `json:"curves,omitempty"`

	Unexplained *Shares   `json:"unexplained,omitempty"`
	Landings    *Landings `json:"landings,omitempty"`
}

// Landings sets where some twins landed beside the checkpoints.
type Landings struct {
	// Real and Twin are how far some weights moved in some hops.
	Real []float64 `json:"real"`
	Twin []float64 `json:"twin"`
	// Path is one weight through the Steps of one run. Each of the Twins has a landing for each step but the first.
	Weight string      `json:"weight"`
	Steps  []float64   `json:"steps"`
	Path   []float64   `json:"path"`
	Twins  [][]float64 `json:"twins"`
}

// A ParamCurve is a param at several steps.
type ParamCurve struct {
	Curve
	Expected []result.Number `json:"expected,omitempty"` // at those steps
	Varies   bool            `json:"varies,omitempty"`   // the report then opens with it
}

// Shares says where and when something lies.
type Shares struct {
	Caption string            `json:"caption"`
	Parts   []string          `json:"parts"` // such as layers
	Steps   []int             `json:"steps"`
	Percent [][]result.Number `json:"percent"` // [part][step]
}
