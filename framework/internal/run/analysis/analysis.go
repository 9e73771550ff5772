// Package analysis applies the studies to what a run left in its folder, and gathers their findings
// into a result. It needs no plugin, and gives the same result each time.
package analysis

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/scenarios"
)

// Analyse completes a [Summary]. If ctx ends, it returns at once, and r must be dropped, since
// studies that are under way may still write to it.
func Analyse(ctx context.Context, r *result.Result, s *scenarios.Scenario, rec *record.Record, dir folder.Folder, jobs int, progress func(part string, done, total int)) error {
	shared, err := study.NewShared(s, rec, dir, jobs)
	if err != nil {
		return err
	}
	shared.Progress = progress
	done := make(chan error, 1)
	go func() { done <- complete(ctx, r, shared) }()
	select {
	case <-ctx.Done():
	case err = <-done:
	}
	return cmp.Or(ctx.Err(), err)
}

// A subject is one plugin's output, and what the studies have found about it.
type subject struct {
	input   *study.Input
	found   study.Findings
	advance func() // if set, it is called after each study
}

func complete(ctx context.Context, r *result.Result, shared *study.Shared) error {
	samplers := len(shared.Scenario.Samplers)
	roles := slices.Concat(shared.Scenario.Samplers, shared.Scenario.Estimators)
	all, errs := make([]subject, len(roles)), make([]error, len(roles))
	var done atomic.Int64
	total := samplers*len(slices.Concat(samplerStages...)) + (len(roles)-samplers)*len(slices.Concat(estimatorStages...))
	shared.Cores.Each(len(roles), func(k int) {
		all[k].advance = func() { shared.Progress("analysis", int(done.Add(1)), total+1) }
		read, stages := readSampler, samplerStages
		if k >= samplers {
			read, stages = readEstimator, estimatorStages
		}
		if all[k].input, errs[k] = read(shared, roles[k]); errs[k] == nil {
			errs[k] = all[k].apply(ctx, stages)
		}
	})
	if err := cmp.Or(ctx.Err(), cmp.Or(errs...)); err != nil {
		return err
	}
	addSamplers(ctx, r, all[:samplers])
	for _, s := range all[samplers:] {
		addEstimator(r, s)
	}
	return addOldMDP(ctx, r, shared)
}

// apply takes the subject through some stages of studies. Those of one stage run at once, and see
// the values of the stages before.
func (s *subject) apply(ctx context.Context, stages [][]study.Study) error {
	for _, stage := range stages {
		found := make([]study.Findings, len(stage))
		errs := make([]error, len(stage))
		s.input.Cores.Each(len(stage), func(k int) {
			if ctx.Err() == nil && stage[k].Applies(s.input) {
				found[k], errs[k] = stage[k].Run(ctx, s.input)
			}
			if s.advance != nil {
				s.advance()
			}
		})
		if err := cmp.Or(ctx.Err(), cmp.Or(errs...)); err != nil {
			return err
		}
		for _, f := range found {
			s.found.Values = s.found.With(f.Values)
			s.found.Warnings = append(s.found.Warnings, f.Warnings...)
			s.found.Figures = append(s.found.Figures, f.Figures...)
			s.found.Symptom = cmp.Or(f.Symptom, s.found.Symptom) // a later study's says more
		}
		s.input.Earlier = s.found.Values
	}
	return nil
}

// addWarnings adds the studies' warnings to a plugin's own, each with any advice that the plugin has for it.
// One whose code the plugin has already given, or tolerates, is left out.
func (s *subject) addWarnings(own []result.Warning) []result.Warning {
	all, found := slices.Clone(own), s.found.Warnings
	if len(own)+len(found) == 0 && s.found.Symptom != nil {
		found = []result.Warning{*s.found.Symptom}
	}
	for _, w := range found {
		given := slices.ContainsFunc(own, func(given result.Warning) bool { return given.Code == w.Code })
		if !given && !slices.Contains(s.input.Traits.Tolerates, w.Code) {
			w.Text = strings.TrimSpace(w.Text + " " + s.input.Traits.Advice[w.Code])
			w.Key = s.input.Role.Qualify(w.Key)
			all = append(all, w)
		}
	}
	return all
}
