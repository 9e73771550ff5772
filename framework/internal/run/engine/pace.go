package engine

import (
	"sync/atomic"
	"time"
)

// A pace sizes calls to take about a quarter of a second: long enough to repay a round trip, and
// short enough to stop soon and to tell a slow plugin from a hung one. It starts at one step.
type pace struct {
	fixed int
	more  atomic.Int64 // steps beyond the first
}

func (p *pace) steps() int {
	if p.fixed > 0 {
		return p.fixed
	}
	return 1 + int(p.more.Load())
}

// onCore does some work on one of the run's cores.
func (e *Engine) onCore(work func()) {
	e.cores <- struct{}{}
	defer func() { <-e.cores }()
	work()
}

// timed does some steps' work on one of the run's cores, and adjusts the pace.
func (e *Engine) timed(p *pace, steps int, work func()) {
	e.onCore(func() {
		began := time.Now()
		work()
		fit := float64(steps) * 0.25 / time.Since(began).Seconds()
		p.more.Store(int64(max(1, min(fit, 8*float64(p.steps()), 1e9))) - 1)
	})
}
