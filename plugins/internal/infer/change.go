package infer

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A change of cost is a suspect too: some of the model's weights take other values from a step on.
// All its other weights may make room for that, so a learner that only moves into new ground raises no alarm.

// fewestSince is the least number of rows on either side of a change.
const fewestSince = 30

// suddenProfile returns, for each row, whether a change at some step has happened.
func (d Data) suddenProfile(step int) vec.Row {
	return rowOf(d.Len(), func(j int) float64 { return float64(max(0, cmp.Compare(d.Step[j], step-1))) }).Row(0)
}

// slowProfiles returns the Chebyshev polynomials of each row's step, up to some degree.
func (d Data) slowProfiles(degree int) (all []vec.Row) {
	first, last := slices.Min(d.Step), slices.Max(d.Step)
	for k := 1.0; k <= float64(degree); k++ {
		all = append(all, rowOf(d.Len(), func(j int) float64 {
			return math.Cos(k * math.Acos(1-2*float64(d.Step[j]-first)/float64(max(1, last-first))))
		}).Row(0))
	}
	return all
}

// letMove lets the moving weights follow each of some profiles.
func (m *Model) letMove(profiles ...vec.Row) Trial {
	var all []vec.Block
	for _, profile := range profiles {
		x := m.terms()
		all = append(all, linalg.Scaled(x.Rows(0, m.moving), slices.Repeat(profile, x.Len/m.Len())))
	}
	if m.untied.Dim > 0 {
		return m.letIn(Stack(all...), vec.Block{})
	}
	return m.letIn(vec.Block{}, Stack(all...))
}

// terms returns the model's own, whichever kind they are.
func (m *Model) terms() vec.Block {
	if m.untied.Dim > 0 {
		return m.untied
	}
	return m.tied
}

// A timeline is a model's terms x and residuals y, in the order of their steps.
// Untied terms have a column for each row, and tied ones for each of its coordinates.
type timeline struct {
	x, y   vec.Block
	steps  []int // of each row
	width  int   // columns to a row
	moving int
}

func (m *Model) timeline() timeline {
	order := upTo(m.Len())
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(m.Step[a], m.Step[b]) })
	x, y := m.terms(), m.residuals
	t := timeline{steps: pick(m.Step, order), width: x.Len / m.Len(), moving: m.moving}
	if m.tied.Dim > 0 {
		y = vec.BlockOf(1, x.Len, y.Flat())
	}
	columns := make([]int, 0, x.Len)
	for _, j := range order {
		for i := range t.width {
			columns = append(columns, i*m.Len()+j)
		}
	}
	t.x, t.y = x.Pick(columns), y.Pick(columns)
	return t
}

// rowAt returns the first row of a step, or of the next one that has any.
func (t timeline) rowAt(step int) int { return sort.SearchInts(t.steps, step) }

// sums returns the products of the moving terms with all terms, and with the residuals, over the rows lo, …, hi−1.
func (t timeline) sums(lo, hi int) (products, scores *mat.Dense) {
	x := t.x.Slice(lo*t.width, hi*t.width)
	return linalg.Products(x.Rows(0, t.moving), x), linalg.Products(x.Rows(0, t.moving), t.y.Slice(lo*t.width, hi*t.width))
}

// gains returns how far the squared residuals would fall, with a change at each of some rows.
func (t timeline) gains(rows []int, own *Solution) vec.Row {
	gains, end := make(vec.Row, len(rows)), len(t.steps)
	products, scores := t.sums(0, 0)
	for k, row := range slices.Backward(rows) {
		moreProducts, moreScores := t.sums(row, end)
		products.Add(products, moreProducts)
		scores.Add(scores, moreScores)
		end = row
		information := Product(products, own.divideEach(products.T())) // less what the model can mimic
		information.Apply(func(i, l int, v float64) float64 {
			if i == l {
				return max(products.At(i, i)-v, 0) + alike*products.At(i, i)
			}
			return products.At(i, l) - v
		}, information)
		solution := factorise(mat.NewSymDense(t.moving, information.RawMatrix().Data))
		gains[k] = inner(scores, solution.divideEach(scores))
	}
	return gains
}

