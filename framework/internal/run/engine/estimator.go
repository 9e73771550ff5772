package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
)

// An estimator drives one estimator's process.
type estimator struct {
	player
	enough   int // rows that it asked for
	limit    int // rows that it is to be shown, at most
	expected int // rows that it will probably be shown
	rows     int // that it has been shown
}

func (s *estimator) start() error {
	e := s.engine
	if e.stream.done {
		return errNoStream
	}
	if err := cmp.Or(e.stream.checkSchema(s.role.Plugin.Name, s.role.Plugin.Schema), s.launch(nil)); err != nil {
		return err
	}
	started, err := s.process.StartEstimator(s.setup(), e.coordinates, e.stream.part.Declared().Reading, e.problem.Spec.MDP)
	if err != nil {
		return err
	}
	s.enough = cmp.Or(max(0, int(started.Enough)), wire.UsualRows)
	return s.adopt(started)
}

// plan decides how much of the stream the estimator reads. That is all of it, with two exceptions.
// It reads no observation twice. And of a stream that is long for the samplers' sake, it reads only enough, unless the cost moves.
func (s *estimator) plan() {
	stream := s.engine.stream
	agents := stream.role.Count
	s.pace.fixed *= agents // its pace is in rows
	switch {
	case stream.OwnRows:
		s.limit, s.expected = math.MaxInt, stream.Distinct
		return
	case stream.Distinct > 0:
		s.limit = stream.Distinct
	case stream.needed > 0 && s.engine.problem.Moving == nil:
		s.limit = (s.enough + agents - 1) / agents * agents
	default:
		s.limit = math.MaxInt
	}
	s.expected = int(min(float64(s.limit), float64(stream.total)*float64(agents)))
}

func (s *estimator) appetite(at place) appetite {
	if s.gone.Load() || at.rows >= s.limit {
		return appetite{}
	}
	return appetite{rows: min(s.pace.steps(), s.limit-at.rows)}
}

func (s *estimator) consume(d delivery) {
	n := min(d.rows.Len(), s.limit-s.rows)
	if s.done || n == 0 {
		return
	}
	var err error
	s.engine.timed(&s.pace, n, func() { err = s.process.Observe(d.rows.Slice(0, n)) })
	s.rows += n
	for s.rows > s.expected {
		s.expected = max(s.rows, 2*s.expected)
	}
	s.engine.Progress(s.role.Name+": reading", s.rows, s.expected)
	if err != nil || s.rows == s.limit {
		s.end(err)
	}
}

// end takes the fit, and writes it into the folder.
func (s *estimator) end(cause error) {
	if s.done {
		return
	}
	if cause == nil && s.rows == 0 {
		cause = errEmptyStream
	}
	if cause == nil {
		s.engine.Progress(s.role.Name+": fitting", 0, 1)
		s.engine.onCore(func() { cause = s.writeFit() })
		s.engine.Progress(s.role.Name+": fitting", 1, 1)
	}
	s.stop(cause)
}

// fitGrace is how long a fit may go on once the run is interrupted, so that a quick one still leaves a checkpoint.
const fitGrace = 300 * time.Millisecond

// fit asks for the fit so far. A fit has no checkpoint within it, so an interruption does not wait for it:
// the plugins are ended, and resuming goes back to the last checkpoint.
func (s *estimator) fit() (*plugin.Fit, string, error) {
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(s.engine.wanted, func() {
		select {
		case <-returned:
		case <-time.After(fitGrace):
			s.engine.end()
		}
	})()
	twins := &twins{estimator: s}
	defer twins.close()
	s.process.Train = twins.train
	return s.process.Fit()
}

// unsettled reports whether the fit so far could do with more rows.
func (s *estimator) unsettled() bool {
	if s.done {
		return false
	}
	e := s.engine
	fit, _, err := s.fit()
	return err == nil && e.Mathematics.CheckFit(fit, e.problem) == nil && !e.Mathematics.Settled(fit, e.problem)
}

func (s *estimator) writeFit() error {
	e := s.engine
	fit, text, err := s.fit()
	if err != nil {
		return err
	}
	if err := e.Mathematics.CheckFit(fit, e.problem); err != nil {
		return s.process.Faultf("returned a fit that qsim cannot use: %v", err)
	}
	if err := e.Folder.WriteBytes(record.Fits(s.role.Name), []byte(text)); err != nil {
		e.failDisk(err)
	}
	return nil
}

func (s *estimator) save(c *checkpoint) error {
	c.Rows = append(c.Rows, s.rows)
	return nil
}

func (s *estimator) restore(c *checkpoint) { s.rows = c.Rows[slices.Index(s.engine.estimators, s)] }
