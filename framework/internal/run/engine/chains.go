package engine

import (
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// This file starts a sampler: it draws the chains, and takes in the settings that the plugin chooses.

// waiting reports whether the sampler has yet to start on an estimator's fit.
func (s *sampler) waiting() bool { return s.source != nil && s.process == nil && !s.done }

// memory returns the shared memory that the sampler reads, if any.
func (s *sampler) memory() *host.Shared {
	if s.passive() {
		return s.engine.stream.shared
	}
	return nil
}

// start starts a sampler that reads the stream, or is given the scenario's own problem.
func (s *sampler) start() error {
	e, p := s.engine, s.engine.problem
	if s.passive() || s.role.From == "observations" {
		if e.stream.done {
			return errNoStream
		} else if err := e.stream.checkSchema("the sampler "+s.role.Name, ""); err != nil {
			return err
		}
	}
	if s.passive() {
		if err := e.stream.part.Declared().Reading.CheckScale("a passive sampler"); err != nil {
			return err
		}
	}
	x, err := s.startPoints()
	if err == nil && !s.passive() && p.J != nil && p.Walls == nil {
		err = CheckDefined(p, x, "the sampler "+s.role.Name, s.role.Key()+".start")
	}
	if err != nil {
		return err
	}
	return s.startAt(x, p)
}

// checkFitSize refuses, before the fit is made, a sampler that could not run on it.
func (s *sampler) checkFitSize() error {
	if dim, most := s.engine.problem.Spec.Dim, s.role.Plugin.FitLimit; most > 0 && dim > most {
		return s.engine.scenario.Blame(&s.role, plugin.Invalid("plugin",
			"on a fit, %s is limited to %d coordinates, and there are %d; use another sampler", s.role.Plugin.Name, most, dim))
	}
	return nil
}

// startOnFit starts an active sampler on the fit that its estimator has written.
func (s *sampler) startOnFit() {
	p, inside, err := s.fittedProblem()
	var x vec.Block
	if err == nil {
		x, err = s.startPoints()
	}
	if err == nil {
		moveInside(x, p, inside)
		s.engine.onCore(func() { err = s.startAt(x, p) })
	}
	if err != nil {
		s.stop(err)
	}
}

func (s *sampler) fittedProblem() (*problem.Problem, vec.Block, error) {
	e, name := s.engine, s.source.role.Name
	if s.source.part.Error != "" {
		return nil, vec.Block{}, fmt.Errorf("sampler %s has no fit to run on, since the estimator %s failed", s.role.Name, name)
	}
	fit := &plugin.Fit{}
	if err := e.Folder.ReadJSON(record.Fits(name), fit); err != nil {
		return nil, vec.Block{}, err
	}
	p, inside, err := e.Mathematics.FittedProblem(fit, e.problem)
	if err != nil {
		err = fmt.Errorf("sampler %s cannot run on the fit of %s: %w", s.role.Name, name, err)
	}
	return p, inside, err
}

// moveInside puts each chain that starts outside the problem's support at one of some points inside it.
func moveInside(x vec.Block, p *problem.Problem, inside vec.Block) {
	for j, ok := range p.Supports(x) {
		if !ok {
			x.SetPoint(j, inside.Point(j%inside.Len))
		}
	}
}

func (s *sampler) startAt(x vec.Block, p *problem.Problem) (err error) {
	e, role := s.engine, &s.role
	plan := &plugin.Plan{Beta: p.Spec.Beta, Start: x, Steps: role.Steps, Restart: p.Restart, Bandwidth: e.Prescribed[role.Name].Bandwidth}
	plan.Annealing, plan.StepSchedule = e.scenario.Annealing, role.StepSchedule
	if plan.Annealing != nil {
		plan.Beta = plan.Annealing.At(role.Steps - 1)[0]
	}
	if role.StepSize != nil {
		if plan.StepSize, err = problem.PerCoordinate(role.StepSize, x.Dim); err != nil {
			return plugin.Invalid("step_size", "%w", err)
		}
	}
	pilot, offset := plugin.Batch{}, host.NotShared
	if s.passive() {
		pilot, offset, plan.Restart = e.stream.pilot, e.stream.room.Offset(0), e.stream.restart
	}
	if err := s.launch(s.memory()); err != nil {
		return err
	}
	started, err := s.process.Start(s.setup(), p, plan, pilot, offset)
	if err != nil {
		return err
	}
	if role.Steps == 0 {
		role.Steps = int(started.Steps)
		s.choose("steps", role.Steps)
	}
	if role.StepSize == nil {
		if !(slices.Min(started.StepSize) > 0 && slices.Max(started.StepSize) < math.Inf(1)) {
			return plugin.Invalid("step_size", "is needed, since %s could choose none from what it saw", role.Plugin.Name)
		}
		role.StepSize = started.StepSize
		s.choose("step_size", role.StepSize)
	}
	if s.passive() {
		s.stride = max(1, int(started.Stride))
		s.state.Stride = s.stride
	}
	for k := range traceDraws + 1 {
		s.marks = append(s.marks, (k*role.Steps+traceDraws-1)/traceDraws)
	}
	s.marks = slices.Compact(s.marks)
	return s.adopt(started)
}

// startPoints draws a sampler's chains.
func (s *sampler) startPoints() (x vec.Block, err error) {
	e, role := s.engine, &s.role
	dim, law := e.problem.Spec.Dim, e.problem.Restart
	if role.Count*dim > 1<<26 {
		return x, plugin.Invalid("chains", "of %d coordinates pass the limit on a run's memory", dim)
	}
	x = vec.NewBlock(dim, role.Count)
	switch role.From {
	case "observations":
		for lo, k := 0, 0; lo < x.Len; k++ {
			theta := e.stream.pilot.Theta(k % e.stream.pilot.Steps)
			n := min(theta.Len, x.Len-lo)
			x.Slice(lo, lo+n).Copy(theta.Slice(0, n))
			lo += n
		}
		return x, nil
	case "":
		if law, err = problem.NewLaw(role.Start, dim); err != nil {
			bad := err.(*problem.KeyError)
			return x, plugin.Invalid("start."+bad.Key, "%w", bad.Err)
		}
	}
	seed := s.setup().Seed.For("start")
	for block, lo := 0, 0; lo < x.Len; block, lo = block+1, lo+vec.Width {
		law.Draw(x.Slice(lo, min(x.Len, lo+vec.Width)), seed.Stream(0, block))
	}
	if x.NonFinite() >= 0 || slices.Max(law.SD) > 1e150 {
		return x, plugin.Invalid("start", "is too wide for a float64")
	}
	return x, nil
}

// CheckDefined looks at J and its gradient at the first points of x.
func CheckDefined(p *problem.Problem, x vec.Block, who, setting string) error {
	x = x.Slice(0, min(x.Len, max(min(vec.Width, 4+1<<26/p.J.Work()), 1<<22/p.J.Work())))
	values := vec.NewBlock(1+x.Dim, x.Len)
	p.Cost.Value(values.Row(0), x)
	p.Cost.Gradient(values.Rows(1, values.Dim), x)
	if j := values.NonFinite(); j >= 0 {
		return plugin.Invalid(
			"problem.J",
			"J or its gradient is undefined at x = %.4g, a start point of %s; change %s to start where they are finite",
			x.Point(j)[:min(x.Dim, 5)],
			who,
			setting,
		)
	}
	return nil
}
