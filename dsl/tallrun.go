package dsl

import (
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/matrix"
)

// together is how many points go through the products at once.
const together = 16

// A tallRoom is the working memory of a tall sum.
type tallRoom struct {
	shared, inner          *machine
	terms, factors, passed matrix.Panel
	weights                []matrix.Weights // for each form: a row for each point
	forms, outputs         []matrix.Panel   // for each form or paired output: a row for each of some points
	products               []matrix.Products
	spare                  vec.Block // a row for each input and output of the inner tape
}

func (t *tall) newRoom() *tallRoom {
	r := &tallRoom{
		shared: t.shared.newMachine(), inner: t.inner.newMachine(), spare: vec.NewBlock(t.inner.inputs+t.inner.outputs, vec.Width),
		terms: matrix.NewPanel(t.terms), factors: matrix.NewPanel(t.factors), passed: matrix.NewPanel(t.passed),
	}
	for range t.forms {
		r.weights, r.forms = append(r.weights, matrix.NewWeights(vec.Width, t.terms)), append(r.forms, matrix.NewPanel(together))
	}
	for range t.paired {
		r.outputs, r.products = append(r.outputs, matrix.NewPanel(together)), append(r.products, matrix.NewProducts(vec.Width, t.factors))
	}
	return r
}

// run adds the sums to the machine's totals.
func (t *tall) run(m *machine, totals []int) {
	if m.rooms[t] == nil {
		m.rooms[t] = t.newRoom()
	}
	r, points := m.rooms[t], len(m.scratch)
	t.setWeights(m, r)
	for _, p := range r.products {
		p.Clear(points)
	}
	for lo := 0; lo < t.table.size(); lo += vec.Width {
		n := min(vec.Width, t.table.size()-lo)
		t.share(r, lo, n)
		for first := 0; first < points; first += together {
			count := min(together, points-first)
			for f, form := range r.forms {
				form.First(count).Multiply(r.weights[f], first, r.terms, n)
			}
			for j := range count {
				t.mix(m, r, first, j, n)
				for s, sum := range t.sums {
					if sum.factor < 0 {
						m.rows[totals[s]][first+j] += r.inner.rows[t.inner.inputs+sum.output].Sum()
					}
				}
			}
			for o, output := range r.outputs {
				r.products[o].Add(first, output.First(count), r.factors, n)
			}
		}
	}
	for s, sum := range t.sums {
		for j := 0; j < points && sum.factor >= 0; j++ {
			m.rows[totals[s]][j] = sum.k * r.products[sum.output].At(j, sum.factor)
		}
	}
}

func (t *tall) setWeights(m *machine, r *tallRoom) {
	weights := make([]float64, t.terms)
	for f, form := range t.forms {
		for j := range m.scratch {
			clear(weights)
			for _, c := range form {
				if c.outer < 0 {
					weights[c.term] += c.k
				} else {
					weights[c.term] += float64(c.k * m.rows[t.outer[c.outer]][j])
				}
			}
			for term, weight := range weights {
				r.weights[f].Set(j, term, weight)
			}
		}
	}
}

// share works out the shared nodes at n rows.
func (t *tall) share(r *tallRoom, lo, n int) {
	m, at := r.shared, t.shared.inputs
	m.resize(t.shared, n)
	for i, column := range t.columns[:t.shared.inputs] {
		m.rows[i] = t.table.columns[column][lo : lo+n]
	}
	for _, panel := range [...]matrix.Panel{r.terms, r.factors, r.passed} {
		for i := range panel.Rows {
			m.rows[at] = panel.Row(i)[:n]
			at++
		}
	}
	m.exec(t.shared.code)
	r.inner.resize(t.inner, n)
}

// mix runs the inner tape at n rows, for the j-th of the points from first on.
func (t *tall) mix(outer *machine, r *tallRoom, first, j, n int) {
	m := r.inner
	for i, from := range t.sources[:t.inner.inputs] {
		switch from.kind {
		case fromForm:
			m.rows[i] = r.forms[from.index].Row(j)[:n]
		case fromShared:
			m.rows[i] = r.passed.Row(from.index)[:n]
		case fromOuter:
			m.rows[i] = r.spare.Row(i)[:n]
			m.rows[i].Fill(outer.rows[t.outer[from.index]][first+j])
		}
	}
	for o := range t.inner.outputs {
		if at := t.inner.inputs + o; o < t.paired {
			m.rows[at] = r.outputs[o].Row(j)[:n]
		} else {
			m.rows[at] = r.spare.Row(at)[:n]
		}
	}
	m.exec(t.inner.code)
}
