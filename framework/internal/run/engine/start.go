package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

// Start starts the plugins, and has them choose what the scenario leaves open. It fails on bad
// input. A plugin that fails otherwise is left out, and the others go on.
func Start(ctx context.Context, s *scenarios.Scenario, c Config) (*Engine, error) {
	e := &Engine{Config: c, scenario: s, problem: s.Problem, chosen: map[string]any{}, cores: make(chan struct{}, c.Jobs)}
	e.life, e.end = context.WithCancel(context.WithoutCancel(ctx))
	e.wanted = context.WithoutCancel(ctx) // until Run
	e.castRoles()
	detach := context.AfterFunc(ctx, e.end)
	err := e.start()
	detach()
	if err != nil || ctx.Err() != nil {
		e.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return e, nil
}

func (e *Engine) castRoles() {
	if role := e.scenario.Learner; role != nil {
		e.stream = &stream{}
		e.stream.cast(e, role)
	}
	byName := map[string]*estimator{}
	for _, role := range e.scenario.Estimators {
		one := &estimator{}
		one.cast(e, role)
		e.estimators, byName[role.Name] = append(e.estimators, one), one
	}
	for _, role := range e.scenario.Samplers {
		one := &sampler{stride: 1, source: byName[role.On]}
		one.cast(e, role)
		e.samplers = append(e.samplers, one)
	}
}

func (e *Engine) start() error {
	if s := e.stream; s != nil {
		if err := s.tolerate(s.start()); err != nil {
			return err
		}
	}
	if e.Follow && e.stream.fault != nil {
		return e.stream.fault
	}
	if dim := e.problem.Spec.Dim; len(e.coordinates) != dim {
		e.coordinates = folder.Numbered("x", dim)
	}
	var starting errgroup.Group
	starting.SetLimit(e.Jobs)
	errs := make([]error, len(e.samplers)+len(e.estimators))
	begin := func(i int, p *player, start func() error) {
		starting.Go(func() error {
			errs[i] = p.tolerate(start())
			return nil
		})
	}
	for i, one := range e.samplers {
		if one.source == nil {
			begin(i, &one.player, one.start)
		} else {
			begin(i, &one.player, one.checkFitSize)
		}
	}
	for i, one := range e.estimators {
		begin(len(e.samplers)+i, &one.player, one.start)
	}
	starting.Wait()
	if err := cmp.Or(errs...); err != nil || e.stream == nil || e.stream.done {
		return err
	}
	return e.scenario.Blame(&e.stream.role, e.stream.plan())
}

// launchEarly starts other plugins' processes on spare cores, while the learner starts. Python's can take seconds.
func (e *Engine) launchEarly(launching *sync.WaitGroup) {
	var launches []func()
	for _, one := range e.samplers {
		if one.source == nil {
			launches = append(launches, func() { one.launch(one.memory()) })
		}
	}
	for _, one := range e.estimators {
		launches = append(launches, func() { one.launch(nil) })
	}
	for _, launch := range launches[:min(len(launches), e.Jobs-1)] {
		launching.Go(launch)
	}
}

func (e *Engine) choose(key string, value any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.chosen[key] = value
}

// Settled returns a copy of the scenario with the settings that have been chosen so far, and those
// settings by their dotted keys. Call it only while no round is under way.
func (e *Engine) Settled() (*scenarios.Scenario, map[string]any) {
	s := *e.scenario
	s.Problem, s.Samplers, s.Estimators = e.problem, nil, nil
	if e.stream != nil {
		s.Learner = new(e.stream.role)
	}
	for _, one := range e.samplers {
		s.Samplers = append(s.Samplers, new(one.role))
	}
	for _, one := range e.estimators {
		s.Estimators = append(s.Estimators, new(one.role))
	}
	return &s, maps.Clone(e.chosen)
}

// Failure returns why a plugin could not start, or nil.
func (e *Engine) Failure() error {
	var all []error
	for _, p := range e.players() {
		if p.part.Error == "" {
			continue
		}
		all = append(all, errors.New(p.part.Error))
		if p.role.Plugin.Kind == "learner" { // the others failed for want of it
			break
		}
	}
	return errors.Join(all...)
}

// Warnings returns what the plugins warned of as they started.
func (e *Engine) Warnings() (all []result.Warning) {
	for _, p := range e.players() {
		if p.role.Plugin.Kind == "learner" {
			all = append(all, e.stream.outcome().Warnings...)
		} else {
			all = append(all, p.part.Warnings...)
		}
	}
	return all
}

// Pilot returns the stream's beginning. If there is a folder, call it before Run and Close,
// since the pilot then lies in shared memory.
func (e *Engine) Pilot() (theta, grad vec.Block) {
	if e.stream == nil {
		return theta, grad
	}
	return e.stream.pilot.Pooled()
}

// Learner returns how the learner has fared so far.
func (e *Engine) Learner() record.Part { return e.stream.part }
