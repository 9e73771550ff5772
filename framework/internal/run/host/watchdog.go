package host

import (
	"context"
	"fmt"
	"time"
)

// watched starts the watchdog with the process.
type watched struct {
	*child
	process *Process
}

func (w watched) Start(ctx context.Context) error {
	err := w.child.Start(ctx)
	if err == nil {
		go w.process.watch()
	}
	return err
}

const tick = 100 * time.Millisecond

// await allows the plugin a spell of silence, or any if it is 0.
func (p *Process) await(limit time.Duration) { p.patience.Store(int64((limit + tick - 1) / tick)) }

// watch kills a plugin that keeps the host waiting. It counts ticks and not time, so that a spell
// in which the host itself was suspended does not count.
func (p *Process) watch() {
	const stoppedLimit = 5 * time.Second
	ticker, stopped := time.NewTicker(tick), time.Duration(0)
	defer ticker.Stop()
	for verdict := ""; ; {
		select {
		case <-p.child.exited:
			return
		case <-p.ctx.Done():
			p.child.Kill(p.ctx)
			return
		case <-ticker.C:
		}
		stopped += tick
		if !p.child.stopped.Load() {
			stopped = 0
		}
		left := p.patience.Load()
		switch expired := left > 0 && p.patience.CompareAndSwap(left, left-1) && left == 1; {
		case stopped > stoppedLimit || expired && stopped > 0:
			verdict = "was stopped by a signal, and was not continued"
		case expired:
			verdict = fmt.Sprintf(
				"hangs: it gave no sign of progress for %v; if it is just slow, have it report progress, or raise --plugin-timeout",
				p.timeout,
			)
		default:
			continue
		}
		p.verdict.CompareAndSwap(nil, &verdict)
		p.child.Kill(p.ctx)
	}
}
