package result

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
)

// An Estimator is one estimator's fit, and how good it is. That of an MDP is in [Result.MDP].
type Estimator struct {
	Outcome
	Model    string `json:"model,omitempty"`
	Rows     int    `json:"rows"` // that it was shown
	RowsUsed int    `json:"rows_used"`

	Formula string           `json:"formula,omitempty"` // of J, if it is short; it can be pasted into a scenario
	Params  map[string]Param `json:"params"`
	Minima  []FittedMinimum  `json:"minima"` // lowest first
	// If the cost changed, Params and Minima are those of the last of the Segments.
	Changes  []Change  `json:"changes"`
	Segments []Segment `json:"segments"`
	// Origin is the point from which J is measured: the lowest minimum, or else the last point seen.
	Origin []Number `json:"origin,omitempty"`
	// Directions is how many leading directions the fit was made in, if that is not all of them.
	Directions int `json:"directions,omitempty"`
	// Undetermined lists unit vectors along which the data do not show the cost's shape.
	Undetermined [][]Number `json:"undetermined,omitempty"`

	// Unsupported says that the data bear the fit out nowhere.
	Unsupported bool `json:"unsupported,omitempty"`

	// A fit with no formula has these.
	Answer string `json:"answer,omitempty"`
	Tests  []Test `json:"tests,omitempty"`

	// Grouping is set if groups of runs were fitted apart. result.json has it at its top.
	Grouping *Grouping `json:"-"`

	HeldOut *HeldOut  `json:"held_out,omitempty"`
	Score   *FitScore `json:"score,omitempty"`
	Note    string    `json:"note,omitempty"`
}

// A Change is the first step under a new cost, with a 95% interval.
type Change struct {
	Step int `json:"step"`
	Low  int `json:"low"`
	High int `json:"high"`
	// Gradual says that the cost drifts. Step is then only where the last stretch begins.
	Gradual bool `json:"gradual,omitempty"`
}

// A Segment is the steps From, …, To, and the cost that was fitted to them.
type Segment struct {
	From   int              `json:"from"`
	To     int              `json:"to"`
	Params map[string]Param `json:"params"`
	Minima []FittedMinimum  `json:"minima"`
}

// A Param is an estimate with its standard error.
type Param struct {
	Value Values `json:"value"`
	SE    Values `json:"se"`
}

// Values are one number, or a list of them. JSON shows one number without brackets.
type Values []Number

// MarshalJSON implements [json.Marshaler].
func (v Values) MarshalJSON() ([]byte, error) {
	if len(v) == 1 {
		return json.Marshal(v[0])
	}
	return json.Marshal([]Number(v))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Values) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]Number)(v))
}

// A FittedMinimum is one well of a fitted cost. Each figure has its standard error.
type FittedMinimum struct {
	At     []Number `json:"at"`
	AtSE   []Number `json:"at_se"`
	Cost   Number   `json:"cost"` // above the lowest
	CostSE Number   `json:"cost_se"`
	// Curvatures are the Hessian's eigenvalues, ascending. Above 64 coordinates, they are only the least and the greatest.
	Curvatures   []Number `json:"curvatures"`
	CurvaturesSE []Number `json:"curvatures_se"`
}

// HeldOut says how well a fit predicts the gradients of rows that it was not fitted to.
type HeldOut struct {
	Rows      int  `json:"rows"`
	WholeRuns bool `json:"whole_runs"` // were held out, and not stretches of them
	// Explained is the share of the gradients' mean square that the fit predicts. Noise keeps it below 1.
	Explained Number `json:"explained"`
	// Systematic is the size of the error that noise does not account for, over that of the predicted gradients.
	Systematic Number `json:"systematic"`
	// Predicted and Observed are some of the gradients' coordinates, for a figure. They are not in result.json.
	Predicted []float64 `json:"predicted,omitempty"`
	Observed  []float64 `json:"observed,omitempty"`
}

// A FitScore compares a fitted cost with the true one, at observed points within the fit's support.
type FitScore struct {
	Points        int    `json:"points"`
	GradientError Number `json:"gradient_error"` // the rms error of ∇J, over its rms size
	CostRMSE      Number `json:"cost_rmse"`      // after a constant is taken off
	Coverage      Number `json:"coverage"`       // the share of the 95% intervals for ∇J that hold the truth
}

// Unit returns a direction with length 1, whose largest part is positive.
func Unit(direction []float64) []Number {
	length := math.Copysign(floats.Norm(direction, 2), slices.Max(direction)+slices.Min(direction))
	return Numbers(floats.ScaleTo(make([]float64, len(direction)), 1/length, direction))
}

// Direction writes a unit vector as a sum of its largest parts, such as "0.89 a − 0.45 b".
func Direction(unit []Number, coordinates []string) string {
	const most = 4
	order := make([]int, len(unit))
	for i := range order {
		order[i] = i
	}
	size := func(i int) float64 { return math.Abs(float64(unit[i])) }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(size(b), size(a)) })
	if size(order[0]) > 0.995 {
		return coordinates[order[0]]
	}
	text, left := "", 1.0
	for _, i := range order[:min(most, len(order))] {
		if left < 0.01 {
			break
		}
		sign := " + "
		if unit[i] < 0 {
			sign = " − "
		}
		text += fmt.Sprintf("%s%.2f %s", sign, size(i), coordinates[i])
		left -= size(i) * size(i)
	}
	if left > 0.01 {
		text += " + …"
	}
	return strings.TrimSpace(strings.TrimPrefix(text, " + "))
}
