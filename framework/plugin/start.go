package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// start builds the plugin that the first request names, and reports what it chose.
func (s *session) start(request *wire.Request) (*wire.Started, error) {
	learner, passive, active := request.GetStartLearner(), request.GetStartPassive(), request.GetStartActive()
	estimator := request.GetStartEstimator()
	setup := cmp.Or(learner.GetSetup(), passive.GetSetup(), active.GetSetup(), estimator.GetSetup())
	kind := "active"
	switch {
	case learner != nil:
		kind = "learner"
	case passive != nil:
		kind = "passive"
	case estimator != nil:
		kind = "estimator"
	}
	i := slices.IndexFunc(s.plugins, func(p Plugin) bool { return p.Name == setup.GetName() && p.Kind == kind })
	if i < 0 {
		return nil, fmt.Errorf("this executable serves no %s plugin named %q", kind, setup.GetName())
	}
	options, err := s.plugins[i].decodeOptions(setup.OptionsJson)
	if err != nil {
		return nil, err
	}
	s.given, s.warnings = givenOptions(setup), nil
	in := inputs{env: Env{Seed: vec.Seed(setup.Seed), Jobs: int(setup.Jobs), Agents: int(setup.Agents), session: s}}
	in.env.Length, in.env.Follow = int(setup.Steps), setup.Follow
	var errProblem, errPlan, errPilot, errTask error
	in.problem, errProblem = decodeProblem(cmp.Or(learner.GetProblem(), active.GetProblem()))
	in.plan, errPlan = decodePlan(cmp.Or(passive.GetPlan(), active.GetPlan()))
	in.pilot, errPilot = s.batch(passive.GetPilot(), false)
	in.task, errTask = decodeTask(estimator)
	if err := errors.Join(errProblem, errPlan, errPilot, errTask); err != nil {
		return nil, err
	}
	instance, err := s.plugins[i].build(options.Interface(), in)
	if err != nil {
		return nil, err
	}
	s.instance = instance
	if informer, ok := instance.(interface{ Info() Info }); ok {
		s.info = informer.Info()
	}
	started := &wire.Started{
		Warnings: s.warnings, Dim: int64(s.info.Dim), Agents: int64(s.info.Agents), Coordinates: s.info.Coordinates,
		Restart: wire.NewLaw(s.info.Restart), Distinct: int64(s.info.Distinct), Schema: s.info.Schema,
	}
	_, started.Checkpoints = instance.(checkpointer)
	_, started.OffersCost = instance.(problem.Cost)
	_, started.OffersRows = instance.(RowReader)
	_, started.Lands = instance.(Lander)
	if in.task != nil {
		started.Enough = int64(in.task.Enough)
	}
	if in.plan != nil {
		started.Steps, started.StepSize, started.Stride = int64(in.plan.Steps), in.plan.StepSize, int64(in.plan.Stride)
	}
	if started.TraitsJson, err = encodeTraits(instance); err != nil {
		return nil, err
	}
	started.OptionsJson, err = encodeOptions(options)
	return started, err
}

// givenOptions returns the options that have a value, other than by default.
func givenOptions(setup *wire.Setup) (given map[string]any) {
	json.Unmarshal([]byte(setup.OptionsJson), &given) // decodeOptions has reported any error
	for _, name := range setup.Defaulted {
		delete(given, name)
	}
	return given
}

func encodeTraits(instance any) (string, error) {
	declarer, ok := instance.(interface{ Traits() Traits })
	if !ok {
		return "", nil
	}
	text, err := json.Marshal(declarer.Traits())
	return string(text), err
}

func decodeProblem(p *wire.Problem) (*problem.Problem, error) {
	if p == nil {
		return nil, nil
	}
	var spec problem.Spec
	var built *problem.Problem
	decoder := json.NewDecoder(strings.NewReader(p.SpecJson))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&spec)
	if err == nil {
		built, err = problem.New(spec)
	}
	if err != nil { // the host has checked the problem
		return nil, fmt.Errorf("the problem uses something that this plugin's kit lacks (%v); rebuild the plugin with a newer qsim", err)
	}
	return built, nil
}

func decodePlan(p *wire.Plan) (*Plan, error) {
	if p == nil {
		return nil, nil
	}
	start, err := p.Start.Block()
	if err != nil {
		return nil, err
	}
	restart, err := p.Restart.Law(start.Dim)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Beta: p.Beta, Start: start, Steps: int(p.Steps), StepSize: p.StepSize, Restart: restart, Stride: 1, Bandwidth: p.Bandwidth}
	plan.Annealing, plan.StepSchedule, err = p.Schedules()
	return plan, err
}

func decodeTask(start *wire.StartEstimator) (*Task, error) {
	if start == nil {
		return nil, nil
	}
	task := &Task{Coordinates: start.Coordinates, Enough: wire.UsualRows}
	return task, errors.Join(
		json.Unmarshal([]byte(cmp.Or(start.DynamicsJson, "null")), &task.Dynamics),
		json.Unmarshal([]byte(cmp.Or(start.ConstraintsJson, "null")), &task.Constraints),
		json.Unmarshal([]byte(cmp.Or(start.ReadingJson, "null")), &task.Reading),
	)
}
