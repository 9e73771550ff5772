package analysis

import (
	"context"
	"fmt"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/cost"
	"github.com/qsim-project/qsim/framework/internal/study/distance"
	"github.com/qsim-project/qsim/framework/internal/study/fit"
	"github.com/qsim-project/qsim/framework/internal/study/health"
	"github.com/qsim-project/qsim/framework/internal/study/killing"
	"github.com/qsim-project/qsim/framework/internal/study/langevin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/scenarios"
)

// samplerStages lists the studies of a sampler. Warnings and figures come in this order.
var samplerStages = [][]study.Study{
	{distance.Gibbs{}, killing.Target{}},
	{distance.Score{}, health.Study{}, distance.Draws{}, langevin.Forecast{}},
	{cost.Study{}, killing.Study{}, fit.Draws{}, fit.Spending{}, langevin.Theorem{}, langevin.Route{}, health.Reading{}, distance.Tracking{}},
}

// addSamplers puts the samplers' findings into the result.
func addSamplers(ctx context.Context, r *result.Result, all []subject) {
	var inputs []*study.Input
	for _, s := range all {
		inputs = append(inputs, s.input)
	}
	if figure := distance.Convergence(ctx, inputs); figure.Series != nil {
		r.Figures = append(r.Figures, figure)
	}
	for _, s := range all {
		name := s.input.Role.Name
		known, measured := r.Samplers[name], s.found.Sampler
		measured.Outcome, measured.Passive, measured.On = known.Outcome, known.Passive, known.On
		measured.Mean, measured.SD = known.Mean, known.SD
		measured.Warnings = s.addWarnings(known.Warnings)
		r.Samplers[name] = &measured
		for _, f := range s.found.Figures {
			f.Name, f.Sampler = name+"-"+f.Name, name
			r.Figures = append(r.Figures, f)
		}
		r.Missed = append(r.Missed, missed(s.input.Role, &measured)...)
	}
}

// readSampler reads a sampler's files, unless it failed.
func readSampler(shared *study.Shared, role *scenarios.Role) (in *study.Input, err error) {
	part, dir := shared.Record.Samplers[role.Name], shared.Folder
	in = &study.Input{Shared: shared, Role: role, Traits: part.Declared(), Part: part}
	if part.Error != "" {
		return in, nil
	}
	if len(part.Steps) > 0 {
		in.Shared = shared.At(in.LearnerStep(len(part.Steps) - 1)).CooledFor(in.Steps())
	}
	if in.X, err = table.Points(dir.Path(record.Samples(role.Name))); err != nil {
		return nil, folder.Refuse("%v", err)
	}
	if in.Trace, err = record.ReadTrace(dir, role.Name); err != nil {
		return nil, err
	}
	if in.X.Dim != shared.Record.Dim || len(in.Trace) != len(part.Steps) || in.Trace[0].Dim != in.X.Dim {
		return nil, folder.Refuse("the files of the sampler %s in %s do not belong to this run", role.Name, dir)
	}
	if role.On != "" {
		in.Fit, err = ReadFit(dir, role.On, shared.Scenario)
	}
	return in, err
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
