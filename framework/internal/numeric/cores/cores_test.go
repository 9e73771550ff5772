package cores

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is simulated. Twelve seconds of work take 12/n on n cores, unless a core idles or one too many works.
func TestCoresAreAllUsedAndNeverExceeded(t *testing.T) {
	for _, n := range []int{1, 2, 3, 6} {
		synctest.Test(t, func(t *testing.T) {
			c, began := New(n), time.Now()
			c.Each(3, func(int) { c.Each(4, func(int) { time.Sleep(time.Second) }) })
			if took, want := time.Since(began), 12*time.Second/time.Duration(n); took != want || len(c) != 1 {
				t.Errorf("%d cores took %v, want %v, and %d are held", n, took, want, len(c))
			}
		})
	}
}

func TestWaitingForASharedValueFreesTheCore(t *testing.T) {
	c, other := New(2), make(chan struct{})
	var calls atomic.Int64
	value := Once(c, func() (int64, error) {
		select {
		case <-other:
		case <-time.After(time.Minute):
			t.Error("the last task got no core")
		}
		return calls.Add(1), nil
	})
	ask := func() {
		if got, _ := value(); got != 1 {
			t.Errorf("it was computed %d times", got)
		}
	}
	c.Together(ask, ask, ask, func() { close(other) })
}
