package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// The stream goes round a ring of slots, so the learner is at most that far ahead of any consumer.
// Smaller slots would stay in cache, but lose more in round trips.
const (
	slots       = 3
	slotNumbers = 1 << 21
	// idlePause is how long to wait for a learner that has nothing yet.
	idlePause = 100 * time.Millisecond
	// mostDoublings limits how much longer a learner is watched, to settle a fit.
	mostDoublings = 3
)

// A stream is the learner, and the way from it to the consumers.
type stream struct {
	player
	streamState
	offersCost bool
	restart    *problem.Law // π, as passive samplers are told it
	fitted     bool         // π was fitted to the pilot
	pilot      plugin.Batch // the first steps, from which settings are chosen
	pilotIsAll bool         // the learner has no steps beyond it

	consumers  []consumer
	sample     *sample
	paths      *paths
	log        *logWriter // nil unless the stream is saved
	passive    []*sampler
	needed     int  // steps, by them
	total      int  // steps that are planned at first
	extensible bool // they are doubled while a fit is unsettled

	dry       bool // a learner that is followed has nothing new
	finishing bool // it should take its files as finished

	shared    *host.Shared
	room      host.Room // the pilot, and then the ring
	slotSteps int
}

// streamState is what a checkpoint holds of it.
type streamState struct {
	record.Stream      // without its Part
	RowsEnded     bool // the learner has no more rows of its own
	Doublings     int  // of the planned steps
}

