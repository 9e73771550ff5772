package plugin

import (
	"runtime"
	"sync"
)

// A crew is the threads that do a plugin's arithmetic and nothing else. They end with the process.
// The operating system sees that they are busy, and gives each a core. Threads that Go shares with
// other work look lightly used, and are often woken on a core that is taken.
type crew struct {
	mu   sync.Mutex
	idle []chan shift
}

type shift struct {
	work func()
	done *sync.WaitGroup
}

// run has n members call work at once, and waits for them.
func (c *crew) run(n int, work func()) {
	var done sync.WaitGroup
	done.Add(n)
	c.mu.Lock()
	for len(c.idle) < n {
		c.idle = append(c.idle, c.hire())
	}
	for _, member := range c.idle[len(c.idle)-n:] {
		member <- shift{work, &done}
	}
	c.idle = c.idle[:len(c.idle)-n]
	c.mu.Unlock()
	done.Wait()
}

func (c *crew) hire() chan shift {
	member := make(chan shift, 1)
	go func() {
		runtime.LockOSThread()
		for s := range member {
			s.work()
			c.mu.Lock()
			c.idle = append(c.idle, member)
			c.mu.Unlock()
			s.done.Done()
		}
	}()
	return member
}
