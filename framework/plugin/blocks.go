package plugin

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/vec"
)

// Blocks cuts n items into blocks of the given size, and calls f for each on up to Jobs cores.
// It returns the error of the first block that failed, whatever the order in which they ran.
func (e Env) Blocks(ctx context.Context, n, size int, f func(block, lo, hi int) error) error {
	return e.Steps(ctx, n, size, 1, func(block, lo, hi, _, _ int) error { return f(block, lo, hi) })
}

// Steps is Blocks for work that goes step by step. A call to f takes one block through the steps
// from, …, to−1, and the block's next call goes on from there. The last blocks take turns on the
// cores in that way, so that all cores finish together.
//
// The cuts depend on Jobs and on timing, so f must seed its draws at each step, and not at each call.
// A block's next call may run on another thread. With no steps, f is still called once for each block.
func (e Env) Steps(ctx context.Context, n, size, steps int, f func(block, lo, hi, from, to int) error) error {
	if size < 1 {
		return fmt.Errorf("a block's size must be at least 1, not %d", size)
	}
	blocks := (n + size - 1) / size
	errs, workers := make([]error, blocks), min(e.Jobs, blocks)
	r := &turnQueue{workers: workers, steps: steps}
	for b := range blocks {
		r.waiting = append(r.waiting, turn{block: b})
	}
	e.together(workers, func() {
		for mine := r.take(); len(mine) > 0; mine = r.take() {
			for _, t := range mine {
				if ctx.Err() != nil {
					return
				}
				if errs[t.block] = f(t.block, t.block*size, min(n, (t.block+1)*size), t.from, t.to); errs[t.block] == nil {
					r.finish(t)
				}
				e.Progress()
			}
		}
	})
	return cmp.Or(cmp.Or(errs...), ctx.Err())
}

// together has some workers call work at once, and waits for them.
func (e Env) together(workers int, work func()) {
	switch {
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
	err := e.Steps(ctx, b.Agents, size, b.Steps, func(block, lo, hi, from, to int) error {
		rng, part, sound := new(vec.Stream), wire.NewExtent(b.Dim), true
		rows := vec.BlockOf(b.Steps*2*b.Dim, b.Agents, b.Data).Slice(lo, hi)
		for k := from; k < to; k++ {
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
