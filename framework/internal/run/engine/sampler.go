package engine

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// A trace has the start and up to 50 evenly spaced draws, of as many chains as fit.
const (
	traceDraws   = 50
	traceChains  = 2048
	traceNumbers = 1 << 21
)

// A sampler drives one sampler's process.
type sampler struct {
	player
	state  samplerState
	source *estimator // on whose fit it runs, or nil
	stride int        // stream steps to one of its own
	marks  []int      // the steps to record
}

// samplerState is what a checkpoint holds of it.
type samplerState struct {
	record.Sampler     // without its Part
	At             int // in steps of the stream, or its own if it is active
	Trace          [][]float64
}

func (s *sampler) passive() bool { return s.role.Plugin.Kind == "passive" }
func (s *sampler) length() int   { return s.role.Steps * s.stride }

// work takes some steps of an active sampler.
func (s *sampler) work() { s.feed(plugin.Batch{Steps: s.pace.steps()}, host.NotShared) }

// appetite stops a delivery at the sampler's last step, so that it finishes even if the learner fails next.
func (s *sampler) appetite(at place) appetite {
	if s.gone.Load() {
		return appetite{}
	}
	return appetite{steps: max(0, min(s.pace.steps(), s.length()-at.steps))}
}

func (s *sampler) consume(d delivery) {
	if d.batch.Steps > 0 {
		s.feed(d.batch, d.offset)
	}
}

// The engine saves all samplers alike, whether they are consumers or not.
func (*sampler) save(*checkpoint) error { return nil }
func (*sampler) restore(*checkpoint)    {}

// end takes the chains as they are, if the stream has ended before the sampler's last step.
func (s *sampler) end(cause error) {
	if s.done {
		return
	}
	step := s.state.At / s.stride
	if cause != nil || step == 0 {
		s.finish(cmp.Or(cause, errEmptyStream))
		return
	}
	text := fmt.Sprintf("The learner's stream ended after %d of this sampler's %d steps, so its chains may not have settled. "+
		"Give it a longer stream, or set steps to %[1]d and raise step_size.", step, s.role.Steps)
	s.part.Warnings = append(s.part.Warnings, result.Warning{Code: "short-stream", Text: text, Key: s.role.Qualify("steps")})
	if last := len(s.state.Steps) - 1; s.state.Steps[last] == step { // that mark is taken again, with all the chains
		s.state.Steps, s.state.Trace = s.state.Steps[:last], s.state.Trace[:last]
		for name, values := range s.state.Series {
			s.state.Series[name] = values[:min(last, len(values))]
		}
	}
	s.marks = append(slices.Clone(s.state.Steps), step)
	if err := s.mark(); err != nil {
		s.finish(err)
	}
}

// feed advances the sampler through a batch, and records the marks on the way.
func (s *sampler) feed(b plugin.Batch, offset int) {
	var err error
	if !s.done && s.state.Steps == nil {
		err = s.mark()
	}
	if !s.done && err == nil {
		s.engine.timed(&s.pace, b.Steps, func() { err = s.process.Advance(s.cut(b, offset), s.arrive) })
	}
	for !s.done && err == nil && s.state.FrozenAt > 0 {
		err = s.mark()
	}
	if err != nil {
		s.finish(err)
	}
}

// cut cuts a batch at the marks, and leaves out what lies beyond the last.
func (s *sampler) cut(b plugin.Batch, offset int) (legs []host.Leg) {
	for at, k := s.state.At, len(s.state.Steps); b.Steps > 0 && k < len(s.marks); k++ {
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
	s.state.At += leg.Seen.Steps
	if frozen && s.state.FrozenAt == 0 {
		s.state.FrozenAt = max(1, s.state.At/s.stride)
	}
	s.engine.Progress(s.role.Name, s.state.At, s.length())
	if leg.Want == 0 {
		return nil
	}
	return s.mark()
}

func (s *sampler) traced() int {
	return min(s.role.Count, traceChains, max(4, traceNumbers/(traceDraws*s.engine.problem.Spec.Dim)))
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
	dim, step, kept, want := s.engine.problem.Spec.Dim, s.marks[len(s.state.Steps)], s.traced(), s.wanted(len(s.state.Steps))
	state, err := s.process.State(dim, s.role.Count, want, step)
	if err != nil {
		return err
	}
	x := state.X.Slice(0, want)
	if state.LogWeights != nil {
		x = resample(state.X, state.LogWeights, want, s.setup().Seed.For("unweigh"), step)
	}
	if s.state.Series == nil {
		s.state.Series = map[string][][]result.Number{}
	}
	for name, values := range state.Series {
		gap := make([][]result.Number, len(s.state.Steps)-len(s.state.Series[name]))
		s.state.Series[name] = append(append(s.state.Series[name], gap...), result.Numbers(values[:min(len(values), max(dim, 64))]))
	}
	s.state.Steps, s.state.Trace = append(s.state.Steps, step), append(s.state.Trace, x.Slice(0, kept).Flat())
	if len(s.state.Steps) < len(s.marks) {
		return nil
	}
	if refusal := s.engine.Prescribed[s.role.Name].UnlessFrozen; refusal != nil && s.state.FrozenAt == 0 {
		return refusal
	}
	s.write(x, kept)
	s.finish(nil)
	return nil
}

// write begins to write the sampler's files.
func (s *sampler) write(x vec.Block, kept int) {
	for i := range x.Dim {
		mean, sd := stat.MeanStdDev(x.Row(i), nil)
		s.state.Mean, s.state.SD = append(s.state.Mean, result.Number(mean)), append(s.state.SD, result.Number(sd))
	}
	var draws []vec.Block
	for _, flat := range s.state.Trace {
		draws = append(draws, vec.BlockOf(x.Dim, kept, flat))
	}
	e, name := s.engine, s.role.Name
	e.writing.Go(func() error { return record.WriteTrace(e.Folder, name, draws) })
	e.writing.Go(func() error { return e.Folder.WritePoints(record.Samples(name), x) })
}

// finish ends the sampler's part, in failure unless err is nil.
func (s *sampler) finish(err error) {
	s.state.Trace = nil
	s.engine.Progress(s.role.Name, s.length(), s.length())
	s.stop(err)
}
