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
	errs := make([]error, (n+size-1)/size)
	var next atomic.Int64
	work := func() {
		for b := int(next.Add(1) - 1); b < len(errs) && ctx.Err() == nil; b = int(next.Add(1) - 1) {
			errs[b] = f(b, b*size, min(n, (b+1)*size))
			e.Progress()
		}
	}
	if workers := min(e.Jobs, len(errs)); workers > 1 && e.session != nil {
		e.session.crew.run(workers, work)
	} else {
		work()
	}
	return cmp.Or(cmp.Or(errs...), ctx.Err())
}

// A Step writes θ and g at one step of the stream, for the agents from lo on.
type Step func(step, lo int, theta, g vec.Block, rng *vec.Stream) error

// Fill writes a learner's batch in blocks of the given number of agents, on up to Jobs cores.
// Each block takes its steps in order, and is handed Seed.Stream(step, block).
//
// Fill checks the numbers while they are in cache, which spares the host a pass over the batch.
// So the learner may not change them afterwards.
func (e Env) Fill(ctx context.Context, b Batch, size int, write Step) error {
	whole, finite := wire.NewExtent(b.Dim), true
	var mu sync.Mutex
	err := e.Blocks(ctx, b.Agents, size, func(block, lo, hi int) error {
		rng, part, sound := new(vec.Stream), wire.NewExtent(b.Dim), true
		rows := vec.BlockOf(b.Steps*2*b.Dim, b.Agents, b.Data).Slice(lo, hi)
		for k := range b.Steps {
			theta, g := rows.Rows(2*k*b.Dim, (2*k+1)*b.Dim), rows.Rows((2*k+1)*b.Dim, (2*k+2)*b.Dim)
			rng.Reset(e.Seed, b.Step+k, block)
			rng.Prefetch(rows.Rows((2*k+2)*b.Dim, rows.Dim))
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
	if e.session != nil && finite && err == nil {
		e.session.vouch(b, whole)
	}
	return err
}
