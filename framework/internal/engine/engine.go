// Package engine runs a scenario's plugins. It carries the learner's stream to the passive
// samplers, drives the active ones, and writes what they leave into the run folder.
//
// Work goes in rounds. When one ends, every plugin is at rest and the passive samplers have seen
// the whole stream so far, so a checkpoint is consistent.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qsim-project/qsim/framework/internal/host"
	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/internal/store"
	"github.com/qsim-project/qsim/scenarios"
)

// Config is how to run. None of it changes a sample.
type Config struct {
	Host       *host.Host
	Folder     store.Folder // if empty, the engine can be started but not run
	Jobs       int
	Interval   time.Duration // between checkpoints
	Batch      int           // steps to a call; 0 adapts it
	Messages   bool          // do without shared memory
	SaveStream bool
	Prescribed map[string]Prescription // by sampler
	Progress   func(part string, done, total int)
	Notice     func(text string)
}

// A Prescription is what the theorem's schedule asks of a sampler, beyond its steps and step size.
type Prescription struct {
	Bandwidth float64
	// UnlessFrozen, if set, is the sampler's failure should its chains still move at the end.
	UnlessFrozen error
}

// An Engine is a run whose plugins have started. Starting fills the scenario's automatic settings.
type Engine struct {
	Config
	Scenario *scenarios.Scenario
	Record   record.Record
	Chosen   map[string]any // the automatic settings, by dotted key

	life     context.Context // of the plugins
	end      context.CancelFunc
	stream   *stream // nil without a learner
	samplers []*sampler
	cores    chan struct{}  // a call into a plugin holds one
	writing  errgroup.Group // the files of samplers that have finished
	closing  sync.WaitGroup // the processes of plugins that have finished

	mu       sync.Mutex
	brokeAt  time.Time // when a plugin last broke down
	unsaving []string  // the plugins that have no checkpoints
	diskErr  error
}

// Close ends the plugins.
func (e *Engine) Close() {
	for _, s := range e.samplers {
		s.close()
	}
	if s := e.stream; s != nil {
		s.close()
		s.log.Close()
	}
	e.closing.Wait()
	e.end()
}

// Run samples to the end, from the last checkpoint if there is one, and writes the record.
// If ctx ends first, it writes a checkpoint. A plugin's failure is in the record, not the error.
// Neither is written until ready has returned nil.
func (e *Engine) Run(ctx context.Context, ready func() error) error {
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() { e.allowGrace(returned) })()
	defer e.writing.Wait()
	if err := e.restore(); err != nil {
		return err
	}
	for {
		e.round(ctx)
		if err := cmp.Or(e.life.Err(), e.diskErr, ready()); err != nil {
			return err
		}
		if e.finished() {
			return e.finish()
		}
		if err := e.writing.Wait(); err != nil {
			return err
		}
		if err := cmp.Or(e.save(), ctx.Err()); err != nil {
			return err
		}
	}
}

// allowGrace gives the plugins time for a last checkpoint, and ends them unless Run has returned by then.
func (e *Engine) allowGrace(returned <-chan struct{}) {
	const patience, grace = 2 * time.Second, 20 * time.Second
	notice := time.AfterFunc(patience, func() { e.Notice(fmt.Sprintf("waiting up to %v for the plugins, to write a checkpoint", grace)) })
	defer notice.Stop()
	select {
	case <-returned:
	case <-time.After(grace):
		e.end()
	}
}

func (e *Engine) finish() error {
	if e.stream != nil {
		if err := cmp.Or(e.stream.finish(), e.life.Err()); err != nil {
			return err
		}
		e.Record.Learner = e.stream.Stream
	}
	if err := e.writing.Wait(); err != nil {
		return err
	}
	for _, s := range e.samplers {
		e.Record.Samplers[s.role.Name] = &s.Sampler
	}
	e.Record.Broken = e.broken()
	if err := e.Folder.WriteJSON(record.File, e.Record); err != nil || e.broken() {
		return err
	}
	return e.Folder.DropCheckpoints()
}

// round works until the next checkpoint is due, but takes at least one step.
func (e *Engine) round(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, e.Interval)
	defer cancel()
	var all sync.WaitGroup
	for _, s := range e.samplers {
		if s.role.Plugin.Kind == "active" {
			all.Go(func() {
				for more := true; more; more = !s.Done && ctx.Err() == nil {
					s.work()
				}
			})
		}
	}
	if e.stream != nil {
		e.stream.flow(ctx)
	}
	all.Wait()
}

func (e *Engine) finished() bool {
	return !slices.ContainsFunc(e.samplers, func(s *sampler) bool { return !s.Done }) && (e.stream == nil || e.stream.Done)
}

// fail notes a plugin's failure in its part of the record.
func (e *Engine) fail(part *record.Part, role *scenarios.Role, err error) {
	err = e.Scenario.Blame(role, err)
	_, part.BadInput = errors.AsType[*scenarios.Error](err)
	_, fault := errors.AsType[*host.Fault](err)
	part.Error = err.Error()
	e.mu.Lock()
	defer e.mu.Unlock()
	if fault {
		e.brokeAt = time.Now()
	}
}

// failDisk ends the run after this round. The checkpoint before it stays.
func (e *Engine) failDisk(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.diskErr == nil {
		e.diskErr = err
	}
}

// launch starts a role's process.
func (e *Engine) launch(role *scenarios.Role, shared *host.Shared) (*host.Process, error) {
	kind, label, log := "learner", "learner "+role.Plugin.Name, "logs/learner.log"
	if role.Name != "" {
		kind, label, log = "sampler", "sampler "+role.Name, "logs/sampler-"+role.Name+".log"
		if role.Name != role.Plugin.Name {
			label += fmt.Sprintf(" (%s)", role.Plugin.Name)
		}
	}
	plugin, err := e.Host.Find(e.life, kind, role.Plugin.Name)
	var file *os.File
	if err == nil && e.Folder != "" {
		file, err = e.Folder.Append(log)
	}
	if err != nil {
		return nil, err
	}
	return e.Host.Launch(e.life, plugin, label, file, shared)
}
