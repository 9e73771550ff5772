package plugin

import (
	"context"
	"encoding"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/problem"
)

// A session answers the requests of one Exchange.
type session struct {
	plugins  []Plugin
	instance any // a Learner, a Sampler or an Estimator, once started
	info     Info
	given    map[string]any // the options that the user or a recording gave
	warnings []*wire.Warning
	shared   []byte
	crew     crew
	filling  Batch
	extent   *wire.Extent // of that batch, once Env.Fill has found it finite
	failure  error        // of a sampler, which also answers any requests that were queued behind it

	sending   sync.Mutex
	stream    wire.Plugin_ExchangeServer
	began     time.Time
	lastSent  atomic.Int64 // since began
	lastShown atomic.Int64 // the same, of a task's share
}

type checkpointer interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func (s *session) send(reply *wire.Reply) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.lastSent.Store(int64(time.Since(s.began)))
	return s.stream.Send(reply)
}

// progress sends a few reports a second. A task's have their own clock, so that mere signs of life do not crowd them out.
func (s *session) progress(task string, share float64) {
	now, last := time.Since(s.began), &s.lastSent
	if task != "" {
		last = &s.lastShown
	}
	if share == 1 || now-time.Duration(last.Load()) > 200*time.Millisecond {
		last.Store(int64(now))
		// If this fails the stream is broken, which the final reply will find too.
		_ = s.send(&wire.Reply{Body: &wire.Reply_Progress{Progress: &wire.Empty{}}, Task: &wire.Task{Name: task, Share: share}})
	}
}

func (s *session) handle(ctx context.Context, request *wire.Request) (*wire.Reply, error) {
	learner, isLearner := s.instance.(Learner)
	sampler, isSampler := s.instance.(Sampler)
	estimator, isEstimator := s.instance.(Estimator)
	reader, hasRows := s.instance.(RowReader)
	saver, canSave := s.instance.(checkpointer)
	cost, hasCost := s.instance.(problem.Cost)
	lander, lands := s.instance.(Lander)
	switch _, restore := request.Body.(*wire.Request_Restore); {
	case s.instance == nil || request.GetStartLearner() != nil && lands:
		started, err := s.start(request)
		return &wire.Reply{Body: &wire.Reply_Started{Started: started}}, err
	case request.GetFill() != nil && isLearner:
		filled, err := s.fill(ctx, learner, request.GetFill().Batch)
		return &wire.Reply{Body: &wire.Reply_Filled{Filled: filled}}, err
	case request.GetAdvance() != nil && isSampler:
		advanced, err := s.advance(ctx, sampler, request.GetAdvance())
		return &wire.Reply{Body: &wire.Reply_Advanced{Advanced: advanced}}, err
	case request.GetGetState() != nil && isSampler:
		return &wire.Reply{Body: &wire.Reply_State{State: encodeState(requested(sampler.State(), int(request.GetGetState().Limit)))}}, nil
	case request.GetReadRows() != nil && hasRows:
		rows, err := readRows(ctx, reader, request.GetReadRows())
		return &wire.Reply{Body: &wire.Reply_Rows{Rows: rows}}, err
	case request.GetLand() != nil && lands:
		landed, err := land(ctx, lander, request.GetLand())
		return &wire.Reply{Body: &wire.Reply_Landed{Landed: landed}}, err
	case request.GetObserve() != nil && isEstimator:
		return &wire.Reply{Body: &wire.Reply_Observed{Observed: &wire.Empty{}}}, observe(ctx, estimator, request.GetObserve())
	case request.GetGetFit() != nil && isEstimator:
		fit, err := encodeFit(ctx, estimator)
		return &wire.Reply{Body: &wire.Reply_FitJson{FitJson: fit}}, err
	case request.GetSave() != nil && canSave:
		saved, err := saver.MarshalBinary()
		return &wire.Reply{Body: &wire.Reply_Saved{Saved: saved}}, err
	case restore && canSave:
		return &wire.Reply{Body: &wire.Reply_Restored{Restored: &wire.Empty{}}}, saver.UnmarshalBinary(request.GetRestore())
	case request.GetEvaluate() != nil && hasCost:
		values, err := wire.Evaluated(cost, request.GetEvaluate(), s.info.Dim)
		return &wire.Reply{Body: &wire.Reply_Values{Values: values}}, err
	}
	return nil, fmt.Errorf("the plugin does not support the request %T", request.Body)
}

