package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/run/record"
)

// A run that follows its learner is driven by CatchUp and Snapshot, in place of Run. It has no checkpoints.

// A Standing is how far such a run has come.
type Standing struct {
	Observations int
	Dry          bool // the learner has nothing new
	Done         bool // nor will it have, and every plugin has finished
}

// CatchUp works until the learner has nothing new, or ctx ends. With finish, the learner takes its files as finished.
// The error is the learner's failure, if it has one.
func (e *Engine) CatchUp(ctx context.Context, finish bool) (Standing, error) {
	s := e.stream
	s.dry, s.finishing = false, finish
	for first := true; first || !s.dry && !e.done() && ctx.Err() == nil; first = false {
		e.round(ctx)
	}
	return Standing{max(s.Rows, s.Steps*s.role.Count), s.dry, e.done()}, cmp.Or(s.fault, e.diskErr, e.life.Err())
}

func (e *Engine) done() bool {
	return !slices.ContainsFunc(e.players(), func(p *player) bool { return !p.done })
}

// Snapshot writes the run's files as they stand. Samplers that are still at work end where they are.
func (e *Engine) Snapshot() error {
	if e.done() {
		return e.finish()
	}
	for _, s := range e.samplers {
		s.end(nil)
	}
	rec := e.record()
	for _, one := range e.estimators {
		if one.done {
			continue
		}
		if err := one.writeFit(); err != nil { // more rows may mend it
			rec.Estimators[one.role.Name].Error = e.scenario.Blame(&one.role, err).Error()
		}
	}
	return cmp.Or(e.writing.Wait(), e.diskErr, e.stream.sample.write(), e.stream.paths.write(), e.Folder.WriteJSON(record.File, rec))
}
