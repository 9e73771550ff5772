package analysis

import "sync"

// cores holds a token for each core that is in use. A goroutine holds one while it computes, and gives
// it up while it waits. So work may be split at any depth, and no core idles while any work is ready.
type cores chan struct{}

// newCores returns n cores, of which the caller holds one.
func newCores(n int) cores {
	c := make(cores, n)
	c.take()
	return c
}

func (c cores) take() { c <- struct{}{} }
func (c cores) give() { <-c }

// each calls f(0), …, f(n−1) as cores come free, and waits for them. Its caller must hold a core.
func (c cores) each(n int, f func(k int)) {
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

// together is each for tasks that differ.
func (c cores) together(tasks ...func()) { c.each(len(tasks), func(k int) { tasks[k]() }) }

// once is [sync.OnceValues] for callers that hold a core. They wait without it, since compute may need it.
func once[T any](c cores, compute func() (T, error)) func() (T, error) {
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
