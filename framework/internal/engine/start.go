package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/qsim-project/qsim/framework/internal/host"
	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/internal/store"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

// Start starts the plugins, and has them choose what the scenario leaves open. It fails on bad
// input. A plugin that fails otherwise is left out, and the others go on.
func Start(ctx context.Context, s *scenarios.Scenario, c Config) (*Engine, error) {
	e := &Engine{Config: c, Scenario: s, Chosen: map[string]any{}, cores: make(chan struct{}, c.Jobs)}
	e.Record.Samplers = map[string]*record.Sampler{}
	e.life, e.end = context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, e.end)
	err := e.start()
	detach()
	if err != nil || ctx.Err() != nil {
		e.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return e, nil
}

func (e *Engine) start() error {
	s := e.Scenario
	if err := checkProblem(s); err != nil {
		return s.Blame(nil, err)
	}
	for _, role := range s.Samplers {
		e.samplers = append(e.samplers, &sampler{engine: e, role: role, stride: 1})
	}
	if s.Learner != nil {
		e.stream = &stream{engine: e, role: s.Learner}
		if err := e.tolerate(&e.stream.Part, s.Learner, e.stream.start()); err != nil {
			return err
		}
		e.stream.Done = e.stream.Error != ""
	}
	e.Record.Dim = s.Problem.Spec.Dim
	if len(e.Record.Coordinates) != e.Record.Dim {
		e.Record.Coordinates = store.Numbered("x", e.Record.Dim)
	}
	var starting errgroup.Group
	starting.SetLimit(e.Jobs)
	errs := make([]error, len(s.Samplers))
	for i, one := range e.samplers {
		starting.Go(func() error {
			errs[i] = e.tolerate(&one.Part, one.role, one.start())
			one.Done = one.Error != ""
			return nil
		})
	}
	starting.Wait()
	if err := cmp.Or(errs...); err != nil || e.stream == nil || e.stream.Done {
		return err
	}
	return s.Blame(s.Learner, e.stream.plan())
}

// tolerate returns an error that is the scenario's fault, and records any other.
func (e *Engine) tolerate(part *record.Part, role *scenarios.Role, err error) error {
	if _, bad := errors.AsType[*problem.KeyError](err); bad {
		return e.Scenario.Blame(role, err)
	} else if err != nil {
		e.fail(part, role, err)
	}
	return nil
}

// Failure returns why a plugin could not start, or nil.
func (e *Engine) Failure() error {
	var all []error
	if e.stream != nil && e.stream.Error != "" {
		return errors.New(e.stream.Error)
	}
	for _, s := range e.samplers {
		if s.Error != "" {
			all = append(all, errors.New(s.Error))
		}
	}
	return errors.Join(all...)
}

// Warnings returns what the plugins warned of as they started.
func (e *Engine) Warnings() (all []result.Warning) {
	if e.stream != nil {
		all = e.stream.Warnings
	}
	for _, s := range e.samplers {
		all = slices.Concat(all, s.Warnings)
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
func (e *Engine) Learner() record.Part { return e.stream.Part }

// Settled returns the scenario with the settings that have been chosen.
func (e *Engine) Settled() *scenarios.Scenario { return e.Scenario }

func (e *Engine) setup(role *scenarios.Role) host.Setup {
	setup := host.Setup{Options: role.Options, Seed: vec.Seed(e.Scenario.Seed).For(role.Key()), Jobs: e.Jobs}
	if e.Scenario.Learner != nil {
		setup.Agents = e.Scenario.Learner.Count
	}
	return setup
}

func (e *Engine) choose(key string, value any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.Chosen[key] = value
}

// adopt takes in what a plugin said as it started.
func (e *Engine) adopt(role *scenarios.Role, part *record.Part, p *host.Process, started *wire.Started) error {
	for _, w := range started.Warnings {
		part.Warnings = append(part.Warnings, result.Warning{Code: w.Code, Text: w.Text, Key: role.Qualify(w.Key)})
	}
	if err := json.Unmarshal([]byte(cmp.Or(started.TraitsJson, "null")), &part.Traits); err != nil {
		return p.Faultf("returned traits that qsim cannot read: %v", err)
	}
	if !started.Checkpoints {
		e.mu.Lock()
		e.unsaving = append(e.unsaving, role.Plugin.Name)
		e.mu.Unlock()
	}
	var chosen map[string]any
	if err := json.Unmarshal([]byte(cmp.Or(started.OptionsJson, "{}")), &chosen); err != nil {
		return p.Faultf("returned options that are not a JSON object: %v", err)
	}
	role.Options = maps.Clone(role.Options)
	for _, o := range role.Plugin.Options {
		if _, given := role.Options[o.Name]; given || chosen[o.Name] == nil {
			continue
		}
		if formula, ok := chosen[o.Name].(map[string]any); ok {
			chosen[o.Name] = formula["source"]
		}
		v, err := o.Check(chosen[o.Name])
		if err != nil {
			return p.Faultf("chose a value for %s that %v", o.Name, err)
		}
		role.Options[o.Name] = v
		e.choose(role.Key()+"."+o.Name, v)
	}
	return nil
}

// startPoints draws a sampler's chains.
func (e *Engine) startPoints(role *scenarios.Role) (x vec.Block, err error) {
	dim, law := e.Record.Dim, e.Scenario.Problem.Restart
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
	seed := e.setup(role).Seed.For("start")
	for block, lo := 0, 0; lo < x.Len; block, lo = block+1, lo+vec.Width {
		law.Draw(x.Slice(lo, min(x.Len, lo+vec.Width)), seed.Stream(0, block))
	}
	if x.NonFinite() >= 0 || slices.Max(law.SD) > 1e150 {
		return x, plugin.Invalid("start", "is too wide for a float64")
	}
	return x, nil
}
