package engine

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/qsim-project/qsim/framework/internal/host"
	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/internal/recovery"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/scenarios"
)

// The stream goes round a ring of slots, so the learner is at most that far ahead of any sampler.
// Smaller slots would stay in cache, but lose more in round trips.
const (
	slots       = 3
	slotNumbers = 1 << 21
)

// A stream is the learner, and the way from it to the passive samplers.
type stream struct {
	streamState
	engine     *Engine
	role       *scenarios.Role
	learner    *host.Process
	offersCost bool
	restart    *problem.Law
	pilot      plugin.Batch
	passive    []*sampler
	needed     int // by them
	total      int // the stream's length

	shared       *host.Shared
	room         host.Room // the pilot, and then the ring
	slotSteps    int
	pace, summed pace
	kept         []int // the steps that the analysis gets
	log          *os.File
}

// streamState is what a checkpoint holds of it.
type streamState struct {
	record.Stream
	Done      bool
	Saved     []byte // the learner's own
	Sample    []float64
	Equations *recovery.Equations
	LogSize   int64
}

// A delivery is a batch in a slot, which is free again once all its readers are done.
type delivery struct {
	batch   plugin.Batch
	offset  int
	readers *sync.WaitGroup
}

// flow runs the stream until it or the round ends, and waits for its readers.
func (s *stream) flow(round context.Context) {
	if s.Done {
		return
	}
	if err := s.openLog(); err != nil {
		s.engine.failDisk(err)
		return
	}
	readers := []func(plugin.Batch, int){s.observe}
	for _, one := range s.passive {
		readers = append(readers, one.feed)
	}
	var running sync.WaitGroup
	queues := make([]chan delivery, len(readers))
	for i, read := range readers {
		queues[i] = make(chan delivery, slots)
		running.Go(func() {
			for d := range queues[i] {
				read(d.batch, d.offset)
				d.readers.Done()
			}
		})
	}
	var busy [slots]sync.WaitGroup
	for n := 0; !s.Done && (n == 0 || round.Err() == nil); n++ {
		d := delivery{readers: &busy[n%slots]}
		d.readers.Wait()
		if err := s.next(&d, n%slots); err != nil {
			s.engine.fail(&s.Part, s.role, err)
			s.Done = true
			break
		}
		d.readers.Add(len(queues))
		for _, queue := range queues {
			queue <- d
		}
		s.Steps += d.batch.Steps
		s.engine.Progress("learner", s.Steps, s.total)
		// Once the samplers are frozen or have failed, nobody needs the rest.
		s.Done = s.Steps == s.total || s.needed == s.total && !slices.ContainsFunc(s.passive, func(one *sampler) bool { return !one.gone.Load() })
	}
	for _, queue := range queues {
		close(queue)
	}
	running.Wait()
	for _, one := range s.passive {
		if s.Error != "" && !one.Done {
			one.stop(errNoStream)
		}
	}
}

var errNoStream = errors.New("the learner failed before this sampler could finish")

// next fills a slot, once the pilot has been played again.
func (s *stream) next(d *delivery, slot int) error {
	steps := min(s.slotSteps, s.total-s.Steps, s.pace.steps(), s.summed.steps())
	for _, one := range s.passive {
		if left := one.length() - s.Steps; left > 0 && !one.gone.Load() {
			steps = min(steps, one.pace.steps(), left) // so that it finishes even if the learner fails next
		}
	}
	if s.Steps < s.pilot.Steps {
		d.batch, d.offset = s.pilot.Slice(s.Steps, min(s.pilot.Steps, s.Steps+steps)), s.room.Offset(s.Steps)
		return nil
	}
	place := s.pilot.Steps + slot*s.slotSteps
	d.batch, d.offset = s.room.Batch(place, s.Steps, steps), s.room.Offset(place)
	return s.fill(&d.batch, d.offset)
}

// fill also keeps the range of all θ, which the theorem's box must hold.
func (s *stream) fill(b *plugin.Batch, offset int) (err error) {
	var extent *wire.Extent
	s.engine.timed(&s.pace, b.Steps, func() { extent, err = s.learner.Fill(b, offset) })
	if err != nil {
		return err
	}
	if s.Low != nil {
		extent.Join(&wire.Extent{Low: s.Low, High: s.High})
	}
	s.Low, s.High = extent.Low, extent.High
	return nil
}

// allocate makes room for the pilot and the ring.
func (s *stream) allocate(dim, agents int) (err error) {
	size := 2 * dim * agents
	steps := max(1, min((pilotObservations+agents-1)/agents, pilotNumbers/size))
	s.slotSteps = max(1, slotNumbers/size)
	if s.room, err = host.NewRoom(s.shared, steps+slots*s.slotSteps, agents, dim); err != nil {
		s.engine.failDisk(err)
		return err
	}
	s.pilot = s.room.Batch(0, 0, steps)
	return nil
}

// close begins to end the learner, and to release the shared memory.
func (s *stream) close() {
	learner, shared := s.learner, s.shared
	s.learner, s.shared = nil, nil
	s.engine.closing.Go(func() {
		if learner != nil {
			learner.Close()
		}
		if shared != nil {
			shared.Close()
		}
	})
}
