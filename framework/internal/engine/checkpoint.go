package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qsim-project/qsim/framework/internal/host"
	"github.com/qsim-project/qsim/framework/internal/record"
)

type checkpoint struct {
	Stream   streamState
	Samplers []samplerState
}

// A plugin that breaks down may be the first casualty of something that ends the whole run. For this
// long no checkpoint is written, so that resuming goes back to before it. After that, its failure stands.
const mourning = 10 * time.Second

func (e *Engine) broken() bool { return !e.brokeAt.IsZero() }

// save writes a checkpoint, if every plugin can give one.
func (e *Engine) save() error {
	if e.unsaving != nil || e.broken() && time.Since(e.brokeAt) < mourning {
		return nil
	}
	var c checkpoint
	var err error
	if s := e.stream; s != nil {
		c.Stream = s.streamState
		if !s.Done {
			if c.Stream.Saved, err = s.learner.Save(); err != nil {
				return e.cannotSave(s.role.Plugin.Name, err)
			}
		}
		if s.log != nil {
			if err := s.log.Sync(); err != nil {
				return err
			}
		}
	}
	for i, s := range e.samplers {
		c.Samplers = append(c.Samplers, s.samplerState)
		if s.Done {
			continue
		}
		if c.Samplers[i].Saved, err = s.process.Save(); err != nil {
			if fault := e.cannotSave(s.role.Plugin.Name, err); fault != nil {
				s.stop(fault)
			}
			return nil
		}
	}
	e.brokeAt = time.Time{}
	return e.Folder.SaveCheckpoint(c)
}

// cannotSave gives up checkpoints for a plugin that refuses one. If it broke down, it returns the error.
func (e *Engine) cannotSave(name string, err error) error {
	if _, fault := errors.AsType[*host.Fault](err); fault || e.life.Err() != nil {
		return err
	}
	e.unsaving = append(e.unsaving, name)
	e.Notice(fmt.Sprintf("the run goes on without further checkpoints: %v", err))
	return nil
}

// Unsaving says why an interrupted run has to start again, or "".
func (e *Engine) Unsaving() string {
	if e.unsaving == nil {
		return ""
	}
	return fmt.Sprintf("the plugin %s has no checkpoints", strings.Join(e.unsaving, " and "))
}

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
	if s := e.stream; s != nil {
		if err := resume(s.learner, s.Part, c.Stream.Done, c.Stream.Saved); err != nil {
			return err
		}
		s.streamState = c.Stream
		s.Saved = nil
	}
	for i, s := range e.samplers {
		if err := resume(s.process, s.Part, c.Samplers[i].Done, c.Samplers[i].Saved); err != nil {
			return err
		}
		s.samplerState = c.Samplers[i]
		s.Saved = nil
		if s.Done {
			s.stop(nil)
		}
	}
	e.brokeAt = time.Time{}
	return nil
}

// resume restores a plugin that had work left. If it failed to start this time, the checkpoint stays for the next.
func resume(p *host.Process, now record.Part, done bool, saved []byte) error {
	switch {
	case done:
		return nil
	case now.Error != "":
		return errors.New(now.Error)
	}
	return p.Restore(saved)
}
