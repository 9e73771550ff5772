// Package engine runs a scenario's plugins. It carries the learner's stream to its consumers, drives
// the active samplers, and writes what they all leave into the run folder.
//
// Work goes in rounds. When one ends, every plugin is at rest and every consumer has seen the whole
// stream so far, so a checkpoint is consistent.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

// Config is how to run. Only Prescribed and Mathematics can change a sample.
type Config struct {
	Host        *host.Host
	Folder      folder.Folder // if empty, the engine can be started but not run
	Jobs        int
	Interval    time.Duration // between checkpoints
	Batch       int           // steps to a call; 0 adapts it
	Messages    bool          // do without shared memory
	SaveStream  bool
	Follow      bool                    // the learner's files may still grow
	Prescribed  map[string]Prescription // by sampler
	Mathematics Mathematics
	Progress    func(part string, done, total int)
	Notice      func(text string)
}

// A Prescription is what the theorem's schedule asks of a sampler, beyond its steps and step size.
type Prescription struct {
	Bandwidth float64
	// UnlessFrozen, if set, is the sampler's failure should its chains still move at the end.
	UnlessFrozen error
}

// Mathematics is what the engine needs worked out, and leaves to its caller.
type Mathematics interface {
	// ChooseBeta returns a β that suits the stream's first points and gradients.
	ChooseBeta(theta, g vec.Block) float64
	// DrawGibbs returns draws from exp(−β cost), which it looks for around a centre.
	DrawGibbs(cost problem.Cost, beta float64, centre []float64, seed vec.Seed) (vec.Block, error)
	// CheckFit refuses a fit that cannot be evaluated.
	CheckFit(*plugin.Fit, *problem.Problem) error
	// Settled reports whether the answer that a fit leads to would stand if the learner were watched for longer.
	Settled(*plugin.Fit, *problem.Problem) bool
	// FittedProblem returns the problem with the fitted cost for its own, and some points inside the fit's support.
	FittedProblem(*plugin.Fit, *problem.Problem) (*problem.Problem, vec.Block, error)
}

// An Engine is a run whose plugins have started.
type Engine struct {
	Config
	scenario    *scenarios.Scenario // read-only; see Settled
	problem     *problem.Problem    // the scenario's, with its dimension and β once they are known
	coordinates []string

	life       context.Context // of the plugins
	end        context.CancelFunc
	wanted     context.Context // ends when the run is interrupted
	stream     *stream         // nil without a learner
	estimators []*estimator
	samplers   []*sampler
	cores      chan struct{}  // a call into a plugin holds one
	writing    errgroup.Group // the files of samplers that have finished
	closing    sync.WaitGroup // the processes of plugins that have finished

	mu       sync.Mutex
	chosen   map[string]any // the automatic settings, by dotted key
	brokeAt  time.Time      // when a plugin last broke down
	unsaving []string       // the plugins that have no checkpoints
	diskErr  error
}

// players returns all the plugins of the run, the learner first.
func (e *Engine) players() (all []*player) {
	if e.stream != nil {
		all = append(all, &e.stream.player)
	}
	for _, one := range e.estimators {
		all = append(all, &one.player)
	}
	for _, one := range e.samplers {
		all = append(all, &one.player)
	}
	return all
}

// Close ends the plugins.
func (e *Engine) Close() {
	for _, p := range e.players() {
		p.close()
	}
	if e.stream != nil {
		e.stream.release()
	}
	e.closing.Wait()
	e.end()
}

// Run works to the end, from the last checkpoint if there is one, and writes the record.
// If ctx ends first, it writes a checkpoint. A plugin's failure is in the record, not the error.
// It calls beforeWriting ahead of each checkpoint and of the record.
func (e *Engine) Run(ctx context.Context, beforeWriting func() error) error {
	e.wanted = ctx
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() { e.allowGrace(returned) })()
	defer e.writing.Wait()
	if err := e.restore(); err != nil {
		return err
	}
	for {
		e.round(ctx)
		if err := cmp.Or(e.life.Err(), e.diskErr, beforeWriting()); err != nil {
			return err
		}
		if e.done() {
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

// round works until the next checkpoint is due, but takes at least one step.
func (e *Engine) round(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, e.Interval)
	defer cancel()
	var all sync.WaitGroup
	defer all.Wait()
	drive := func(s *sampler) {
		all.Go(func() {
			for more := !s.done; more; more = !s.done && ctx.Err() == nil {
				s.work()
			}
		})
	}
	var waiting []*sampler
	for _, s := range e.samplers {
		if s.waiting() {
			waiting = append(waiting, s)
		} else if !s.passive() {
			drive(s)
		}
	}
	if e.stream != nil {
		e.stream.flow(ctx)
	}
	for _, s := range waiting {
		if s.source.done {
			s.startOnFit()
			drive(s)
		}
	}
}

// finish writes what was kept of the stream, and then the record.
func (e *Engine) finish() error {
	if e.stream != nil {
		if err := cmp.Or(e.stream.finish(), e.life.Err()); err != nil {
			return err
		}
	}
	if err := e.writing.Wait(); err != nil {
		return err
	}
	if err := e.Folder.WriteJSON(record.File, e.record()); err != nil || e.broken() {
		return err
	}
	return e.Folder.DropCheckpoints()
}

// record says how the plugins have fared so far.
func (e *Engine) record() *record.Record {
	rec := &record.Record{
		Dim: e.problem.Spec.Dim, Coordinates: e.coordinates, Broken: e.broken(),
		Samplers: map[string]*record.Sampler{}, Estimators: map[string]*record.Estimator{},
	}
	if s := e.stream; s != nil {
		rec.Learner, rec.Fitted = s.Stream, s.fitted
		rec.Learner.Part = s.outcome()
		if s.restart != nil {
			rec.Restart = s.restart.Spec
		}
	}
	for _, s := range e.samplers {
		rec.Samplers[s.role.Name] = &s.state.Sampler
		s.state.Part = s.part
	}
	for _, one := range e.estimators {
		rec.Estimators[one.role.Name] = &record.Estimator{Part: one.part, Rows: one.rows}
	}
	return rec
}

// failDisk ends the run after this round. The checkpoint before it stays.
func (e *Engine) failDisk(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.diskErr == nil {
		e.diskErr = err
	}
}
