// Package cores shares a fixed number of cores among tasks that may start tasks of their own.
package cores

import "sync"

// A Pool holds a token for each core that is in use. A goroutine holds one while it computes, and gives
// it up while it waits. So work may be split at any depth, and no core idles while any work is ready.
type Pool chan struct{}

// New returns n cores, of which the caller holds one.
func New(n int) Pool {
	c := make(Pool, n)
	c.take()
	return c
}

func (c Pool) take() { c <- struct{}{} }
func (c Pool) give() { <-c }

// Each calls f(0), …, f(n−1) as cores come free, and waits for them. Its caller must hold a core.
func (c Pool) Each(n int, f func(k int)) {
	c.give()
	defer c.take()
	var all sync.WaitGroup
	for k := range n {
		c.take()
		all.Go(func() {
			defer c.give()
			f(k)
		})
	}
	all.Wait()
}

// Together is Each for tasks that differ.
func (c Pool) Together(tasks ...func()) { c.Each(len(tasks), func(k int) { tasks[k]() }) }

// Once is [sync.OnceValues] for callers that hold a core. They wait without it, since compute may need it.
func Once[T any](c Pool, compute func() (T, error)) func() (T, error) {
	value := sync.OnceValues(func() (T, error) {
		c.take()
		defer c.give()
		return compute()
	})
	return func() (T, error) {
		c.give()
		defer c.take()
		return value()
	}
}
