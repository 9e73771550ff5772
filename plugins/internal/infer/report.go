package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Report gathers what an estimator has to say beside its fit.
type Report struct {
	sample   *Sample
	warnings []result.Warning
	notes    []string
	wild     []string // the places of the rows that were set aside
}

// Warn adds a warning about a setting.
func (r *Report) Warn(code, key, format string, args ...any) {
	r.warnings = append(r.warnings, result.Warning{Code: code, Key: key, Text: fmt.Sprintf(format, args...)})
}

// Note adds a sentence about how the fit was made.
func (r *Report) Note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// apart returns a report that begins as this one, and goes its own way.
func (r *Report) apart() *Report {
	return &Report{r.sample, slices.Clone(r.warnings), slices.Clone(r.notes), slices.Clone(r.wild)}
}

// Coordinates returns the name of each coordinate.
func (r *Report) Coordinates() []string { return r.sample.coordinates }

// finish puts the warnings and notes into a fit.
func (r *Report) finish(fit plugin.Fit) plugin.Fit {
	if r.wild != nil {
		r.Warn("wild-rows", "learner.file",
			"Some rows are far out of line with all the others, and were left out of the fit: %s. Check them in the log.", Some(r.wild))
	}
	fit.Warnings, fit.Note = r.warnings, strings.Join(r.notes, " ")
	return fit
}

// Some joins the first few of some phrases, and says how many are left.
func Some(phrases []string) string {
	const most = 3
	text := strings.Join(phrases[:min(most, len(phrases))], "; ")
	if len(phrases) > most {
		text += fmt.Sprintf("; and %d more", len(phrases)-most)
	}
	return text
}

func (r *Report) runName(run int) string {
	return "run " + cmp.Or(r.sample.state.Names[run], strconv.Itoa(run))
}

// Direction writes a direction in terms of the coordinates' names.
func (r *Report) Direction(v vec.Row) string {
	return result.Direction(result.Unit(v), r.Coordinates())
}
