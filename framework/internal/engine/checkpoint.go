package engine

import (
	"fmt"
	"strings"
)

type checkpoint struct {
	Stream   streamState
	Samplers []samplerState
}

// save writes a checkpoint. After a plugin has broken down it writes none, so that resuming goes
// back to before that.
func (e *Engine) save() error {
	if e.broken || e.unsaving != nil {
		return nil
	}
	var c checkpoint
	var err error
	if s := e.stream; s != nil {
		if c.Stream = s.streamState; s.log != nil {
			if err := s.log.Sync(); err != nil {
				return err
			}
		}
		if !s.Done {
			if c.Stream.Saved, err = s.learner.Save(); err != nil {
				return err
			}
		}
	}
	for i, s := range e.samplers {
		if c.Samplers = append(c.Samplers, s.samplerState); !s.Done {
			if c.Samplers[i].Saved, err = s.process.Save(); err != nil {
				s.stop(err)
				return nil
			}
		}
	}
	return e.Folder.SaveCheckpoint(c)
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
	for _, path := range damaged {
		e.Notice(fmt.Sprintf("the checkpoint %s is damaged, so the run goes back to %s", path, map[bool]string{true: "the one before", false: "its start"}[found]))
	}
	if !found || err != nil {
		return err
	} else if e.broken {
		return e.Failure()
	}
	if s := e.stream; s != nil {
		if s.streamState = c.Stream; !s.Done {
			if err := s.learner.Restore(s.Saved); err != nil {
				return err
			}
		}
		s.Saved = nil
	}
	for i, s := range e.samplers {
		if s.samplerState = c.Samplers[i]; s.Done {
			s.stop(nil)
		} else if err := s.process.Restore(s.Saved); err != nil {
			return err
		}
		s.Saved = nil
	}
	return nil
}
