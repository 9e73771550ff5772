package engine

import (
	"math"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/host"
	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

// A trace has the start and up to 50 evenly spaced draws, of as many chains as fit.
const (
	traceDraws   = 50
	traceChains  = 2048
	traceNumbers = 1 << 21
)

// A sampler drives one sampler's process.
type sampler struct {
	samplerState
	engine  *Engine
	role    *scenarios.Role
	process *host.Process
	refusal error // of its launch
	stride  int   // stream steps to one of its own
	marks   []int // the steps to record
	pace    pace
	gone    atomic.Bool // Done, for other goroutines
}

// samplerState is what a checkpoint holds of it.
type samplerState struct {
	record.Sampler
	Done  bool
	Saved []byte // the plugin's own
	At    int    // in steps of the stream, or its own if it is active
	Trace [][]float64
}

func (s *sampler) length() int { return s.role.Steps * s.stride }

// launch starts the process, unless that has been tried.
func (s *sampler) launch() {
	var shared *host.Shared
	if s.role.Plugin.Kind == "passive" {
		shared = s.engine.stream.shared
	}
	if s.process == nil && s.refusal == nil {
		s.process, s.refusal = s.engine.launch(s.role, shared)
	}
}

func (s *sampler) start() (err error) {
	e, role, p := s.engine, s.role, s.engine.Scenario.Problem
	passive := role.Plugin.Kind == "passive"
	if (passive || role.From == "observations") && e.stream.Done {
		return errNoStream
	}
	plan := &plugin.Plan{Beta: p.Spec.Beta, Steps: role.Steps, Restart: p.Restart, Bandwidth: e.Prescribed[role.Name].Bandwidth}
	if role.Count*e.Record.Dim > 1<<26 {
		return plugin.Invalid("chains", "of %d coordinates pass the limit on a run's memory", e.Record.Dim)
	}
	if plan.Start, err = e.startPoints(role); err != nil {
		return err
	}
	if role.StepSize != nil {
		if plan.StepSize, err = problem.PerCoordinate(role.StepSize, e.Record.Dim); err != nil {
			return plugin.Invalid("step_size", "%w", err)
		}
	}
	var pilot plugin.Batch
	offset := host.NotShared
	if passive {
		pilot, offset, plan.Restart = e.stream.pilot, e.stream.room.Offset(0), e.stream.restart
	} else if p.J != nil && p.Walls == nil {
		if err := checkDefined(p, plan.Start, "the sampler "+role.Name, role.Key()+".start"); err != nil {
			return err
		}
	}
	if s.launch(); s.refusal != nil {
		return s.refusal
	}
	started, err := s.process.Start(e.setup(role), p, plan, pilot, offset)
	if err != nil {
		return err
	}
	if role.Steps == 0 {
		role.Steps = int(started.Steps)
		e.choose(role.Key()+".steps", role.Steps)
	}
	if role.StepSize == nil {
		if !(slices.Min(started.StepSize) > 0 && slices.Max(started.StepSize) < math.Inf(1)) {
			return plugin.Invalid("step_size", "is needed, since %s could choose none from what it saw", role.Plugin.Name)
		}
		role.StepSize = started.StepSize
		e.choose(role.Key()+".step_size", role.StepSize)
	}
	s.pace.fixed = e.Batch
	if passive {
		s.stride = max(1, int(started.Stride))
	}
	for k := range traceDraws + 1 {
		s.marks = append(s.marks, (k*role.Steps+traceDraws-1)/traceDraws)
	}
	s.marks = slices.Compact(s.marks)
	return e.adopt(role, &s.Part, s.process, started)
}

// work takes some steps of an active sampler.
func (s *sampler) work() { s.feed(plugin.Batch{Steps: s.pace.steps()}, host.NotShared) }

// feed advances the sampler through a batch, and records the marks on the way.
func (s *sampler) feed(b plugin.Batch, offset int) {
	var err error
	if !s.Done && s.Steps == nil {
		err = s.mark()
	}
	if !s.Done && err == nil {
		s.engine.timed(&s.pace, b.Steps, func() { err = s.process.Advance(s.cut(b, offset), s.arrive) })
	}
	for !s.Done && err == nil && s.FrozenAt > 0 {
		err = s.mark()
	}
	if err != nil {
		s.stop(err)
	}
}

// cut cuts a batch at the marks, and leaves out what lies beyond the last.
func (s *sampler) cut(b plugin.Batch, offset int) (legs []host.Leg) {
	for at, k := s.At, len(s.Steps); b.Steps > 0 && k < len(s.marks); k++ {
		until := s.marks[k]*s.stride - at
		n := min(until, b.Steps)
		leg := host.Leg{Steps: (at+n)/s.stride - at/s.stride, Seen: b.Slice(0, n), Offset: offset}
		if n == until {
			leg.Want = s.wanted(k)
		}
		legs, at, b = append(legs, leg), at+n, b.Slice(n, b.Steps)
		if offset != host.NotShared {
			offset += len(leg.Seen.Data)
		}
	}
	return legs
}

func (s *sampler) arrive(leg host.Leg, frozen bool) error {
	s.At += leg.Seen.Steps
	if frozen && s.FrozenAt == 0 {
		s.FrozenAt = max(1, s.At/s.stride)
	}
	s.engine.Progress(s.role.Name, s.At, s.length())
	if leg.Want == 0 {
		return nil
	}
	return s.mark()
}

func (s *sampler) traced() int {
	return min(s.role.Count, traceChains, max(4, traceNumbers/(traceDraws*s.engine.Record.Dim)))
}

// wanted returns how many chains the k-th mark needs.
func (s *sampler) wanted(k int) int {
	if k == len(s.marks)-1 {
		return s.role.Count
	}
	return s.traced()
}

// mark records the next draw of the trace. At the last, it writes the sampler's files.
func (s *sampler) mark() error {
	dim, step, kept, want := s.engine.Record.Dim, s.marks[len(s.Steps)], s.traced(), s.wanted(len(s.Steps))
	state, err := s.process.State(dim, s.role.Count, want, step)
	if err != nil {
		return err
	}
	x := state.X.Slice(0, want)
	if state.LogWeights != nil {
		x = resample(state.X, state.LogWeights, want, s.engine.setup(s.role).Seed.For("unweigh"), step)
	}
	if s.Series == nil {
		s.Series = map[string][][]result.Number{}
	}
	for name, values := range state.Series {
		gap := make([][]result.Number, len(s.Steps)-len(s.Series[name]))
		s.Series[name] = append(append(s.Series[name], gap...), result.Numbers(values[:min(len(values), max(dim, 64))]))
	}
	s.Steps, s.Trace = append(s.Steps, step), append(s.Trace, x.Slice(0, kept).Flat())
	if step < s.role.Steps {
		return nil
	}
	if refusal := s.engine.Prescribed[s.role.Name].UnlessFrozen; refusal != nil && s.FrozenAt == 0 {
		return refusal
	}
	s.write(x, kept)
	s.stop(nil)
	return nil
}

// write begins to write the sampler's files.
func (s *sampler) write(x vec.Block, kept int) {
	for i := range x.Dim {
		mean, sd := stat.MeanStdDev(x.Row(i), nil)
		s.Mean, s.SD = append(s.Mean, result.Number(mean)), append(s.SD, result.Number(sd))
	}
	var draws []vec.Block
	for _, flat := range s.Trace {
		draws = append(draws, vec.BlockOf(x.Dim, kept, flat))
	}
	e, name := s.engine, s.role.Name
	e.writing.Go(func() error { return record.WriteTrace(e.Folder, name, draws) })
	e.writing.Go(func() error { return e.Folder.WritePoints(record.Samples(name), x) })
}

// stop ends the sampler's part, in failure unless err is nil.
func (s *sampler) stop(err error) {
	if err != nil {
		s.engine.fail(&s.Part, s.role, err)
	}
	s.Done, s.Trace = true, nil
	s.gone.Store(true)
	s.engine.Progress(s.role.Name, s.length(), s.length())
	s.close()
}

// close begins to end the process.
func (s *sampler) close() {
	if p := s.process; p != nil {
		s.process = nil
		s.engine.closing.Go(func() { p.Close() })
	}
}
