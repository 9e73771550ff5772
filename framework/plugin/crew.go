package plugin

import (
	"os"
	"runtime"
	"sync"
	"syscall"
)

// A crew is the threads that help a session with its arithmetic, and do nothing else. They end with
// the process. The operating system sees that they are busy, and gives each a core. Threads that Go
// shares with other work look lightly used, and are often woken on a core that is taken.
type crew struct {
	mu   sync.Mutex
	idle []*member
}

// A member sleeps on a pipe, which wakes it at once. Go's scheduler would first wake another thread.
// It does not spin between shifts, since that trebles the time of two runs that share their cores.
type member struct {
	wake   *os.File
	shifts chan shift
}

type shift struct {
	work func()
	done *sync.WaitGroup
}

// run has n threads call work at once, the caller among them, and waits for them.
// If the system has no more pipes to give, fewer do.
func (c *crew) run(n int, work func()) {
	var done sync.WaitGroup
	for range n - 1 {
		m, err := c.take()
		if err != nil {
			break
		}
		done.Add(1)
		m.shifts <- shift{work, &done}
		m.wake.Write([]byte{0}) // it cannot fail: the pipe is open and empty
	}
	work()
	done.Wait() // not deferred, since a member may wait for a lock that a panic has left held
}

// take returns an idle member, or a new one.
func (c *crew) take() (m *member, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; last >= 0 {
		m, c.idle = c.idle[last], c.idle[:last]
		return m, nil
	}
	var ends [2]int
	if err := syscall.Pipe(ends[:]); err != nil { // os.Pipe would wait in Go's scheduler
		return nil, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	m = &member{os.NewFile(uintptr(ends[1]), "wake"), make(chan shift, 1)}
	go c.serve(m, ends[0])
	return m, nil
}

func (c *crew) serve(m *member, wake int) {
	runtime.LockOSThread()
	for {
		awaitPipe(wake)
		s := <-m.shifts
		s.work()
		c.mu.Lock()
		c.idle = append(c.idle, m)
		c.mu.Unlock()
		s.done.Done()
	}
}
