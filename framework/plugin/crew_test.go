package plugin

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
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

// A member falls asleep here just as its caller stops all threads, again and again. See awaitPipe.
// The hang is rare, so the short version of this test can miss it.
func TestACrewDoesNotHangTheGarbageCollector(t *testing.T) {
	shifts := 50_000
	if os.Getenv("QSIM_LONG_TESTS") != "" {
		shifts = 2_000_000
	}
	stopAllThreads := func() { runtime.ReadMemStats(new(runtime.MemStats)) } // as the garbage collector does
	var c crew
	for n := range shifts {
		began := time.Now()
		c.run(2, stopAllThreads)
		if silence := time.Since(began); silence > 30*time.Second {
			t.Fatalf("shift %d hung for %v", n, silence)
		}
	}
}

func TestAPanicDoesNotWaitForTheCrew(t *testing.T) {
	var c crew
	stuck := &member{shifts: make(chan shift, 1)} // no thread serves it, so its shift never ends
	c.idle = append(c.idle, stuck)
	defer func() {
		if cause := recover(); cause != "out of cheese" || len(stuck.shifts) != 1 {
			t.Errorf("recovered %v, with %d shifts dealt", cause, len(stuck.shifts))
		}
	}()
	c.run(2, func() { panic("out of cheese") })
}

func TestACrewWithoutPipesStillWorks(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	defer syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	var calls atomic.Int64
	if new(crew).run(3, func() { calls.Add(1) }); calls.Load() != 1 {
		t.Errorf("%d calls, want the caller's alone", calls.Load())
	}
}
