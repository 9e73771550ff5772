package infer

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/linalg"
)

// between returns the rows of the steps from, …, to−1.
func (d Data) between(from, to int) Data {
	return d.Pick(Where(d.Len(), func(j int) bool { return from <= d.Step[j] && d.Step[j] < to }))
}

// split adds the changes on either side of one. It then places each again, from its own two stretches alone.
func (e *estimation) split(d Data, first result.Change) []result.Change {
	const mostChanges = 8
	start, end := result.Change{Step: math.MinInt, High: math.MinInt}, result.Change{Step: math.MaxInt, Low: math.MaxInt}
	edges := []result.Change{start, first, end}
	within := func(from, to int) (found result.Change, ok bool) {
		if rows := d.between(from, to); rows.Len() >= 2*fewestSince {
			if m, _, err := e.fit(rows); err == nil {
				found, _, ok = m.findChange()
			}
		}
		return found, ok
	}
	for k := 1; k < len(edges) && len(edges)-2 < mostChanges; {
		// The rows within a change's interval may belong to either side, so they are left out.
		if found, ok := within(edges[k-1].High, edges[k].Low); ok {
			edges = slices.Insert(edges, k, found)
		} else {
			k++
		}
	}
	for k := 1; k < len(edges)-1 && len(edges) > 3; {
		if found, ok := within(edges[k-1].Step, edges[k+1].Step); ok {
			edges[k] = found
			k++
		} else {
			edges = slices.Delete(edges, k, k+1)
		}
	}
	return edges[1 : len(edges)-1]
}

// history fits each stretch but the last, and returns the step at which that begins.
func (e *estimation) history(d Data, m *Model, first result.Change, rough bool, report *Report) (h *plugin.History, since int) {
	since = slices.Min(d.Step)
	h = &plugin.History{Changes: e.split(d, first), Until: slices.Max(d.Step)}
	if last := h.Changes[len(h.Changes)-1]; !rough && m.gradual(h.Changes) {
		h.Changes = []result.Change{{Step: last.Step, Low: since, High: h.Until, Gradual: true}}
	}
	h.Curves = m.curves(h.Changes)
	for _, c := range h.Changes {
		segment := plugin.Segment{From: since, To: c.Step - 1}
		if fit, err := e.answer(d.between(since, c.Step), report.apart()); err == nil {
			segment.Cost = fit.Cost
		}
		h.Earlier, since = append(h.Earlier, segment), c.Step
	}
	return h, since
}

// curves returns how the two numbers that vary most went over time, in up to 16 stretches.
// Those of tied terms are their weights. Those of untied ones are the mean residuals, which the constant term would take.
func (m *Model) curves(changes []result.Change) []plugin.Curve {
	const windows = 16
	t := m.timeline()
	n := len(t.steps)
	edges := []int{n}
	for k := range windows {
		edges = append(edges, t.rowAt(t.steps[k*n/windows]))
	}
	for _, c := range changes {
		edges = append(edges, t.rowAt(c.Step))
	}
	edges = slices.Compact(slices.Sorted(slices.Values(edges)))
	all, swings := make([]plugin.Curve, len(m.Names)), map[string]float64{}
	for k, hi := range edges[1:] {
		lo := edges[k]
		if hi-lo < fewestSince/2 {
			continue
		}
		shifts, covariance := m.within(t, lo, hi)
		for f, name := range m.Names {
			c, value := &all[f], shifts[f]
			if m.Values != nil {
				value += m.Values[f]
			}
			c.Name, c.Steps = name, append(c.Steps, float64(t.steps[(lo+hi)/2]))
			c.Values, c.Errors = append(c.Values, result.Number(value)), append(c.Errors, result.Number(math.Sqrt(covariance.At(f, f))))
			swings[name] += shifts[f] * shifts[f] / covariance.At(f, f)
		}
	}
	all = slices.DeleteFunc(all, func(c plugin.Curve) bool { return len(c.Steps) < 2 })
	slices.SortStableFunc(all, func(a, b plugin.Curve) int { return cmp.Compare(swings[b.Name], swings[a.Name]) })
	return all[:min(2, len(all))]
}

// within returns how far the named numbers would move if they were fitted to some rows alone, with their covariance.
func (m *Model) within(t timeline, lo, hi int) (shifts []float64, covariance *mat.Dense) {
	products, scores := t.sums(lo, hi)
	if m.untied.Dim > 0 {
		covariance = Product(m.Noise.Colour, m.Noise.Colour.T())
		covariance.Scale(1/products.At(0, 0), covariance)
		mean := Product(m.Noise.Colour, scores.RowView(0))
		mean.Scale(1/products.At(0, 0), mean)
		return mean.RawMatrix().Data, covariance
	}
	own := factorise(mat.NewSymDense(t.moving, mat.DenseCopyOf(products.Slice(0, t.moving, 0, t.moving)).RawMatrix().Data))
	identity := mat.NewDiagDense(t.moving, Ones(t.moving).Row(0))
	return linalg.RowsOf(own.divideEach(scores).T())[0], own.divideEach(identity)
}
