package analysis

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/killing"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/scenarios"
)

// Summary returns the part of a result that sampling alone gives.
func Summary(s *scenarios.Scenario, rec *record.Record) *result.Result {
	spec := s.Problem.Spec
	r := &result.Result{
		Format: record.ResultFormat, Seed: s.Seed, Title: s.Title, Dim: rec.Dim, Beta: result.Number(spec.Beta), Coordinates: rec.Coordinates,
		Formulas: map[string]string{}, Samplers: map[string]*result.Sampler{}, Order: []string{},
	}
	for name, source := range map[string]string{"J": spec.J, "A": spec.A, "kappa": spec.Kappa, "domain": spec.Domain} {
		if source != "" {
			r.Formulas[name] = source
		}
	}
	if s.Annealing != nil {
		r.Formulas["beta"] = s.Annealing.Formulas[0].Source
	}
	r.Params, r.Notes = map[string]result.Values{}, slices.Clone(s.Unused.Notes)
	for _, note := range rec.Learner.Declared().Notes {
		if !slices.Contains(r.Notes, note) { // the folder keeps those on a table that it has since trimmed
			r.Notes = append(r.Notes, note)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Params)) {
		r.Params[name] = result.Numbers(spec.Params[name].Data)
		if _, unused := s.Unused.Params[name]; unused {
			r.Notes = append(r.Notes, "no formula or setting uses params."+name)
		}
	}
	if role := s.Learner; role != nil {
		r.Learner = &result.Learner{Outcome: outcome(role, rec.Learner.Part), Observations: rec.Learner.Steps * role.Count}
		r.Learner.Skipped, r.Learner.Inferred = rec.Learner.Declared().Skipped, rec.Learner.Declared().Inferred
		r.Learner.Schema = rec.Learner.Schema
		r.Learner.Options["agents"] = role.Count
		r.Learner.Options["steps"] = cmp.Or(role.Steps, rec.Learner.Steps)
		if rec.Learner.Steps == 0 { // only estimators read the learner
			r.Learner.Observations = rec.Learner.Rows
			delete(r.Learner.Options, "steps")
		}
		if rec.Learner.Distinct > 0 {
			r.Learner.Passes = result.Number(r.Learner.Observations) / result.Number(rec.Learner.Distinct)
		}
	}
	for _, role := range s.Samplers {
		part := rec.Samplers[role.Name]
		one := &result.Sampler{Outcome: outcome(role, part.Part), On: role.On, Mean: part.Mean, SD: part.SD}
		one.Passive = role.Plugin.Kind == "passive" || role.On != ""
		one.Options["chains"], one.Options["step_size"] = role.Count, scenarios.Written(role.StepSchedule, Shown(role.StepSize))
		if role.Plugin.Needs == "diffusion" && role.On == "" && part.Error == "" {
			one.Killing = killing.Estimate(&study.Input{Role: role, Part: part})
		}
		r.Samplers[role.Name], r.Order = one, append(r.Order, role.Name)
	}
	r.Estimators = map[string]*result.Estimator{}
	for _, role := range s.Estimators {
		part := rec.Estimators[role.Name]
		one := &result.Estimator{
			Outcome: outcome(role, part.Part), Rows: part.Rows, Params: map[string]result.Param{}, Minima: []result.FittedMinimum{},
			Changes: []result.Change{}, Segments: []result.Segment{},
		}
		delete(one.Options, "steps")
		r.Estimators[role.Name], r.EstimatorOrder = one, append(r.EstimatorOrder, role.Name)
	}
	return r
}

func outcome(role *scenarios.Role, part record.Part) result.Outcome {
	o := result.Outcome{
		Plugin: role.Plugin.Name, About: role.Plugin.Help, Status: "ok", Error: part.Error,
		Options: map[string]any{"steps": role.Steps}, Warnings: append([]result.Warning{}, part.Warnings...),
	}
	if part.Error != "" {
		o.Status = "failed"
	}
	for _, option := range role.Plugin.Options {
		if v, ok := role.Options[option.Name]; ok && option.Type == "file" {
			o.Options[option.Name] = filepath.Base(v.(string))
		} else if ok && option.Type == "files" {
			o.Options[option.Name] = fileNames(v.([]string))
		} else if ok {
			o.Options[option.Name] = Shown(v)
		}
	}
	return o
}

// fileNames returns the name of the one file, or a list of the names of several.
func fileNames(paths []string) any {
	var names []string
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	if len(names) == 1 {
		return names[0]
	}
	return names
}

// Shown returns a setting as a user would write it.
func Shown(v any) any {
	switch v := v.(type) {
	case problem.Formula:
		return v.Source
	case []float64:
		if len(v) > 0 && slices.Min(v) == slices.Max(v) {
			return v[0]
		}
	}
	return v
}
