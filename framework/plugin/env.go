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

// Fill is Blocks over the agents of a learner's batch, where f writes every step of its agents.
// It checks each block's numbers while they are in cache, which spares the host a pass over the
// batch. So the learner may not change them afterwards.
func (e Env) Fill(ctx context.Context, b Batch, size int, f func(block, lo, hi int) error) error {
	whole, finite := wire.NewExtent(b.Dim), true
	var mu sync.Mutex
	err := e.Blocks(ctx, b.Agents, size, func(block, lo, hi int) error {
		err, part, bad := f(block, lo, hi), wire.NewExtent(b.Dim), -1
		for k := b.Steps - 1; k >= 0 && bad < 0; k-- { // the latest is the likeliest to be in cache
			bad = part.Cover(b.Theta(k).Slice(lo, hi), b.Grad(k).Slice(lo, hi))
		}
		mu.Lock()
		defer mu.Unlock()
		whole.Join(part)
		finite = finite && bad < 0
		return err
	})
	if e.session != nil && finite && err == nil {
		e.session.vouch(b, whole)
	}
	return err
}
