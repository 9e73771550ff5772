// Package analysis applies the studies to what a run left in its folder, and gathers their findings
// into a result. It needs no plugin, and gives the same result each time.
package analysis

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/internal/store"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/cost"
	"github.com/qsim-project/qsim/framework/internal/study/distance"
	"github.com/qsim-project/qsim/framework/internal/study/health"
	"github.com/qsim-project/qsim/framework/internal/study/killing"
	"github.com/qsim-project/qsim/framework/internal/study/langevin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/scenarios"
)

// stages lists the studies. Those of one stage run at once, and see the values of the stages before.
// Warnings and figures come in this order.
var stages = [][]study.Study{
	{distance.Gibbs{}, killing.Target{}},
	{distance.Score{}, health.Study{}, distance.Draws{}, langevin.Forecast{}},
	{cost.Study{}, killing.Study{}, langevin.Theorem{}},
}

// Analyse completes a [Summary]. If ctx ends, it returns at once, and r must be dropped, since
// studies that are under way may still write to it.
func Analyse(ctx context.Context, r *result.Result, s *scenarios.Scenario, rec *record.Record, folder store.Folder, jobs int) error {
	shared, err := study.NewShared(s, rec, folder, jobs)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- complete(ctx, r, shared) }()
	select {
	case <-ctx.Done():
	case err = <-done:
	}
	return cmp.Or(ctx.Err(), err)
}

func complete(ctx context.Context, r *result.Result, shared *study.Shared) error {
	roles := shared.Scenario.Samplers
	inputs := make([]*study.Input, len(roles))
	findings := make([]study.Findings, len(roles))
	errs := make([]error, len(roles))
	shared.Cores.Each(len(roles), func(k int) {
		if inputs[k], errs[k] = readSampler(shared, roles[k]); errs[k] == nil {
			findings[k], errs[k] = apply(ctx, stages, *inputs[k])
			inputs[k].Earlier = findings[k].Values
		}
	})
	if err := cmp.Or(ctx.Err(), cmp.Or(errs...), recoverMDP(shared, r)); err != nil {
		return err
	}
	if figure := distance.Convergence(ctx, inputs); figure.Series != nil {
		r.Figures = append(r.Figures, figure)
	}
	for k, in := range inputs {
		one := r.Samplers[in.Role.Name]
		measured := findings[k].Sampler
		measured.Outcome, measured.Passive, measured.Mean, measured.SD = one.Outcome, one.Passive, one.Mean, one.SD
		*one = measured
		one.Warnings = addWarnings(one.Warnings, in, findings[k])
		for _, f := range findings[k].Figures {
			f.Name, f.Sampler = in.Role.Name+"-"+f.Name, in.Role.Name
			r.Figures = append(r.Figures, f)
		}
		r.Missed = append(r.Missed, missed(in.Role, one)...)
	}
	return nil
}

// apply takes one plugin's output through the stages, and joins the findings.
func apply(ctx context.Context, stages [][]study.Study, in study.Input) (all study.Findings, _ error) {
	for _, stage := range stages {
		found := make([]study.Findings, len(stage))
		errs := make([]error, len(stage))
		in.Cores.Each(len(stage), func(k int) {
			if ctx.Err() == nil && stage[k].Applies(&in) {
				found[k], errs[k] = stage[k].Run(ctx, &in)
			}
		})
		if err := cmp.Or(ctx.Err(), cmp.Or(errs...)); err != nil {
			return all, err
		}
		for _, f := range found {
			all.Values = all.With(f.Values)
			all.Warnings = append(all.Warnings, f.Warnings...)
			all.Figures = append(all.Figures, f.Figures...)
			all.Symptom = cmp.Or(f.Symptom, all.Symptom) // a later study's says more
		}
		in.Earlier = all.Values
	}
	return all, nil
}

// addWarnings adds the studies' warnings to a plugin's own, each with any advice that the plugin has for it.
func addWarnings(own []result.Warning, in *study.Input, found study.Findings) []result.Warning {
	warnings := found.Warnings
	if len(own)+len(warnings) == 0 && found.Symptom != nil {
		warnings = []result.Warning{*found.Symptom}
	}
	for _, w := range warnings {
		w.Text = strings.TrimSpace(w.Text + " " + in.Traits.Advice[w.Code])
		w.Key = in.Role.Qualify(w.Key)
		own = append(own, w)
	}
	return own
}

// readSampler reads a sampler's files, unless it failed.
func readSampler(shared *study.Shared, role *scenarios.Role) (in *study.Input, err error) {
	part, folder := shared.Record.Samplers[role.Name], shared.Folder
	in = &study.Input{Shared: shared, Role: role, Traits: part.Declared(), Part: part}
	if part.Error != "" {
		return in, nil
	}
	if in.X, err = table.Points(folder.Path(record.Samples(role.Name))); err != nil {
		return nil, store.Refuse("%v", err)
	}
	if in.Trace, err = record.ReadTrace(folder, role.Name); err != nil {
		return nil, err
	}
	if in.X.Dim != shared.Record.Dim || len(in.Trace) != len(part.Steps) || in.Trace[0].Dim != in.X.Dim {
		return nil, store.Refuse("the files of the sampler %s in %s do not belong to this run", role.Name, folder)
	}
	return in, nil
}

// missed lists what [expect] asked of a sampler in vain.
func missed(role *scenarios.Role, s *result.Sampler) (all []string) {
	switch limit := role.MaxW2; {
	case limit == nil:
	case s.W2 == nil:
		all = append(all, fmt.Sprintf("%s: W2 should be at most %g, but was not measured", role.Name, *limit))
	case !(float64(s.W2.Value) <= *limit):
		all = append(all, fmt.Sprintf("%s: W2 is %.4g, above the expected %g", role.Name, s.W2.Value, *limit))
	}
	if want := role.Verdict; want != "" && s.Theorem.Verdict != want {
		all = append(all, fmt.Sprintf("%s: the verdict is %q, not the expected %q", role.Name, s.Theorem.Verdict, want))
	}
	return all
}
