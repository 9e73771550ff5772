package engine

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// The pilot has at most this many observations, and this many numbers.
const (
	pilotObservations = 1 << 16
	pilotNumbers      = 1 << 22
)

// start starts the learner and takes the pilot, which the stream later plays again.
func (s *stream) start() (err error) {
	e := s.engine
	if !e.Messages && e.Folder != "" { // without a folder, the pilot must outlast Close
		if s.shared, err = host.NewShared(); err != nil {
			return err
		}
	}
	var early sync.WaitGroup
	defer early.Wait()
	e.launchEarly(&early)
	if err := s.launch(s.shared); err != nil {
		return err
	}
	started, err := s.process.Start(s.setup(), e.problem, nil, plugin.Batch{}, host.NotShared)
	if err != nil {
		return err
	}
	if s.Schema = started.Schema; s.Schema != "" {
		return cmp.Or(s.adopt(started), s.takeRows(started))
	}
	if err := cmp.Or(s.adopt(started), s.shape(started)); err != nil {
		return err
	}
	if err := s.takePilot(); err != nil {
		s.pilot = plugin.Batch{}
		return err
	}
	return s.settle(started)
}

// takeRows prepares a stream of another schema than θ and g. It has rows, and no batches.
func (s *stream) takeRows(started *wire.Started) error {
	if !slices.Contains(plugin.Schemas(), s.Schema) || !started.OffersRows {
		return s.process.Faultf("has the schema %q, but the only others are %q, which need rows", s.Schema, plugin.Schemas())
	} else if s.Schema != plugin.Episodes && s.engine.SaveStream {
		return plugin.Invalid("plugin", "%s has no stream to save, other than its log; leave out --save-stream", s.role.Plugin.Name)
	}
	if s.Schema == plugin.Checkpoints {
		s.pilot.Dim = int(started.Dim)
		if err := s.shape(started); err != nil {
			return err
		}
	}
	s.OwnRows, s.Distinct, s.role.Count = true, int(started.Distinct), cmp.Or(int(started.Agents), s.role.Count)
	return nil
}

// checkSchema refuses a reader of another schema than the stream's.
func (s *stream) checkSchema(reader, schema string) error {
	switch learner := s.role.Plugin.Name; {
	case schema == s.Schema:
		return nil
	case s.Schema == plugin.Audit:
		return plugin.Invalid("plugin", "%s cannot read an audit, which has no θ and no g; leave it out", reader)
	case schema == plugin.Audit:
		return plugin.Invalid("plugin", "%s reads an audit; give it the folder that qsim.Audit wrote", reader)
	case s.Schema == plugin.Checkpoints:
		return plugin.Invalid("plugin", "%s cannot read bare checkpoints%s", reader, s.suggestEstimator())
	case schema == plugin.Checkpoints:
		return plugin.Invalid("plugin", "%s reads bare checkpoints; give learner.file, and set learner.plugin = %q",
			reader, s.builtin("learner", schema))
	case schema == "":
		return plugin.Invalid("plugin", "%s reads θ and g, but the learner %s gives episodes of states and actions%s",
			reader, learner, s.suggestEstimator())
	default:
		advice := "give it a log with the columns episode, state and action"
		for _, c := range s.role.Plugin.Gives {
			if c.Schema == schema && c.Value != "" {
				advice += fmt.Sprintf(", or set learner.%s = %q", c.Option, c.Value)
			}
		}
		return plugin.Invalid("plugin", "%s reads episodes, but the learner %s gives θ and g; %s", reader, learner, advice)
	}
}

// suggestEstimator names a built-in estimator that reads the stream's schema, if there is one.
func (s *stream) suggestEstimator() string {
	if name := s.builtin("estimator", s.Schema); name != "" {
		return "; use [estimator." + name + "]"
	}
	return ""
}

// builtin returns the name of a built-in plugin of a kind and a schema, or "".
func (s *stream) builtin(kind, schema string) string {
	all, _ := s.engine.Host.Builtin(s.engine.life) // it is only advice
	for _, p := range all {
		if p.Kind == kind && p.Schema == schema {
			return p.Name
		}
	}
	return ""
}

// shape takes the dimension and the number of agents from the learner.
func (s *stream) shape(started *wire.Started) (err error) {
	e := s.engine
	spec := e.problem.Spec
	dim, agents := cmp.Or(int(started.Dim), spec.Dim), cmp.Or(int(started.Agents), s.role.Count)
	switch n, err := wire.Count(2, int64(dim), int64(agents)); {
	case dim == 0:
		return plugin.Invalid("problem.dim", "is needed, since %s does not say how many coordinates it has", s.role.Plugin.Name)
	case spec.Dim != 0 && dim != spec.Dim:
		return plugin.Invalid("problem.dim", "is %d, but %s gives %d coordinates", spec.Dim, s.role.Plugin.Name, dim)
	case err != nil || n == 0:
		return plugin.Invalid("agents", "%d agents of %d coordinates pass the limit on a message", agents, dim)
	}
	s.role.Count, s.Distinct = agents, int(started.Distinct)
	s.offersCost = started.OffersCost && e.problem.Cost == nil
	s.OwnRows = started.OffersRows && len(e.estimators) > 0
	e.coordinates = started.Coordinates
	if spec.Dim == 0 {
		spec.Dim = dim
		e.problem, err = problem.New(spec)
	}
	return err
}