// flow runs the stream until it or the round ends, and waits for its consumers.
func (s *stream) flow(round context.Context) {
	if s.done {
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	queues := make([]chan delivery, len(s.consumers))
	for i, one := range s.consumers {
		queues[i] = make(chan delivery, slots)
		defer close(queues[i])
		running.Go(func() {
			for d := range queues[i] {
				one.consume(d)
				d.readers.Done()
			}
			if s.done {
				one.end(s.failure())
			}
		})
	}
	var busy [slots]sync.WaitGroup
	for n := 0; !s.done && (n == 0 || round.Err() == nil); n++ {
		d := delivery{readers: &busy[n%slots]}
		d.readers.Wait()
		if err := s.next(&d, n%slots); err != nil {
			s.fail(err)
			return
		}
		d.readers.Add(len(queues))
		for _, queue := range queues {
			queue <- d
		}
		s.count(d)
		if s.extensible && s.Steps == s.planned() && s.Doublings < mostDoublings {
			for i := range busy {
				busy[i].Wait()
			}
			if slices.ContainsFunc(s.engine.estimators, (*estimator).unsettled) {
				s.Doublings++
			}
		}
		if !s.stepsLeft() && !s.rowsLeft() {
			s.markDone()
		} else if d.batch.Steps+d.rows.Len() == 0 {
			if s.dry = s.engine.Follow; s.dry {
				return
			}
			time.Sleep(idlePause)
		}
	}
}

func (s *stream) failure() error {
	if s.part.Error != "" {
		return errNoStream
	}
	return nil
}

// appetite returns what suits all the consumers.
func (s *stream) appetite() (all appetite) {
	for _, one := range s.consumers {
		all = all.and(one.appetite(place{s.Steps, s.Rows}))
	}
	return all
}

func (s *stream) planned() int { return s.total << s.Doublings }

// stepsLeft reports whether more batches are to come.
func (s *stream) stepsLeft() bool {
	// If the stream's length was set for the samplers, and they are frozen or have failed, the rest
	// matters only to an estimator.
	sampling := slices.ContainsFunc(s.passive, func(one *sampler) bool { return !one.gone.Load() })
	needless := s.needed == s.total && !sampling && (s.OwnRows || s.appetite().rows == 0)
	return s.Steps < s.planned() && !s.Ended && !needless
}

// rowsLeft reports whether more of the learner's own rows are to come.
func (s *stream) rowsLeft() bool { return s.OwnRows && !s.RowsEnded && s.appetite().rows > 0 }

// count notes a delivery.
func (s *stream) count(d delivery) {
	s.Steps += d.batch.Steps
	if n := d.rows.Len(); n > 0 {
		if s.Rows += n; s.engine.Follow && s.Distinct > 0 {
			s.Distinct = max(s.Distinct, s.Rows)
		}
		if s.Schema == "" {
			s.Last = d.rows.Theta.Point(n - 1)
		}
	}
	if s.total > 0 {
		s.engine.Progress("learner", s.Steps, s.planned())
	}
}

// next makes the next delivery, with its batch in the given slot.
func (s *stream) next(d *delivery, slot int) (err error) {
	want, dim := s.appetite(), s.pilot.Dim
	madeRows := want.rows > 0 && !s.OwnRows // the rows are made from the batch
	if madeRows {
		want = want.and(appetite{steps: max(1, want.rows/s.role.Count)})
	}
	if s.stepsLeft() {
		want = want.and(appetite{steps: min(s.slotSteps, s.planned()-s.Steps, s.pace.steps())})
		if err := s.nextBatch(d, slot, want.steps); err != nil {
			return err
		}
	}
	switch {
	case madeRows:
		d.rows = d.batch.Rows()
	case want.rows > 0 && s.rowsLeft():
		s.engine.onCore(func() {
			d.rows, s.RowsEnded, err = s.process.ReadRows(s.Rows, min(want.rows, 1+slotNumbers/(3*dim+5)), dim, s.finishing)
		})
		if text := s.process.LastTraits; text != "" && err == nil {
			err = json.Unmarshal([]byte(text), &s.part.Traits)
		}
	}
	return err
}

// nextBatch plays the pilot again, and after that has the learner fill a slot.
func (s *stream) nextBatch(d *delivery, slot, steps int) (err error) {
	if s.Steps < s.pilot.Steps {
		end := min(s.pilot.Steps, s.Steps+steps)
		d.batch, d.offset = s.pilot.Slice(s.Steps, end), s.room.Offset(s.Steps)
		s.Ended = s.pilotIsAll && end == s.pilot.Steps
		return nil
	}
	at := s.pilot.Steps + slot*s.slotSteps
	d.batch, d.offset = s.room.Batch(at, s.Steps, steps), s.room.Offset(at)
	s.Ended, err = s.fill(&d.batch, d.offset)
	return err
}

// fill has the learner write a batch. It also keeps the range of all θ, which the theorem's box must hold.
func (s *stream) fill(b *plugin.Batch, offset int) (ended bool, err error) {
	var extent *wire.Extent
	s.engine.timed(&s.pace, b.Steps, func() { extent, ended, err = s.process.Fill(b, offset) })
	if err != nil || b.Steps == 0 {
		return ended, err
	}
	if s.Low != nil {
		extent.Join(&wire.Extent{Low: s.Low, High: s.High})
	}
	s.Low, s.High = extent.Low, extent.High
	return ended, nil
}

// finish writes what was kept of the stream.
func (s *stream) finish() (err error) {
	if s.Steps+s.Rows > 0 {
		if s.offersCost && s.part.Error == "" && s.passive != nil {
			err = s.writeReference()
		}
		err = cmp.Or(err, s.sample.write(), s.paths.write(), s.log.finish())
	}
	s.close()
	return err
}

// outcome returns the learner's part, less the warnings that matter to none of the plugins which read it.
func (s *stream) outcome() record.Part {
	readers := slices.DeleteFunc(s.engine.players(), func(p *player) bool {
		return p.role.Plugin.Kind == "learner" || p.role.Plugin.Kind == "active"
	})
	part := s.part
	part.Warnings = slices.DeleteFunc(slices.Clone(part.Warnings), func(w result.Warning) bool {
		minds := func(p *player) bool { return !slices.Contains(p.part.Declared().Tolerates, w.Code) }
		return len(readers) > 0 && !slices.ContainsFunc(readers, minds)
	})
	return part
}

// writeReference draws from the Gibbs law of the learner's own cost, while it is there to be asked.
func (s *stream) writeReference() error {
	e, cost := s.engine, &host.Offered{Learner: s.process}
	draws, err := e.Mathematics.DrawGibbs(cost, e.problem.Spec.Beta, s.restart.Mean, vec.Seed(e.scenario.Seed).For("offered"))
	switch {
	case cost.Err != nil:
		s.fail(cost.Err)
	case err != nil:
		text := fmt.Sprintf("The learner's own cost gives no reference law: %v.", err)
		s.part.Warnings = append(s.part.Warnings, result.Warning{Code: "no-reference", Text: text})
	default:
		return e.Folder.WriteArray(record.Reference, draws.Flat(), draws.Dim, draws.Len)
	}
	return nil
}

// release gives back the shared memory and the saved stream's file.
func (s *stream) release() {
	if s.shared != nil {
		s.shared.Close()
		s.shared = nil
	}
	if s.log != nil {
		s.log.file.Close()
	}
}
