package analysis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/legacy"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/fit"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
	"github.com/qsim-project/qsim/scenarios"
)

// estimatorStages lists the studies of a fit.
var estimatorStages = [][]study.Study{{fit.Cost{}, fit.MDP{}, fit.Params{}, fit.Groups{}}}

// ReadFit reads and checks the fit that an estimator left in a run's folder.
func ReadFit(dir folder.Folder, name string, s *scenarios.Scenario) (*plugin.Fit, error) {
	read := &plugin.Fit{}
	if err := dir.ReadJSON(record.Fits(name), read); err != nil {
		return nil, folder.Refuse("%v", err)
	}
	if err := fit.Check(read, s.Problem, s.Columns()); err != nil {
		return nil, folder.Refuse("%s does not belong to this run: %v", dir.Path(record.Fits(name)), err)
	}
	return read, nil
}

// readEstimator reads an estimator's fit, unless it failed.
func readEstimator(shared *study.Shared, role *scenarios.Role) (in *study.Input, err error) {
	part := shared.Record.Estimators[role.Name]
	in = &study.Input{Shared: shared.At(shared.Record.Learner.Steps - 1), Role: role, Traits: part.Declared(), Rows: part.Rows}
	if part.Error == "" {
		in.Fit, err = ReadFit(shared.Folder, role.Name, shared.Scenario)
	}
	return in, err
}

// addEstimator puts an estimator's findings into the result.
func addEstimator(r *result.Result, s subject) {
	role, fitted := s.input.Role, s.input.Fit
	if fitted == nil {
		return
	} else if fitted.Params != nil {
		r.Missed = append(r.Missed, fitted.Params.Missed...)
	}
	defer func() {
		e := r.Estimators[role.Name]
		r.Missed = slices.Concat(r.Missed, missedChanges(role, e), missedParams(role, e))
	}()
	known := r.Estimators[role.Name]
	one := cmp.Or(s.found.Estimator, known)
	one.Outcome, one.Rows = known.Outcome, known.Rows
	one.Changes, one.Segments = append(known.Changes, one.Changes...), append(known.Segments, one.Segments...) // never null
	one.Model, one.RowsUsed = fitted.Model, cmp.Or(fitted.Used, known.Rows)
	for _, w := range fitted.Warnings {
		w.Key = role.Qualify(w.Key)
		one.Warnings = append(one.Warnings, w)
	}
	one.Warnings = s.addWarnings(one.Warnings)
	r.Estimators[role.Name] = one
	if one.Grouping != nil && r.Groups == nil {
		r.Grouping = *one.Grouping
	}
	if fitted.MDP != nil {
		maps.Copy(one.Params, fitted.MDP.Weights)
		addMDP(r, s, one.RowsUsed)
		return
	}
	for _, f := range s.found.Figures {
		f.Name, f.Estimator = "fit-"+role.Name+"-"+f.Name, role.Name
		r.Figures = append(r.Figures, f)
	}
}

// missedChanges says if an estimator found another number of changes than [expect] asks.
func missedChanges(role *scenarios.Role, e *result.Estimator) []string {
	if role.Changes == nil || *role.Changes == len(e.Changes) || e.Error != "" {
		return nil
	}
	var steps []int
	for _, c := range e.Changes {
		steps = append(steps, c.Step)
	}
	return []string{fmt.Sprintf("%s: the cost changed %s, at the steps %v, and not the expected %d", role.Name, english.CountOf(len(steps), "time"), steps, *role.Changes)}
}

// addMDP makes a fitted C(s,a) the result's own, if it is the first.
func addMDP(r *result.Result, s subject, observations int) {
	if r.MDP != nil {
		return
	}
	r.MDP = s.found.MDP
	r.MDP.Observations = observations
	r.Figures = append(r.Figures, s.found.Figures...)
	if clusters := s.input.Fit.MDP.Clusters; clusters > 0 && clusters < 20 {
		text := fmt.Sprintf("The standard errors of C(s,a) rest on only %d clusters of agents. Raise learner.agents, or log more runs.", clusters)
		r.Learner.Warnings = append(r.Learner.Warnings, result.Warning{Code: "few-agents", Text: text, Key: "learner.agents"})
	}
}

// addOldMDP adds the C(s,a) of a run from before there were estimators, if this is one.
func addOldMDP(ctx context.Context, r *result.Result, shared *study.Shared) error {
	fitted, observations, err := legacy.MDPFit(shared.Folder, shared.Scenario, shared.Record)
	if fitted == nil {
		return err
	}
	s := subject{input: &study.Input{Shared: shared, Fit: fitted}}
	if err := s.apply(ctx, estimatorStages); err != nil {
		return err
	}
	addMDP(r, s, observations)
	return nil
}
