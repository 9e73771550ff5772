package plugin

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/vec"
)

// Env is what the host hands to every plugin.
type Env struct {
	Seed   vec.Seed // this plugin's own; draw all randomness from it
	Jobs   int      // how many cores to use
	Agents int      // the stream's width

	session *session
}

// Progress tells the host that a long call is still at work. It is cheap enough to call often.
func (e Env) Progress() {
	if e.session != nil {
		e.session.progress()
	}
}

// Warn adds a warning to the report. Call it from the constructor.
func (e Env) Warn(code, format string, args ...any) {
	if e.session != nil {
		e.session.warnings = append(e.session.warnings, &wire.Warning{Code: code, Text: fmt.Sprintf(format, args...)})
	}
}

// Blocks cuts n items into blocks of the given size, and calls f for each on up to Jobs cores.
// It returns the error of the first block that failed, whatever the order in which they ran.
func (e Env) Blocks(ctx context.Context, n, size int, f func(block, lo, hi int) error) error {
	if size < 1 {
		return fmt.Errorf("a block's size must be at least 1, not %d", size)
	}
	errs := make([]error, (n+size-1)/size)
	var next atomic.Int64
	work := func() {
		for b := int(next.Add(1) - 1); b < len(errs) && ctx.Err() == nil; b = int(next.Add(1) - 1) {
			errs[b] = f(b, b*size, min(n, (b+1)*size))
			e.Progress()
		}
	}
	switch workers := min(e.Jobs, len(errs)); {
	case workers <= 1:
		work()
	case e.session != nil:
		e.session.crew.run(workers, work)
	default: // an Env that a test has made
		var all sync.WaitGroup
		for range workers {
			all.Go(work)
		}
		all.Wait()
	}
	return cmp.Or(cmp.Or(errs...), ctx.Err())
}

// Fill writes a learner's batch in blocks of size agents, usually [vec.Width]. For each block it calls
// write at each step in turn, with the rows of the agents from lo on, and with Seed.Stream(step, block).
// Blocks run at once on up to Jobs cores, so they may share no scratch space.
//
// Fill checks the numbers while they are in cache, and the host then takes them on trust.
// So the learner may not change them afterwards.
func (e Env) Fill(ctx context.Context, b Batch, size int, write func(step, lo int, theta, g vec.Block, rng *vec.Stream) error) error {
	whole, finite := wire.NewExtent(b.Dim), true
	var mu sync.Mutex
	err := e.Blocks(ctx, b.Agents, size, func(block, lo, hi int) error {
		rng, part, sound := new(vec.Stream), wire.NewExtent(b.Dim), true
		rows := vec.BlockOf(b.Steps*2*b.Dim, b.Agents, b.Data).Slice(lo, hi)
		for k := range b.Steps {
			theta, g := b.Theta(k).Slice(lo, hi), b.Grad(k).Slice(lo, hi)
			rng.Reset(e.Seed, b.Step+k, block)
			rng.Prefetch(rows.Rows((2*k+2)*b.Dim, rows.Dim)) // those of the later steps
			if err := write(b.Step+k, lo, theta, g, rng); err != nil {
				return err
			}
			sound = sound && part.Cover(theta, g) < 0
		}
		mu.Lock()
		defer mu.Unlock()
		whole.Join(part)
		finite = finite && sound
		return nil
	})
	if !finite || err != nil {
		whole = nil
	}
	if e.session != nil {
		e.session.vouch(b, whole)
	}
	return err
}
