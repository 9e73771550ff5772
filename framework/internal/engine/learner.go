package engine

import (
	"cmp"
	"slices"
	"sync"

	"github.com/qsim-project/qsim/framework/internal/host"
	"github.com/qsim-project/qsim/framework/internal/recovery"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
)

const (
	pilotObservations = 1 << 16
	pilotNumbers      = 1 << 22
	// With passive samplers, the recovery of an MDP's cost takes only so many observations.
	recoveryObservations = 1 << 19
)

// start starts the learner and takes the pilot, which the stream later plays again.
func (s *stream) start() (err error) {
	e := s.engine
	s.pace.fixed = e.Batch
	if !e.Messages && e.Folder != "" { // without a folder, the pilot must outlast Close
		if s.shared, err = host.NewShared(); err != nil {
			return err
		}
	}
	// On spare cores, the samplers' processes start meanwhile. Python's can take seconds.
	var early sync.WaitGroup
	defer early.Wait()
	for _, one := range e.samplers[:min(len(e.samplers), e.Jobs-1)] {
		early.Go(one.launch)
	}
	if s.learner, err = e.launch(s.role, s.shared); err != nil {
		return err
	}
	started, err := s.learner.Start(e.setup(s.role), e.Scenario.Problem, nil, plugin.Batch{}, host.NotShared)
	if err != nil {
		return err
	}
	if err := cmp.Or(e.adopt(s.role, &s.Part, s.learner, started), s.shape(started)); err != nil {
		return err
	}
	if err := s.allocate(e.Scenario.Problem.Spec.Dim, s.role.Count); err != nil {
		return err
	}
	steps := s.pilot.Steps
	var ages []float64
	for k := 0; k < steps; {
		part := s.pilot.Slice(k, min(steps, k+s.pace.steps()))
		if err := s.fill(&part, s.room.Offset(k)); err != nil {
			s.pilot = plugin.Batch{}
			return err
		}
		ages, k = append(ages, part.Ages...), k+part.Steps
	}
	if len(ages) == steps*s.role.Count {
		s.pilot.Ages = ages
	}
	return s.settle(started)
}

// shape takes the dimension and the number of agents from the learner.
func (s *stream) shape(started *wire.Started) (err error) {
	sc := s.engine.Scenario
	spec := sc.Problem.Spec
	dim, agents := cmp.Or(int(started.Dim), spec.Dim), cmp.Or(int(started.Agents), s.role.Count)
	switch n, err := wire.Count(2, int64(dim), int64(agents)); {
	case dim == 0:
		return plugin.Invalid("problem.dim", "is needed, since %s does not say how many coordinates it has", s.role.Plugin.Name)
	case spec.Dim != 0 && dim != spec.Dim:
		return plugin.Invalid("problem.dim", "is %d, but %s gives %d coordinates", spec.Dim, s.role.Plugin.Name, dim)
	case err != nil || n == 0:
		return plugin.Invalid("agents", "%d agents of %d coordinates pass the limit on a message", agents, dim)
	}
	s.role.Count, s.Distinct, s.offersCost = agents, int(started.Distinct), started.OffersCost && sc.Problem.Cost == nil
	s.engine.Record.Coordinates = started.Coordinates
	if spec.Dim == 0 {
		spec.Dim = dim
		sc.Problem, err = problem.New(spec)
	}
	return err
}

// settle fixes β, and the law π that passive samplers are told.
func (s *stream) settle(started *wire.Started) (err error) {
	e, p := s.engine, s.engine.Scenario.Problem
	switch {
	case started.Restart != nil:
		if s.restart, err = started.Restart.Law(p.Spec.Dim); err != nil {
			return s.learner.Faultf("returned a restart law that is not one: %v", err)
		}
		if e.Scenario.HasRestart && !(slices.Equal(s.restart.Mean, p.Restart.Mean) && slices.Equal(s.restart.SD, p.Restart.SD)) {
			s.Warnings = append(
				s.Warnings,
				result.Warning{Code: "own-restart", Text: "The learner restarts from a law of its own, and not from [restart]. Remove [restart]."},
			)
		}
	case e.Scenario.HasRestart || e.Scenario.Theorem.Schedule || s.role.Plugin.Needs != "":
		s.restart = p.Restart
	default:
		theta, _ := s.pilot.Pooled()
		if s.restart, err = problem.NewLaw(fitLaw(theta), p.Spec.Dim); err != nil {
			return err
		}
		e.Record.Fitted = true
	}
	e.Record.Restart = s.restart.Spec
	if p.Spec.Beta == 0 && s.offersCost {
		p.Spec.Beta = 1
	} else if p.Spec.Beta == 0 {
		p.Spec.Beta = chooseBeta(s.pilot.Pooled())
		e.choose("problem.beta", p.Spec.Beta)
	}
	return nil
}

// plan sets the stream's length, once the samplers have chosen theirs.
func (s *stream) plan() error {
	e, agents := s.engine, s.role.Count
	for _, one := range e.samplers {
		if one.role.Plugin.Kind != "passive" || one.Done {
			continue
		}
		s.passive, s.needed = append(s.passive, one), max(s.needed, one.length())
		if s.role.Steps > 0 && s.role.Steps < one.length() {
			return plugin.Invalid(
				"steps",
				"is %d, but the sampler %s needs %d; leave it out to get as many as the samplers need",
				s.role.Steps,
				one.role.Name,
				one.length(),
			)
		}
	}
	mdp := e.Scenario.Problem.Spec.MDP
	switch {
	case s.role.Steps > 0:
		s.total = s.role.Steps
	case s.needed > 0:
		s.total = s.needed
	case mdp != nil:
		s.total = 1 + min(recoveryObservations, 1e11/recovery.Work(&mdp.Dynamics))/agents
		e.choose("learner.steps", s.total)
	default:
		s.total = max(s.pilot.Steps, s.Distinct/agents)
	}
	if e.Failure() == nil { // a sampler that starts next time may need more
		s.role.Steps = s.total
	}
	s.watch()
	return nil
}
