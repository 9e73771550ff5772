package oracle

import (
	"sync"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// Centred estimates a formula f from a few rows, with a control variate:
//
//	f(x) ≈ f(centre) + f(x; rows) − f(centre; rows).
//
// That has no bias. Near the centre the rows' own noise cancels, however long the table is.
type Centred struct {
	f      *dsl.Func
	centre vec.Block // in every column
	exact  []float64
	spare  sync.Pool
}

// NewCentred reads the tables once.
func NewCentred(f *dsl.Func, centre []float64) *Centred {
	c := &Centred{f: f, centre: markov.Repeated(centre, vec.Width), exact: f.At(centre)}
	c.spare.New = func() any { return new(vec.NewBlock(f.Outputs(), vec.Width)) }
	return c
}

// Estimate writes an estimate for each of at most vec.Width points, which each draw their own rows.
func (c *Centred) Estimate(dst, x vec.Block, rows int, rng *vec.Stream) {
	spare := c.spare.Get().(*vec.Block)
	defer c.spare.Put(spare)
	same, there := *rng, spare.Slice(0, x.Len)
	c.f.Estimate(there, c.centre.Slice(0, x.Len), rows, &same)
	c.f.Estimate(dst, x, rows, rng)
	for i, exact := range c.exact {
		dst.Row(i).Sub(dst.Row(i), there.Row(i))
		dst.Row(i).Affine(1, dst.Row(i), exact)
	}
}