func (s *session) fill(ctx context.Context, learner Learner, request *wire.Batch) (*wire.Filled, error) {
	if request == nil {
		return nil, errors.New("a fill request needs a batch")
	}
	batch, err := s.batch(request, true)
	if err != nil {
		return nil, err
	}
	if s.info.Ages {
		batch.Ages = make([]float64, batch.Steps*batch.Agents)
	}
	s.filling, s.extent = batch, nil
	err = learner.Fill(ctx, batch)
	filled := &wire.Filled{Extent: s.extent}
	if short, ok := errors.AsType[ShortBatch](err); ok {
		if short.Steps < 0 || short.Steps > batch.Steps {
			return nil, fmt.Errorf("the learner says that it wrote %d steps of a batch of %d", short.Steps, batch.Steps)
		}
		filled = &wire.Filled{Steps: new(int64(short.Steps)), Ended: short.Last}
		batch, err = batch.Slice(0, short.Steps), nil
	}
	filled.Ages = wire.Bytes(batch.Ages)
	if request.SharedOffset == nil {
		filled.Data = wire.Bytes(batch.Data)
	}
	return filled, err
}

// vouch takes the extent of b, if that is the whole of the batch that the host asked for.
// In any case it withdraws what was vouched for before.
func (s *session) vouch(b Batch, extent *wire.Extent) {
	s.extent = nil
	if asked := s.filling.Data; len(asked) > 0 && len(b.Data) == len(asked) && &b.Data[0] == &asked[0] {
		s.extent = extent
	}
}

func (s *session) advance(ctx context.Context, sampler Sampler, request *wire.Advance) (*wire.Advanced, error) {
	seen, err := s.batch(request.Seen, false)
	if err != nil {
		return nil, err
	}
	if s.failure == nil {
		s.failure = sampler.Advance(ctx, int(request.Steps), seen)
	}
	if s.failure != nil {
		return nil, s.failure
	}
	freezer, ok := sampler.(interface{ Frozen() bool })
	reply := &wire.Advanced{Frozen: ok && freezer.Frozen()}
	if request.Then != nil {
		state := requested(sampler.State(), int(request.Then.Limit))
		if state.X.NonFinite() >= 0 { // the host will name the cause, which a crash in a queued request would hide
			s.failure = errors.New("the chains are no longer finite")
		}
		reply.State = encodeState(state)
	}
	return reply, nil
}

// batch decodes a batch to read, or finds room for one to write.
func (s *session) batch(b *wire.Batch, write bool) (Batch, error) {
	if b == nil {
		return Batch{}, nil
	}
	batch := Batch{Step: int(b.Step), Steps: int(b.Steps), Agents: int(b.Agents), Dim: int(b.Dim)}
	n, err := wire.Count(b.Steps, 2, b.Dim, b.Agents)
	switch {
	case err != nil:
	case b.SharedOffset != nil:
		batch.Data, err = s.sharedNumbers(int(*b.SharedOffset), n, write)
	case write:
		batch.Data = make([]float64, n)
	default:
		batch.Data, err = wire.Decode(b.Data, int64(n))
	}
	return batch, err
}

// sharedNumbers maps the shared file at its first use. A sampler's mapping is read-only.
func (s *session) sharedNumbers(offset, n int, write bool) ([]float64, error) {
	if s.shared == nil {
		var stat syscall.Stat_t
		if err := syscall.Fstat(wire.SharedFD, &stat); err != nil {
			return nil, fmt.Errorf("shared memory: %w", err)
		}
		access := syscall.PROT_READ
		if write {
			access |= syscall.PROT_WRITE
		}
		var err error
		if s.shared, err = syscall.Mmap(wire.SharedFD, 0, int(stat.Size), access, syscall.MAP_SHARED); err != nil {
			return nil, fmt.Errorf("shared memory: %w", err)
		}
	}
	if offset < 0 || offset%8 != 0 || offset > len(s.shared)-8*n {
		return nil, errors.New("the batch lies outside the shared memory")
	}
	return wire.View(s.shared[offset : offset+8*n]), nil
}

func (s *session) unmap() {
	if s.shared != nil {
		syscall.Munmap(s.shared)
	}
}

// requested returns the part of a state that the host asks for.
func requested(state State, limit int) State {
	if limit > 0 && state.LogWeights == nil {
		state.X = state.X.Slice(0, min(limit, state.X.Len))
	}
	return state
}

func encodeState(state State) *wire.State {
	out := &wire.State{Positions: wire.NewPoints(state.X), LogWeights: state.LogWeights, Series: map[string]*wire.Series{}}
	for name, values := range state.Series {
		out.Series[name] = &wire.Series{Values: values}
	}
	return out
}
