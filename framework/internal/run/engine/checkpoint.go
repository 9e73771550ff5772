package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/result"
)

// A checkpoint is the whole state of a run between two rounds.
type checkpoint struct {
	Players   []playerState // in the order of Engine.players
	Stream    streamState
	Rows      []int // that each estimator has seen
	Chains    []samplerState
	Sample    []float64
	Paths     pathState
	LogSize   int64
	LogPlaces map[int]episodePlace
}

type playerState struct {
	Error    string
	BadInput bool
	Warnings []result.Warning
	Done     bool
	Waiting  bool   // it has not started yet
	Saved    []byte // the plugin's own
}

// A plugin that breaks down may be the first casualty of something that ends the whole run. For this
// long no checkpoint is written, so that resuming goes back to before it. After that, its failure stands.
const pauseAfterBreakdown = 10 * time.Second

func (e *Engine) broken() bool { return !e.brokeAt.IsZero() }

// save writes a checkpoint, if every plugin can give one.
func (e *Engine) save() (err error) {
	if e.unsaving != nil || e.broken() && time.Since(e.brokeAt) < pauseAfterBreakdown {
		return nil
	}
	var c checkpoint
	for _, p := range e.players() {
		state := playerState{Error: p.part.Error, BadInput: p.part.BadInput, Warnings: p.part.Warnings, Done: p.done}
		state.Waiting = !p.done && p.process == nil
		if !p.done && !state.Waiting {
			if state.Saved, err = p.process.Save(); err != nil {
				return e.cannotSave(p, err)
			}
		}
		c.Players = append(c.Players, state)
	}
	for _, s := range e.samplers {
		c.Chains = append(c.Chains, s.state)
	}
	if s := e.stream; s != nil {
		c.Stream = s.streamState
		for _, one := range s.consumers {
			if err := one.save(&c); err != nil {
				return err
			}
		}
	}
	e.brokeAt = time.Time{}
	return e.Folder.SaveCheckpoint(c)
}

// cannotSave deals with a plugin that gave no checkpoint. If it only refused, the run goes on without
// checkpoints. If it broke down, its part ends, and so does the run if it is the learner.
func (e *Engine) cannotSave(p *player, err error) error {
	switch _, fault := errors.AsType[*host.Fault](err); {
	case !fault && e.life.Err() == nil:
		e.giveUpCheckpoints(p.role.Plugin.Name)
		e.Notice(fmt.Sprintf("the run goes on without further checkpoints: %v", err))
	case p.role.Plugin.Kind == "learner":
		return err
	default:
		p.stop(err)
	}
	return nil
}

func (e *Engine) giveUpCheckpoints(plugin string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unsaving = append(e.unsaving, plugin)
}

// WhyNoCheckpoints says why an interrupted run has to start again, or "".
func (e *Engine) WhyNoCheckpoints() string {
	if e.unsaving == nil {
		return ""
	}
	return fmt.Sprintf("the plugin %s has no checkpoints", strings.Join(e.unsaving, " and "))
}

// restore takes up the last sound checkpoint, if there is one.
func (e *Engine) restore() error {
	var c checkpoint
	found, damaged, err := e.Folder.LoadCheckpoint(&c)
	back := "its start"
	if found {
		back = "the one before"
	}
	for _, path := range damaged {
		e.Notice(fmt.Sprintf("the checkpoint %s is damaged, so the run goes back to %s", path, back))
	}
	if !found || err != nil {
		return err
	}
	// The estimators come before the samplers, since a sampler may start from one's fit.
	players := e.players()
	firstSampler := len(players) - len(e.samplers)
	for i, p := range players {
		if k := i - firstSampler; k >= 0 && !c.Players[i].Waiting {
			if e.samplers[k].waiting() {
				e.samplers[k].startOnFit()
			}
			e.samplers[k].state = c.Chains[k]
		}
		if err := p.restore(c.Players[i]); err != nil {
			return err
		}
	}
	if s := e.stream; s != nil {
		s.streamState = c.Stream
		for _, one := range s.consumers {
			one.restore(&c)
		}
	}
	e.brokeAt = time.Time{}
	return nil
}

// restore puts a plugin where it was. If it had work left and failed to start this time, that is an
// error, so that the checkpoint stays for the next try.
func (p *player) restore(state playerState) error {
	switch {
	case state.Waiting:
		return nil
	case !state.Done && p.part.Error != "":
		return errors.New(p.part.Error)
	}
	p.part.Error, p.part.BadInput, p.part.Warnings = state.Error, state.BadInput, state.Warnings
	if !state.Done {
		return p.process.Restore(state.Saved)
	}
	p.markDone()
	if p.role.Plugin.Kind != "learner" { // which may yet be asked for its cost
		p.close()
	}
	return nil
}
