package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

// A player is what the learner, the samplers and the estimators have in common: one plugin's
// process, the role that it plays, and how it has fared.
type player struct {
	engine  *Engine
	role    scenarios.Role // a copy of the scenario's, which gains the settings that are chosen
	process *host.Process
	refusal error // of its launch
	fault   error // that ended its part
	pace    pace
	part    record.Part
	done    bool
	gone    atomic.Bool // done, for other goroutines
}

func (p *player) cast(e *Engine, role *scenarios.Role) {
	p.engine, p.role, p.pace.fixed = e, *role, e.Batch
	p.role.Options = maps.Clone(role.Options)
}

// launch starts the process, unless that has been tried.
func (p *player) launch(shared *host.Shared) error {
	if p.process == nil && p.refusal == nil {
		p.process, p.refusal = p.newProcess(shared)
	}
	return p.refusal
}

func (p *player) newProcess(shared *host.Shared) (*host.Process, error) {
	e, name := p.engine, p.role.Plugin.Name
	kind, _, _ := strings.Cut(p.role.Key(), ".")
	label := kind + " " + cmp.Or(p.role.Name, name)
	if p.role.Name != "" && p.role.Name != name {
		label += " (" + name + ")"
	}
	plugin, err := e.Host.Find(e.life, kind, name)
	var log *os.File
	if err == nil && e.Folder != "" {
		log, err = e.Folder.Append("logs/" + strings.Replace(p.role.Key(), ".", "-", 1) + ".log")
	}
	if err != nil {
		return nil, err
	}
	process, err := e.Host.Launch(e.life, plugin, label, log, shared)
	if err == nil {
		process.Show = func(task string, share float64) {
			e.Progress(cmp.Or(p.role.Name, kind)+": "+task, int(1000*share), 1000)
		}
	}
	return process, err
}

func (p *player) setup() host.Setup {
	e := p.engine
	setup := host.Setup{Options: p.role.Options, Seed: vec.Seed(e.scenario.Seed).For(p.role.Key()), Jobs: e.Jobs, Follow: e.Follow}
	setup.Defaulted = p.role.Defaulted
	if e.stream != nil {
		setup.Agents, setup.Steps = e.stream.role.Count, e.stream.role.Steps
	}
	return setup
}

// choose notes a setting of the role's that was chosen automatically.
func (p *player) choose(key string, value any) { p.engine.choose(p.role.Key()+"."+key, value) }

// adopt takes in what the plugin said as it started.
func (p *player) adopt(started *wire.Started) error {
	for _, w := range started.Warnings {
		p.part.Warnings = append(p.part.Warnings, result.Warning{Code: w.Code, Text: w.Text, Key: p.role.Qualify(w.Key)})
	}
	if err := json.Unmarshal([]byte(cmp.Or(started.TraitsJson, "null")), &p.part.Traits); err != nil {
		return p.process.Faultf("returned traits that qsim cannot read: %v", err)
	}
	if !started.Checkpoints {
		p.engine.giveUpCheckpoints(p.role.Plugin.Name)
	}
	var chosen map[string]any
	if err := json.Unmarshal([]byte(cmp.Or(started.OptionsJson, "{}")), &chosen); err != nil {
		return p.process.Faultf("returned options that are not a JSON object: %v", err)
	}
	for _, o := range p.role.Plugin.Options {
		if _, given := p.role.Options[o.Name]; given || chosen[o.Name] == nil {
			continue
		}
		if formula, ok := chosen[o.Name].(map[string]any); ok {
			chosen[o.Name] = formula["source"]
		}
		v, err := o.Check(chosen[o.Name])
		if err != nil {
			return p.process.Faultf("chose a value for %s that %v", o.Name, err)
		}
		p.role.Options[o.Name] = v
		p.choose(o.Name, v)
	}
	return nil
}

// tolerate takes the error of a start. It returns one that is the scenario's fault, and records any other.
func (p *player) tolerate(err error) error {
	if _, bad := errors.AsType[*problem.KeyError](err); bad {
		return p.engine.scenario.Blame(&p.role, err)
	} else if err != nil {
		p.fail(err)
	}
	return nil
}

// fail ends the plugin's part with an error.
func (p *player) fail(err error) {
	e := p.engine
	err = e.scenario.Blame(&p.role, err)
	p.fault, p.part.Error = err, err.Error()
	_, p.part.BadInput = errors.AsType[*scenarios.Error](err)
	p.markDone()
	if !p.part.BadInput { // its cause may pass, so the checkpoints are kept
		e.mu.Lock()
		defer e.mu.Unlock()
		e.brokeAt = time.Now()
	}
}

func (p *player) markDone() {
	p.done = true
	p.gone.Store(true)
}

// stop ends the plugin's part and its process, in failure unless err is nil.
func (p *player) stop(err error) {
	if err != nil {
		p.fail(err)
	}
	p.markDone()
	p.close()
}

// close begins to end the process.
func (p *player) close() {
	if process := p.process; process != nil {
		p.process = nil
		p.engine.closing.Go(func() { process.Close() })
	}
}
