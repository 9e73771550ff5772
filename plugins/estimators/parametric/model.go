package parametric

import (
	"context"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// A model says what g a row should have, for some values of the unknowns. That is ∇J at its θ, unless
// the learner's reading says that g is clipped, or is a mean over several updates. Those are simulated.
type model struct {
	*form
	plugin.Reading
	simulating bool
}

// clips reports whether clipped minibatch gradients are to be simulated.
func (m *model) clips() bool { return m.ClipNorm > 0 && m.Minibatch > 0 && m.linear }

// clipDraws is how many minibatches are averaged. Their noise adds about 1/clipDraws to the learner's own.
const clipDraws = 32

// predict returns the g of each row.
func (m *model) predict(d infer.Data, values vec.Row) vec.Block {
	g := vec.NewBlock(d.Theta.Dim, d.Len())
	m.env.Blocks(context.Background(), d.Len(), vec.Width/2, func(_, lo, hi int) error {
		m.descend(g.Slice(lo, hi), d.Slice(lo, hi), values)
		return nil
	})
	return g
}

// descend writes the mean gradient over each row's updates, which it takes by plain descent from its θ.
func (m *model) descend(mean vec.Block, d infer.Data, values vec.Row) {
	dim, updates := d.Theta.Dim, m.updates(d)
	in, g, weights := inputs(d.Theta, values), vec.NewBlock(dim, d.Len()), make(vec.Row, d.Len())
	for step := range int(updates.Max()) {
		m.expect(g, in, int(updates.Max()), d.Step[0]+step)
		for j, n := range updates {
			if weights[j] = 0; float64(step) < n {
				weights[j] = 1 / n
			}
		}
		for i := range dim {
			g.Row(i).AddScaled(g.Row(i), m.Decay, in.Row(i))
			mean.Row(i).MulAdd(weights, g.Row(i), mean.Row(i))
			if updates.Max() > 1 {
				in.Row(i).AddProduct(in.Row(i), -1, d.Rate, g.Row(i))
			}
		}
	}
	for i := 0; i < dim && !m.ScaleUnknown; i++ {
		mean.Row(i).AddScaled(mean.Row(i), -m.Decay, d.Theta.Row(i))
	}
}

// updates returns how many updates each row's g is a mean of.
func (m *model) updates(d infer.Data) vec.Row {
	updates := slices.Repeat(vec.Row{1}, d.Len())
	for j := 0; j < d.Len() && m.Averaged; j++ {
		if d.Updates[j] > 1 {
			updates[j] = math.Round(d.Updates[j])
		}
	}
	return updates
}

// expect writes the gradient that the learner takes at each point, on average. The same step always draws the same minibatches.
func (m *model) expect(g, in vec.Block, updates, step int) {
	if !m.clips() {
		m.gradient.Eval(g, in)
		return
	}
	draws := max(2, clipDraws/updates)
	one, rng := vec.NewBlock(g.Dim, g.Len), m.env.Seed.Stream(step, 0)
	for draw := range draws {
		m.gradient.Estimate(one, in, m.Minibatch, rng)
		shares := infer.Squares(one)
		for j, square := range shares {
			shares[j] = min(1, m.ClipNorm/math.Sqrt(square)) / float64(draws)
		}
		for i := range g.Dim {
			if draw == 0 {
				g.Row(i).Fill(0)
			}
			g.Row(i).MulAdd(shares, one.Row(i), g.Row(i))
		}
	}
}

// slopes returns the derivative of each row's g by each number, as (number, coordinate).
// That of a simulation is a difference over the given widths, which also smooths over the corners of J.
func (m *model) slopes(d infer.Data, values, widths vec.Row) vec.Block {
	dim := d.Theta.Dim
	all := vec.NewBlock(len(values)*dim, d.Len())
	if widths == nil {
		m.jacobian.Eval(all, inputs(d.Theta, values))
		return all
	}
	for k, width := range widths {
		up, down := slices.Clone(values), slices.Clone(values)
		up[k], down[k] = up[k]+width, down[k]-width
		change := linalg.Difference(m.predict(d, up), m.predict(d, down))
		for i := range dim {
			all.Row(k*dim+i).Affine(1/(2*width), change.Row(i), 0)
		}
	}
	return all
}

// widths returns, for each number, a change that moves the gradients by a fiftieth of their size. It is nil if nothing is simulated.
func (m *model) widths(d infer.Data, values vec.Row) (widths vec.Row) {
	if !m.simulating {
		return nil
	}
	some := d.Pick(infer.Thin(d.Len(), vec.Width))
	exact, size := m.slopes(some, values, nil), infer.Squares(some.Grad).Sum()
	for k, v := range values {
		width := math.Sqrt(size/infer.Squares(exact.Rows(k*d.Theta.Dim, (k+1)*d.Theta.Dim)).Sum()) / 50
		if v != 0 { // so that a number which must be positive stays so
			width = min(width, math.Abs(v)/2)
		}
		if !(width > 0) || math.IsInf(width, 0) {
			width = 1e-3
		}
		widths = append(widths, width)
	}
	return widths
}

// A tangent is the model made linear around some values. As a basis, it has a function for each number.
type tangent struct {
	*model
	values, widths vec.Row
	scales         scales // nil unless the scale is unknown
}

func (t tangent) Size() int { return len(t.values) }

func (t tangent) Slopes(d infer.Data, visit func(int, []int, vec.Block)) {
	dim := d.Theta.Dim
	all, slopes := t.slopes(d, t.values, t.widths), vec.NewBlock(t.Size(), d.Len())
	if t.scales != nil {
		t.scales.project(all, t.predict(d, t.values), d.Run)
	}
	every := infer.Where(t.Size(), func(int) bool { return true })
	for i := range dim {
		for k := range t.values {
			copy(slopes.Row(k), all.Row(k*dim+i))
		}
		visit(i, every, slopes)
	}
}
