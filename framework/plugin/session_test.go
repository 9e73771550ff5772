package plugin

import (
	"context"
	"fmt"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/wire"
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
