package plugin

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestACrewWorksAtOnceAndIsReused(t *testing.T) {
	var c crew
	var calls atomic.Int64
	for range 100 {
		var met sync.WaitGroup
		met.Add(3)
		c.run(3, func() {
			met.Done()
			met.Wait()
			c.run(2, func() { calls.Add(1) }) // a block may call Blocks itself
		})
	}
	if calls.Load() != 600 || len(c.idle) > 5 {
		t.Errorf("%d calls by %d members, want 600 by at most 5", calls.Load(), len(c.idle))
	}
}
