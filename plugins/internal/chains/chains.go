// Package chains runs independent Langevin chains in blocks, and chooses their step size.
package chains

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

// Chains is for embedding in a sampler.
type Chains struct {
	saved.Parts
	X    vec.Block
	Step int64 // how many steps have been taken

	env  plugin.Env
	plan *plugin.Plan
	pool sync.Pool // of *vec.Block; a batch is too short to repay fresh memory
}

// New puts the chains at the plan's start.
func New(env plugin.Env, plan *plugin.Plan) *Chains {
	c := &Chains{X: plan.Start, env: env, plan: plan}
	c.Keep(c.X, &c.Step)
	return c
}

// A Mover moves one block of chains by the k-th step of a call to Run.
// A chain that is not finite must stay so: Run looks only at the end, and then takes the steps again to find the one at fault.
type Mover func(k int, x vec.Block, rng *vec.Stream)

// Run takes steps. For each turn of a block of chains, from lo on, it asks for a Mover and lends it
// scratch: spare rows as long as the block, with any contents. Every call must ask for as many.
func (c *Chains) Run(ctx context.Context, steps, spare int, mover func(lo int, scratch vec.Block) Mover) error {
	first, dim := int(c.Step), c.X.Dim
	c.Step += int64(steps)
	return c.env.Steps(ctx, c.X.Len, vec.Width, steps, func(block, lo, hi, from, to int) error {
		memory, ok := c.pool.Get().(*vec.Block)
		if !ok {
			memory = new(vec.NewBlock(dim+spare, min(vec.Width, c.X.Len)))
		}
		defer c.pool.Put(memory)
		rows := memory.Slice(0, hi-lo)
		move, rng := mover(lo, rows.Rows(dim, dim+spare)), new(vec.Stream)
		x := rows.Rows(0, dim) // a compact copy stays in cache
		// take goes from where the block was until stop says so, and returns the step that it reached.
		take := func(stop func() bool) (k int) {
			x.Copy(c.X.Slice(lo, hi))
			for k = from; k < to && !stop(); k++ {
				rng.Reset(c.env.Seed, first+k, block)
				move(k, x, rng)
			}
			return k
		}
		take(func() bool { return false })
		if x.NonFinite() >= 0 {
			k := take(func() bool { return x.NonFinite() >= 0 })
			return fmt.Errorf(
				"chain %d stopped being finite at step %d; lower step_size (now %.3g), or start where J is defined",
				lo+x.NonFinite(),
				first+k,
				c.plan.StepSize[0],
			)
		}
		c.X.Slice(lo, hi).Copy(x)
		return nil
	})
}

// Langevin takes the step α ← α − ε(β/2) g + √ε w.
func Langevin(x, g vec.Block, beta float64, eps []float64, rng *vec.Stream) {
	for i := range x.Dim {
		alpha := x.Row(i)
		alpha.AddScaled(alpha, -eps[i]*beta/2, g.Row(i))
		rng.AddNormal(alpha, math.Sqrt(eps[i]))
	}
}

// Reach returns the squared distance, in bandwidths, beyond which an observation counts as out of
// a chain's reach: 3² in one dimension.
func Reach(dim int) float64 {
	r := math.Sqrt(float64(dim)) + 2
	return r * r
}