// likeliestChange returns the step at which a sudden change would explain most, with its 95% interval.
func (m *Model) likeliestChange() result.Change {
	const (
		tries = 64   // steps at a time
		near  = 7.35 // the interval holds the steps whose statistic is within this of the greatest (Hinkley)
	)
	if m.likeliest != nil {
		return *m.likeliest
	}
	t, own := m.timeline(), factorise(m.gram)
	variance := Squares(m.residuals).Sum() / float64(m.residuals.Dim*m.Len())
	lo, hi := fewestSince, m.Len()-fewestSince
	found := result.Change{Step: t.steps[m.Len()/2], Low: t.steps[0], High: t.steps[m.Len()-1]}
	for round := 0; round < 3 && lo < hi; round++ { // each tries steps between the ends of the last one's interval
		var rows []int
		for k := range tries + 1 {
			rows = append(rows, t.rowAt(t.steps[lo+k*(hi-lo)/tries]))
		}
		if rows = slices.DeleteFunc(slices.Compact(rows), func(row int) bool { return row < fewestSince }); len(rows) == 0 {
			break
		}
		gains := t.gains(rows, own)
		best := floats.MaxIdx(gains)
		likely := append(Where(len(rows), func(k int) bool { return gains[k] > gains[best]-near*variance }), best)
		first, last := slices.Min(likely), slices.Max(likely)
		lo, hi = rows[max(0, first-1)], rows[min(len(rows)-1, last+1)]
		found = result.Change{Step: t.steps[rows[best]], Low: min(t.steps[lo]+1, t.steps[rows[first]]), High: max(t.steps[hi]-1, t.steps[rows[last]])}
		if found.High-found.Low <= last-first || last-first > tries/2 {
			break
		}
	}
	m.likeliest = &found
	return found
}

// beyondChance reports whether a χ² statistic is, though it is the greatest of those at all the steps of some rows.
// A live run asks again whenever rows arrive, so the bar also rises with the number of times that they have doubled.
func beyondChance(statistic, freedom float64, rows int) bool {
	n := float64(rows)
	tries := (statistic - freedom) / 2 * math.Log(n) * math.Log2(n/16)
	return statistic > 2*freedom && tries*survival(statistic, freedom) < FalseAlarms
}

// findChange returns the likeliest change, if it is beyond chance.
// It is rough if the model is off even so. A model that is off looks different wherever the learner goes.
func (m *Model) findChange() (found result.Change, rough, ok bool) {
	const least = Tolerance / 30 // a smaller change is taken for rounding
	if m.Len() < 2*fewestSince {
		return found, false, false
	}
	found = m.likeliestChange()
	profile := m.suddenProfile(found.Step)
	if 2*profile.Sum() > float64(m.Len()) { // the noise is then measured on the shorter side
		profile.Affine(-1, profile, 1)
	}
	t := m.letMove(profile)
	lasting := m.dependence(m.letMove(append(m.slowProfiles(2), profile)...).residuals)
	if !(t.Share > least) {
		return found, false, false
	}
	runsDiffer := func() bool {
		return slices.ContainsFunc(m.Examine([]Suspect{separateRuns()}), func(f Finding) bool { return f.Significant })
	}
	if lasting > 1 || m.rough || m.uneven() || runsDiffer() {
		found, ok = m.findJump()
		return found, true, ok
	}
	return found, false, beyondChance(t.Statistic, t.Freedom, m.Len())
}

// gradual reports whether a smooth curve explains the rows better than some sudden changes do.
func (m *Model) gradual(changes []result.Change) bool {
	const perWeight, perPlace = 3, 2 // what each is charged
	variance := Squares(m.residuals).Sum() / float64(m.residuals.Dim*m.Len())
	score := func(profiles []vec.Row) float64 {
		t := m.letMove(profiles...)
		return t.Gain/variance - perWeight*t.Freedom
	}
	var sudden []vec.Row
	for _, c := range changes {
		sudden = append(sudden, m.suddenProfile(c.Step))
	}
	best := score(sudden) - float64(perPlace*len(changes))
	for degree := 1; degree <= len(changes)+1; degree++ {
		if score(m.slowProfiles(degree)) > best {
			return true
		}
	}
	return false
}