// takePilot makes room for the pilot and the ring, and has the learner fill the pilot.
func (s *stream) takePilot() (err error) {
	dim, agents := s.engine.problem.Spec.Dim, s.role.Count
	size := 2 * dim * agents
	steps := max(1, min((pilotObservations+agents-1)/agents, pilotNumbers/size))
	s.slotSteps = max(1, slotNumbers/size)
	if s.room, err = host.NewRoom(s.shared, steps+slots*s.slotSteps, agents, dim); err != nil {
		s.engine.failDisk(err)
		return err
	}
	var ages []float64
	taken := 0
	for taken < steps && !s.pilotIsAll {
		part := s.room.Batch(taken, taken, min(steps-taken, s.pace.steps()))
		if s.pilotIsAll, err = s.fill(&part, s.room.Offset(taken)); err != nil {
			return err
		}
		ages = append(ages, part.Ages...)
		taken += part.Steps
		if part.Steps == 0 && !s.pilotIsAll {
			time.Sleep(idlePause)
		}
	}
	if taken == 0 {
		return fmt.Errorf("learner %s ended its stream before the first step", s.role.Plugin.Name)
	}
	s.pilot = s.room.Batch(0, 0, taken)
	if len(ages) == taken*agents {
		s.pilot.Ages = ages
	}
	return nil
}

// settle fixes β, and the law π that passive samplers are told.
func (s *stream) settle(started *wire.Started) (err error) {
	e, p := s.engine, *s.engine.problem
	switch {
	case started.Restart != nil:
		if s.restart, err = started.Restart.Law(p.Spec.Dim); err != nil {
			return s.process.Faultf("returned a restart law that is not one: %v", err)
		}
		if e.scenario.HasRestart && !(slices.Equal(s.restart.Mean, p.Restart.Mean) && slices.Equal(s.restart.SD, p.Restart.SD)) {
			const text = "The learner restarts from a law of its own, and not from [restart]. Remove [restart]."
			s.part.Warnings = append(s.part.Warnings, result.Warning{Code: "own-restart", Text: text, Key: "restart"})
		}
	case e.scenario.HasRestart || e.scenario.Theorem.Schedule || s.role.Plugin.Needs != "":
		s.restart = p.Restart
	default:
		theta, _ := s.pilot.Pooled()
		if s.restart, err = problem.NewLaw(fitLaw(theta), p.Spec.Dim); err != nil {
			return err
		}
		s.fitted = true
	}
	switch {
	case p.Spec.Beta != 0:
	case s.offersCost || len(e.samplers) == 0 && len(e.estimators) > 0: // an estimator has no use for β
		p.Spec.Beta = 1
	default:
		p.Spec.Beta = e.Mathematics.ChooseBeta(s.pilot.Pooled())
		e.choose("problem.beta", p.Spec.Beta)
	}
	e.problem = &p
	return nil
}

// fitLaw returns the Gaussian law with the points' means and standard deviations.
func fitLaw(theta vec.Block) (law problem.LawSpec) {
	for i := range theta.Dim {
		mean, sd := stat.PopMeanStdDev(theta.Row(i), nil)
		law.Mean, law.SD = append(law.Mean, mean), append(law.SD, sd)
	}
	return law
}

// plan sets the stream's length and gathers its consumers, once they have chosen their settings.
func (s *stream) plan() error {
	e := s.engine
	for _, one := range e.samplers {
		if !one.passive() || one.done {
			continue
		}
		if s.role.Steps > 0 && s.role.Steps < one.length() {
			return plugin.Invalid("steps", "is %d, but the sampler %s needs %d; leave it out to get as many as the samplers need",
				s.role.Steps, one.role.Name, one.length())
		}
		s.passive = append(s.passive, one)
		s.consumers = append(s.consumers, one)
		s.needed = max(s.needed, one.length())
	}
	s.total = s.length()
	// An MDP's policy may rest on noise, so its stream's length is left open.
	s.extensible = s.role.Steps == 0 && s.needed == 0 && s.Distinct == 0 && !s.OwnRows && len(e.estimators) > 0 && e.problem.Spec.MDP != nil
	if s.extensible {
		delete(e.chosen, "learner.steps")
	} else if e.Failure() == nil && s.Schema == "" { // a plugin that starts next time may need more
		s.role.Steps = s.total
	}
	for _, one := range e.estimators {
		one.plan()
		s.consumers = append(s.consumers, one)
	}
	s.sample, s.paths = newSample(s), &paths{stream: s}
	s.consumers = append(s.consumers, s.sample, s.paths)
	if e.SaveStream {
		s.log = &logWriter{stream: s}
		s.consumers = append(s.consumers, s.log)
	}
	return nil
}

// length returns how many steps to take from the learner.
func (s *stream) length() int {
	e, agents := s.engine, s.role.Count
	switch {
	case s.Schema != "":
		return 0
	case s.role.Steps > 0:
		return s.role.Steps
	case s.needed > 0:
		return s.needed
	case s.OwnRows && !e.SaveStream:
		return 0 // the estimators read rows, and nothing else reads at all
	case !s.OwnRows && len(e.estimators) > 0:
		steps := 0
		for _, one := range e.estimators {
			steps = max(steps, 1+one.enough/agents)
		}
		if s.Distinct > 0 { // beyond that, the stream repeats itself
			steps = max(1, s.Distinct/agents)
		}
		s.choose("steps", steps)
		return steps
	}
	return max(s.pilot.Steps, s.Distinct/agents)
}
