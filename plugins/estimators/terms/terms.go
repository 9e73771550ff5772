// Package terms is the estimator that reads an audit: it finds the weight that a training loop gave each term of its
// loss, and checks the steps that followed.
//
// An audit has no noise but rounding, so each step is judged by itself, in two checks (gradients.go, steps.go).
// The fit gathers those verdicts (weights.go, answer.go).
package terms

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
)

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewEstimator("terms", func(*struct{}, plugin.Env, *plugin.Task) (plugin.Estimator, error) {
		return &audit{}, nil
	})
	p.Help, p.Schema = "Finds the weight of each term in an audited training's loss, and checks its steps.", plugin.Audit
	p.Default = true
	return p
}

type audit struct{ state }

type state struct {
	Terms []string
	Steps []verdict
}

// A verdict is what one audited step shows.
type verdict struct {
	Step     int
	Expected map[string]float64
	Factors  map[string]float64
	Allow    []string

	Weights   []estimate // of each term
	Dead      []bool     // the term has no gradient
	Explained bool       // by the terms, with or without a suspect
	Blind     bool       // the terms did not see what the loop saw
	// Residual is the share of the gradient that the terms alone leave, and Tolerance what rounding might.
	Residual, Tolerance float64
	Left                map[string]float64 // that share in each tensor where it is more than rounding
	Clipped             bool               // the gradients had the norm clip_norm already, when they were recorded
	Followed            bool               // the weights' step was checked

	Warnings     []result.Warning
	StepWarnings int // how many of those, at the end, come from the second check
}

func (v *verdict) warn(code, format string, args ...any) {
	if !slices.Contains(v.Allow, code) {
		v.Warnings = append(v.Warnings, result.Warning{Code: code, Text: fmt.Sprintf(format, args...)})
	}
}

func judge(r *record) verdict {
	v := verdict{Step: r.Step, Expected: r.Expected, Factors: r.Factors, Allow: r.Allow}
	v.Weights, v.Dead = slices.Repeat([]estimate{unknown()}, len(r.Terms)), make([]bool, len(r.Terms))
	if r.Infinite {
		v.warn("infinite-gradients", "The gradients of the loss or of a term are not finite.")
	} else if !r.Unstepped {
		v.checkGradients(r)
	}
	before := len(v.Warnings)
	if r.Unstepped {
		v.warn("not-stepped", "The optimiser that the audit was given took no step in the last %d batches. "+
			"The loop lacks its step, or has made another optimiser.", r.Batches)
	}
	v.checkStep(r)
	v.StepWarnings = len(v.Warnings) - before
	return v
}

func (a *audit) Observe(_ context.Context, rows plugin.Rows) error {
	for j, line := range rows.Records {
		r, err := parse(line)
		if err != nil {
			return plugin.Invalid("learner.file", "the line of step %d cannot be used: %w", rows.Step[j], err)
		}
		if n := len(a.Steps); n > 0 && (!slices.Equal(r.Terms, a.Terms) || r.Step < a.Steps[n-1].Step) {
			return plugin.Invalid("learner.file", "the line of step %d belongs to another audit than those before it", r.Step)
		}
		a.Terms, a.Steps = r.Terms, append(a.Steps, judge(r))
	}
	return nil
}

func (a *audit) MarshalBinary() ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(a.state)
	return data.Bytes(), err
}

func (a *audit) UnmarshalBinary(data []byte) error {
	a.state = state{}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(&a.state)
}
