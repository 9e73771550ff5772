// Package change asks whether the cost changed while the learner was watched, and when.
//
// One model is fitted to all the rows. A score test then asks how much better it would do if some of its
// weights changed at a step. All its other weights may make room for that, so a learner that only moves
// into new ground raises no alarm. Each side of a change is tested again, until none is left.
package change

import (
	"cmp"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/plugins/internal/regress"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
)

// A Fitter fits a model to some rows. It returns nil if it cannot.
type Fitter func(regress.Data) *Model

const mostChanges = 8

// significant reports whether a gain is beyond chance, at a split with some rows on its shorter side.
//
// A live run asks again whenever rows arrive. So the bar allows for every split that could have been tried by
// now, and rises with the rows fast enough that the chance of ever being fooled stays small.
func (t *timeline) significant(gain float64, shorter int) bool {
	const level = 0.1 // with which 1 or 2 in 100 unchanged runs raise an alarm
	n := float64(len(t.steps))
	tries := gain / 2 * n / float64(shorter) * math.Pow(math.Log2(n/16), 2)
	return gain > float64(t.Moving) && tries*distuv.ChiSquared{K: float64(t.Moving)}.Survival(gain) < level
}

// base returns the profiles that are no change.
func (t *timeline) base() []profile {
	if t.Rough {
		return t.polynomials(0, 7, true)
	}
	return t.polynomials(0, 0, false)
}

// find returns the likeliest change, if there is one.
func (t *timeline) find() (found result.Change, ok bool) {
	n := len(t.steps)
	if len(t.bins) < 2 || t.Rough && len(t.bins) < 24 {
		return found, false
	}
	gains := t.given(t.base()).scan()
	signal := regress.Squares(t.Noise.Standard(t.Predicted)).Sum()
	for k, gain := range gains {
		shorter := min(t.rowAt(t.bins[k].from), n-t.rowAt(t.bins[k].from))
		ok = ok || gain > t.Least*t.Least*signal*float64(shorter)/float64(n) && t.significant(gain, shorter)
	}
	// The interval holds the splits whose gain is near the greatest. Finer bins are then laid over it.
	const near = 7.35 // for 95% (Hinkley)
	for round := 0; ok; round++ {
		best := floats.MaxIdx(gains)
		likely := regress.Where(len(gains), func(k int) bool { return gains[k] > gains[best]-near && gains[k] > 0 })
		lo, hi := t.rowAt(t.bins[likely[0]-1].from), t.rowAt(t.bins[likely[len(likely)-1]].from)+t.bins[likely[len(likely)-1]].rows
		found = result.Change{Step: t.bins[best].from, Low: t.bins[likely[0]-1].from + 1, High: t.steps[hi-1]}
		finer := append(t.edges(lo, hi), hi, t.rowAt(found.Step))
		if round == 3 || found.High-found.Low < len(likely) || hi-lo > n/4 {
			break
		}
		t.tally(append(finer, t.edges(0, n)...))
		gains = t.given(t.base()).scan()
	}
	return found, ok
}

// between returns the rows of the steps from, …, to−1.
func between(d regress.Data, from, to int) regress.Data {
	return d.Pick(regress.Where(d.Len(), func(j int) bool { return from <= d.Step[j] && d.Step[j] < to }))
}

func test(m *Model) (result.Change, bool) {
	if m == nil || m.Residuals.Len() < 2*fewest {
		return result.Change{}, false
	}
	return newTimeline(m).find()
}

// split adds the changes on either side of one. It then places each again, from its own two stretches alone.
func split(d regress.Data, first result.Change, fit Fitter) []result.Change {
	changes := []result.Change{first}
	edge := func(k int) int {
		if k < 0 {
			return math.MinInt
		} else if k >= len(changes) {
			return math.MaxInt
		}
		return changes[k].Step
	}
	within := func(from, to int) (result.Change, bool) {
		if rows := between(d, from, to); rows.Len() >= 2*fewest {
			return test(fit(rows))
		}
		return result.Change{}, false
	}
	for k := 0; k <= len(changes) && len(changes) < mostChanges; {
		// The rows within a change's interval may belong to either side, so they are left out.
		from, to := edge(k-1), edge(k)
		if k > 0 {
			from = changes[k-1].High
		}
		if k < len(changes) {
			to = changes[k].Low
		}
		if found, ok := within(from, to); ok {
			changes = slices.Insert(changes, k, found)
		} else {
			k++
		}
	}
	for k := 0; k < len(changes) && len(changes) > 1; k++ {
		if found, ok := within(edge(k-1), edge(k+1)); ok {
			changes[k] = found
		} else {
			changes = slices.Delete(changes, k, k+1)
			k--
		}
	}
	return changes
}

// gradual reports whether a smooth curve explains the rows better than some sudden changes do.
func (t *timeline) gradual(changes []result.Change) bool {
	const perWeight, perPlace = 3, 2 // what each is charged
	sudden := t.sudden(changes)
	r := t.given(t.base())
	score := func(profiles []profile) float64 {
		return r.follow(t.Moving, profiles).gain() - float64(perWeight*t.Moving*len(profiles))
	}
	best := score(sudden) - float64(perPlace*len(changes))
	for degree := 1; degree <= len(changes)+1 && !t.Rough; degree++ {
		if score(t.polynomials(1, degree, false)) > best {
			return true
		}
	}
	return false
}

// curves returns how the weights that vary most went over time, in up to 16 stretches.
func (t *timeline) curves(changes []result.Change) (all []plugin.Curve) {
	n, named := len(t.steps), len(t.Names)
	length := max(fewest, n/min(16, max(4, 256/named)))
	var windows []profile
	var middles []float64
	for lo, hi, row := 0, 0, 0; lo < len(t.bins); lo = hi {
		window, rows := make(profile, len(t.bins)), 0
		for ; hi < len(t.bins) && (rows < length || n-row-rows < fewest); hi++ {
			if hi > lo && slices.ContainsFunc(changes, func(c result.Change) bool { return !c.Gradual && c.Step == t.bins[hi].from }) {
				break
			}
			window[hi], rows = 1, rows+t.bins[hi].rows
		}
		windows, middles, row = append(windows, window), append(middles, float64(t.steps[row+rows/2])), row+rows
	}
	r, skipped := t.given(nil), 0
	if t.Values == nil { // each is measured from the first stretch
		r, skipped = t.given(t.polynomials(0, 0, false)), 1
	}
	if len(windows) < 2 {
		return nil
	}
	e := r.follow(named, windows[skipped:])
	whiten := inverseRoot(e.information())
	var covariance mat.Dense
	covariance.Mul(whiten.T(), whiten)
	swings := map[string]float64{}
	for f, name := range t.Names {
		c := plugin.Curve{Name: name, Steps: middles, Values: make([]result.Number, skipped), Errors: make([]result.Number, skipped)}
		for at := f; at < len(e.score); at += named {
			shift, variance := e.score.Dot(covariance.RawRowView(at)), covariance.At(at, at)
			value := shift * t.Units[f]
			if t.Values != nil {
				value += t.Values[f]
			}
			c.Values, c.Errors = append(c.Values, result.Number(value)), append(c.Errors, result.Number(t.Units[f]*math.Sqrt(variance)))
			swings[name] += shift * shift / variance
		}
		all = append(all, c)
	}
	slices.SortStableFunc(all, func(a, b plugin.Curve) int { return cmp.Compare(swings[b.Name], swings[a.Name]) })
	return all[:min(2, len(all))]
}
