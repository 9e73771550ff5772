package reference

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/mixing"
	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/vec"
)

// Up to this dimension, chains adapt to correlations as well as to scales.
const fullCovariance = 64

// chains are Metropolis-adjusted Langevin chains. With L a root of the target's covariance and
// u = βLᵀ∇J, each proposes x′ = x + L(−h u/2 + √h z), and accepts it with probability
//
//	min(1, exp(βJ − βJ′ + (|z|² − |z − √h (u + u′)/2|²)/2)).
type chains struct {
	Target
	root *mat.TriDense // nil for a diagonal
	sds  []float64
	h    float64
	at   position
}

type position struct {
	x, u  vec.Block
	value vec.Row
}

// metropolis starts chains in the wells, adapts for the first half of the run, and keeps 64 draws
// of each from the second.
func (t Target) metropolis(wells []search.Minimum) *Law {
	dim := len(t.Centre)
	steps := 128 * max(4, min(32, 1<<17/max(t.Work, 32*dim)))
	c, x := &chains{Target: t, h: 1 / math.Cbrt(float64(dim))}, vec.NewBlock(dim, max(32, min(vec.Width, 1<<16/dim)))
	for len(wells) > 1 && t.Beta*(wells[len(wells)-1].Value-wells[0].Value) > 8+float64(min(dim, fullCovariance)) {
		wells = wells[:len(wells)-1]
	}
	for j := range x.Len {
		x.SetPoint(j, wells[j%len(wells)].X)
	}
	for i := range dim {
		c.sds = append(c.sds, t.width(wells[0], unit(dim, i)))
	}
	shapes := t.shapes(wells)
	if len(shapes) > 1 || len(shapes) == 1 && shapes[0].stretched(c.sds) {
		c.root = shapes[0].root
	}
	c.at = c.locate(x)
	var draws []vec.Block
	for k := range steps {
		t.Progress(k, steps)
		accepted := c.step(vec.Seed(0).For("reference").Stream(k, 0))
		if len(shapes) > 1 && k%8 == 0 {
			c.hop(shapes, vec.Seed(0).For("hop").Rand(k, 0))
		}
		switch {
		case k < steps/2:
			c.h *= math.Exp(accepted - 0.57)
			if k%32 == 31 && k < steps*3/8 && len(shapes) < 2 {
				c.adapt()
			}
		case k%(steps/128) == 0:
			draws = append(draws, vec.BlockOf(dim, x.Len, c.at.x.Flat()))
		}
	}
	all := vec.NewBlock(dim, len(draws)*x.Len)
	for d, draw := range draws {
		all.Slice(d*x.Len, (d+1)*x.Len).Copy(draw)
	}
	law := FromDraws(all, fmt.Sprintf("%d Metropolis-adjusted chains of %d steps", x.Len, steps))
	judged := max(8, min(x.Len, 4096/dim)) // in many dimensions, some of the chains stand for all
	for d := range draws {
		draws[d] = draws[d].Slice(0, judged)
	}
	law.RHat, law.ESS = mixing.Worst(draws)
	law.ESS *= float64(x.Len) / float64(judged)
	return law
}

// times returns L v, or Lᵀ v.
func (c *chains) times(v vec.Block, transposed bool) vec.Block {
	out := vec.NewBlock(v.Dim, v.Len)
	for i := range v.Dim {
		if c.root == nil {
			out.Row(i).Affine(c.sds[i], v.Row(i), 0)
			continue
		}
		for k := range i + 1 {
			if transposed {
				out.Row(k).AddScaled(out.Row(k), c.root.At(i, k), v.Row(i))
			} else {
				out.Row(i).AddScaled(out.Row(i), c.root.At(i, k), v.Row(k))
			}
		}
	}
	return out
}

func (c *chains) locate(x vec.Block) position {
	p := position{x: x, u: vec.NewBlock(x.Dim, x.Len), value: make(vec.Row, x.Len)}
	c.Cost.Value(p.value, x)
	c.Cost.Gradient(p.u, x)
	p.u = c.times(p.u, true)
	for i := range x.Dim {
		p.u.Row(i).Affine(c.Beta, p.u.Row(i), 0)
	}
	return p
}

// step returns the share of chains that moved.
func (c *chains) step(rng *vec.Stream) (accepted float64) {
	at, root := c.at, math.Sqrt(c.h)
	z, move := vec.NewBlock(at.x.Dim, at.x.Len), vec.NewBlock(at.x.Dim, at.x.Len)
	for i := range z.Dim {
		rng.Normal(z.Row(i))
		move.Row(i).Affine(root, z.Row(i), 0)
		move.Row(i).AddScaled(move.Row(i), -c.h/2, at.u.Row(i))
	}
	move = c.times(move, false)
	for i := range z.Dim {
		move.Row(i).Add(move.Row(i), at.x.Row(i))
	}
	next := c.locate(move)
	against, back := make(vec.Row, z.Len), make(vec.Row, z.Len) // twice the logarithm of 1/probability
	against.Sub(next.value, at.value)
	against.Affine(2*c.Beta, against, 0)
	for i := range z.Dim {
		back.Add(at.u.Row(i), next.u.Row(i))
		back.AddScaled(z.Row(i), -root/2, back)
		against.MulAdd(back, back, against)
		back.Mul(z.Row(i), z.Row(i))
		against.Sub(against, back)
	}
	rng.Uniform(back)
	for j, luck := range back {
		if against[j] < -2*math.Log(luck) {
			at.x.SetPoint(j, next.x.Point(j))
			at.u.SetPoint(j, next.u.Point(j))
			at.value[j], accepted = next.value[j], accepted+1/float64(z.Len)
		}
	}
	return accepted
}

// adapt takes L from the chains' present spread.
func (c *chains) adapt() {
	x := c.at.x
	for i := range x.Dim {
		if sd := stat.StdDev(x.Row(i), nil); sd > 0 {
			c.sds[i] = sd
		}
	}
	if x.Dim <= fullCovariance {
		var covariance mat.SymDense
		var factor mat.Cholesky
		stat.CovarianceMatrix(&covariance, mat.NewDense(x.Dim, x.Len, x.Flat()).T(), nil)
		if factor.Factorize(&covariance) {
			c.root = &mat.TriDense{}
			factor.LTo(c.root)
		}
	}
	c.at = c.locate(x)
}
