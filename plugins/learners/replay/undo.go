package replay

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/optimiser"
)

// An observation is a row's point and gradient, laid out as a spool holds it.
type observation []float64

// These come first. Then come θ, g and the next θ.
const (
	runAt = iota
	stepAt
	rateAt
	updatesAt
	clippedAt
	observationHead
)

func (l *log) part(o observation, k int) vec.Row { return vec.Row(o[observationHead+k*l.Dim:][:l.Dim]) }
func (l *log) g(o observation) vec.Row           { return l.part(o, 1) }

// The reasons for which rows give no gradient.
const (
	noGradient   = "they hold no gradient"
	noRate       = "their learning rate is 0 or missing, so no gradient can be read off their step"
	notEveryStep = "they follow a gap, and an adaptive optimiser can be undone only from one step to the next"
	standStill   = "their weights had stopped changing, within their rounding"
	clippedHere  = "they lie where gradients were being clipped"
)

// An undoer finds the gradients of one run, as its rows come.
type undoer struct {
	*log
	kind       optimiser.Kind
	state      []optimiser.Optimiser
	last       record
	lastRate   float64 // of the row before that
	origin     float64 // the step before the first update
	seen       int     // the steps in a row that have been followed
	span, rate float64 // of the last step
	still      int     // the rows in a row whose weights are those of the row before
	out        observation
}

func newState(kind optimiser.Kind, dim int) (all []optimiser.Optimiser) {
	for range dim {
		all = append(all, kind.New())
	}
	return all
}

func (l *log) newUndoer() *undoer {
	return &undoer{log: l, kind: l.Kind(), out: make(observation, observationHead+3*l.Dim)}
}

// push takes the run's next row, or nil at its end. It returns the observation of the row before, which
// lasts until the next push. If there is none, it may give a reason.
func (u *undoer) push(next record) (_ observation, reason string) {
	if next != nil && !u.accumulate.keeps(next) {
		return nil, ""
	}
	row, found := u.last, false
	switch {
	case row == nil && next != nil:
		u.seen, u.lastRate = 0, next.Rate()
	case row == nil:
	case u.logged:
		found, reason = u.takeLogged(row, next)
		if u.still++; next == nil || !slices.Equal(u.Theta(row), u.Theta(next)) {
			u.still = 0
		}
	case next != nil:
		found, reason = u.readStep(row, next)
		u.lastRate = row.Rate()
	}
	if u.last = append(u.last[:0], next...); next == nil {
		u.last = nil
	}
	if !found {
		return nil, reason
	}
	return u.out, ""
}

// begin fills in all of an observation but its gradient.
func (u *undoer) begin(row, next record) {
	clear(u.out[:observationHead])
	u.out[runAt], u.out[stepAt], u.out[rateAt] = float64(row.Run()), u.count(row.Step()), row.Rate()
	copy(u.part(u.out, 0), u.Theta(row))
	if after := u.part(u.out, 2); next == nil {
		after.Fill(math.NaN())
	} else {
		u.out[updatesAt] = u.updates(row, next)
		copy(after, u.Theta(next))
	}
}

func (u *undoer) takeLogged(row, next record) (found bool, reason string) {
	holder := row
	if u.late {
		holder = next
	}
	if holder == nil {
		return false, ""
	} else if sum := u.Gradient(holder).Sum(); sum-sum != 0 {
		return false, noGradient
	} else if float64(u.still) > 2+u.accumulate.rows { // the true weights have moved on unseen, or there is nothing new
		return false, standStill
	}
	u.begin(row, next)
	u.g(u.out).Affine(u.factor, u.Gradient(holder), 0)
	return true, ""
}

// rateOf returns the mean learning rate of the updates from a row to the next.
func (u *undoer) rateOf(row, next record, span float64) float64 {
	rate := [...]float64{u.lastRate, row.Rate(), next.Rate()}[1+u.rateShift]
	// Between rows that skip steps, a rate that changes smoothly is taken to fall in a straight line.
	smooth := u.seen > 0 && rate != u.rate || math.Abs(next.Rate()-rate) < 0.2*rate || rate == 0
	if span > 1 && u.UpdatesPerRow == 0 && smooth && next.Rate() >= 0 {
		rate += (next.Rate() - rate) * (span - 1) / (2 * span)
	}
	return rate
}

func (u *undoer) readStep(row, next record) (known bool, reason string) {
	u.begin(row, next)
	span := u.updates(row, next)
	rate := u.rateOf(row, next, span)
	if span != u.span || !(span*rate > 0) {
		u.seen = 0
	}
	if u.span, u.rate = span, row.Rate(); !(span*rate > 0) {
		return false, noRate
	} else if u.kind.Adaptive && span != 1 {
		return false, notEveryStep
	}
	g, theta, move := u.g(u.out), u.Theta(row), u.move(row, next)
	if u.state == nil {
		u.state, u.origin = newState(u.kind, u.Dim), -1
		if u.out[stepAt] == 1 && u.isFirstStep(u.kind, move, rate) { // the counter starts at 1
			u.origin = 0
		}
	}
	known = true
	u.eachUpdate(row, optimiser.Update{Rate: rate, Count: u.out[stepAt] - u.origin, Span: span, Seen: u.seen}, func(i int, update optimiser.Update) {
		var ok bool
		g[i], ok = u.state[i].Undo(theta[i], move[i]/(span*update.Rate), update)
		known = known && ok && update.Rate > 0
	})
	u.seen++
	u.out[rateAt] = rate
	if gain, plain := u.Plain(span); span > 1 && plain {
		u.out[rateAt] *= gain
	}
	return known, ""
}

// isFirstStep reports whether nearly every coordinate that moves does so by the size of an optimiser's first step.
func (l *log) isFirstStep(kind optimiser.Kind, move vec.Row, rate float64) bool {
	moved, matching := 0, 0
	for i := 0; i < len(move) && kind.FirstStep != nil; i++ {
		moved += ones(move[i] != 0)
		matching += ones(math.Abs(math.Abs(move[i])/rate/kind.FirstStep(&l.Settings)-1) < exactly)
	}
	return float64(matching) > nearlyAll*float64(moved)
}
