package plugin

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/vec"
)

type failing struct {
	Sampler
	calls int
}

func (f *failing) Advance(context.Context, int, Batch) error {
	f.calls++
	return fmt.Errorf("call %d", f.calls)
}

func TestRequestsQueuedBehindAFailureAreNotRun(t *testing.T) {
	s := &session{instance: &failing{}}
	for range 2 {
		if _, err := s.handle(t.Context(), &wire.Request{Body: &wire.Request_Advance{Advance: &wire.Advance{Steps: 1}}}); fmt.Sprint(err) != "call 1" {
			t.Error(err)
		}
	}
}

type lost struct{ calls int }

func (l *lost) Advance(context.Context, int, Batch) error {
	l.calls++
	return nil
}

func (*lost) State() State { return State{X: vec.BlockOf(1, 2, []float64{0, math.NaN()})} }

func TestRequestsQueuedBehindANaNAreNotRun(t *testing.T) {
	sampler, request := &lost{}, &wire.Advance{Steps: 1, Then: &wire.GetState{}}
	s := &session{}
	if reply, err := s.advance(t.Context(), sampler, request); err != nil || reply.State == nil {
		t.Fatal("the host was not shown the state:", err)
	}
	if _, err := s.advance(t.Context(), sampler, request); err == nil || sampler.calls != 1 {
		t.Errorf("%d calls, and the error %v", sampler.calls, err)
	}
}
