// Package study defines what the analysis is made of. A study asks one question about one plugin's
// output. Each package beneath this one holds the studies of one subject.
//
// Studies run in stages. A study reads its Input, which holds the values that earlier stages found,
// and returns Findings. It changes nothing, and never sees a warning.
package study

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
)

// Unknown stands for a figure that could not be measured.
var Unknown = result.Number(math.NaN())

// LargestOccupation is how far, in its sds, the learner's points may lie from π before they bias passive Langevin dynamics.
const LargestOccupation = 0.15

// A Study answers one question.
type Study interface {
	Applies(*Input) bool
	Run(context.Context, *Input) (Findings, error)
}

// A Verdict says whether a sampler's draws can be used.
type Verdict int

const (
	// Usable draws may be imperfect, but they bear on the target.
	Usable Verdict = iota
	// Astray draws say nothing of the target: the chains ran away, were thrown far, or never moved.
	Astray
)

// Values are what studies measure. Each field is set by one study, and is zero until then.
type Values struct {
	result.Sampler // only the parts that are measured: not its outcome, mean or sd

	Estimator *result.Estimator // likewise
	MDP       *result.MDP

	Verdict   Verdict
	FarOff    bool               // W2 is well beyond its floor, and large beside the target's spread
	Doubtful  bool               // a check of the chains found a fault, so how far off the draws are is unknown
	Target    *Target            // nil if the true law is unknown
	Curve     result.Series      // the distance to the target over the steps
	Diffusion *problem.Diffusion // of a killed sampler
}

// With returns the values with those that another study has set.
func (v Values) With(more Values) Values {
	v.Reference = cmp.Or(more.Reference, v.Reference)
	v.W2 = cmp.Or(more.W2, v.W2)
	v.CostRMSE = cmp.Or(more.CostRMSE, v.CostRMSE)
	v.Diagnostics = cmp.Or(more.Diagnostics, v.Diagnostics)
	v.Evidence = cmp.Or(more.Evidence, v.Evidence)
	v.Theorem = cmp.Or(more.Theorem, v.Theorem)
	v.Route = cmp.Or(more.Route, v.Route)
	v.FarOff = v.FarOff || more.FarOff
	v.Doubtful = v.Doubtful || more.Doubtful
	v.Forecast = cmp.Or(more.Forecast, v.Forecast)
	v.Killing = cmp.Or(more.Killing, v.Killing)
	v.Spending = cmp.Or(more.Spending, v.Spending)
	v.Reading = cmp.Or(more.Reading, v.Reading)
	v.Tracking = cmp.Or(more.Tracking, v.Tracking)
	v.Estimator = cmp.Or(more.Estimator, v.Estimator)
	v.MDP = cmp.Or(more.MDP, v.MDP)
	v.Verdict = max(more.Verdict, v.Verdict)
	v.Target = cmp.Or(more.Target, v.Target)
	v.Diffusion = cmp.Or(more.Diffusion, v.Diffusion)
	v.Minima = slices.Concat(v.Minima, more.Minima)
	if more.Curve.X != nil {
		v.Curve = more.Curve
	}
	return v
}

// Findings are what one study returns.
type Findings struct {
	Values
	Warnings []result.Warning
	// Symptom is a warning that names no cause. It is shown only if no other warning explains it.
	Symptom *result.Warning
	Figures []result.Figure
}

// Warn adds a warning. The key names the setting at fault: a bare key is the plugin's own.
func (f *Findings) Warn(code, key, format string, args ...any) {
	f.Warnings = append(f.Warnings, result.Warning{Code: code, Key: key, Text: fmt.Sprintf(format, args...)})
}

// Suspect sets the symptom, as Warn adds a warning.
func (f *Findings) Suspect(code, key, format string, args ...any) {
	f.Symptom = &result.Warning{Code: code, Key: key, Text: fmt.Sprintf(format, args...)}
}

// Draw adds a figure to a section of the report.
func (f *Findings) Draw(section string, figure result.Figure) {
	figure.Section = section
	f.Figures = append(f.Figures, figure)
}
