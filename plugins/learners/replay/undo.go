package replay

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

// An observation is a row's point and gradient: its run, step, rate, updates and whether it is
// clipped, and then θ, g and the next θ.
type observation []float64

const observationHead = 5

// An undoer finds the gradients of one run, as its rows come. With u = (θ − next θ)/rate, the optimisers are
//
//	SGD       u = b,  b ← μb + (1 − τ)g     for the momentum μ and the dampening τ
//	Nesterov  u = g + μb,  b ← μb + g
//	Adam      see adam.go
//
// Weight decay adds λθ to g, or in AdamW to u.
type undoer struct {
	*log
	last      record
	fresh     bool    // last is the run's first row, and was logged before any update
	velocity  vec.Row // b, as the last step left it
	known     int     // the steps in a row that have been followed
	gap, rate float64 // of the last step
	adam      adam
	out       observation
}

func (l *log) newUndoer() *undoer {
	return &undoer{log: l, velocity: make(vec.Row, l.Dim), out: make(observation, observationHead+3*l.Dim)}
}

func (l *log) g(o observation) vec.Row { return vec.Row(o[observationHead+l.Dim:][:l.Dim]) }

// push takes the run's next row, or nil at its end. It returns the observation of the row before, which
// lasts until the next push. If there is none, it may give a reason.
func (u *undoer) push(next record) (_ observation, reason string) {
	row, found := u.last, false
	switch {
	case row == nil:
		u.fresh, u.known = next != nil && next.Step() == 0, 0
	case u.Logged:
		found, reason = u.takeLogged(row, next)
	case next != nil:
		found, reason = u.readStep(row, next)
		u.fresh = false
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
	step := row.Step()
	if u.UpdatesPerRow > 0 {
		step *= float64(u.UpdatesPerRow) / u.spacing
	}
	copy(u.out, []float64{row[0], step, row.Rate(), 0, 0})
	copy(u.out[observationHead:], u.Theta(row))
	if after := vec.Row(u.out[observationHead+2*u.Dim:]); next == nil {
		after.Fill(math.NaN())
	} else {
		u.out[3] = u.updates(row, next)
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
	}
	u.begin(row, next)
	copy(u.g(u.out), u.Gradient(holder))
	return true, ""
}

func (u *undoer) readStep(row, next record) (found bool, reason string) {
	u.begin(row, next)
	gap, rate := u.updates(row, next), row.Rate()
	// Between rows that skip steps, a rate that changes smoothly is taken to fall in a straight line.
	if gap > 1 && u.UpdatesPerRow == 0 && (u.known > 0 && rate != u.rate || math.Abs(next.Rate()-rate) < 0.2*rate || rate == 0) && next.Rate() >= 0 {
		rate += (next.Rate() - rate) * (gap - 1) / (2 * gap)
	}
	if gap != u.gap && (u.Momentum > 0 || u.Optimizer != "sgd") {
		u.known = 0
	}
	if !(gap*rate > 0) {
		u.known = 0
		return false, noRate
	}
	g, theta := u.g(u.out), u.Theta(row)
	for i, v := range u.Theta(next) {
		g[i] = (theta[i] - v) / (gap * rate)
	}
	u.out[2], found = rate, true
	switch {
	case u.Optimizer != "sgd":
		found, reason = u.undoAdam(g, row, gap)
	case u.Momentum > 0 && gap > 1:
		found = u.undoCoarseMomentum(g, gap)
	case u.Momentum > 0:
		found = u.undoMomentum(g, rate)
	}
	if u.Optimizer == "sgd" && u.WeightDecay > 0 {
		g.AddScaled(g, -u.WeightDecay, theta)
	}
	u.gap, u.rate = gap, row.Rate()
	u.known++
	return found, reason
}

// undoMomentum turns u into g, and reports whether it could.
func (u *undoer) undoMomentum(g vec.Row, rate float64) bool {
	mu, carried := u.Momentum, 1.0
	if u.known == 0 {
		u.velocity.Fill(0)
	} else if u.Velocity == "keras" { // its velocity is b times the rate
		carried = u.rate / rate
	}
	if !u.Nesterov {
		for i, step := range g {
			g[i], u.velocity[i] = (step-float64(mu*carried*u.velocity[i]))/(1-u.Dampening), step
		}
		return u.known > 0
	}
	for i, step := range g {
		b := carried * u.velocity[i]
		g[i] = (step - mu*mu*b) / (1 + mu)
		u.velocity[i] = mu*b + g[i]
	}
	// An error in b shrinks by more than half at each step.
	const forgotten = 10
	if u.fresh {
		u.known = forgotten
	}
	return u.known >= forgotten
}

// gain returns how many times further than plain SGD the optimiser goes on a steady gradient.
func (l *log) gain() float64 { return (1 - l.Dampening) / (1 - l.Momentum) }

// forgets reports whether the momentum has all but faded after some updates.
func (l *log) forgets(updates float64) bool { return math.Pow(l.Momentum, updates) < 0.05 }

// undoCoarseMomentum is undoMomentum for rows that skip steps. It gives a mean of the gradients around the row.
func (u *undoer) undoCoarseMomentum(g vec.Row, gap float64) bool {
	if u.forgets(gap) { // the steps are then plain ones, at a higher rate
		u.out[2] *= u.gain()
		g.Affine(1/u.gain(), g, 0)
		return u.known > 0
	}
	left := math.Pow(u.Momentum, gap)
	for i, step := range g {
		g[i], u.velocity[i] = (step-left*u.velocity[i])/(1-left)/u.gain(), step
	}
	u.out[3] = 1
	return u.known%2 == 1 // neighbours would share their noise
}

// observe turns every run into observations.
func (p *player) observe() (err error) {
	if p.observations, err = trainlog.NewSpool(observationHead + 3*p.Dim); err != nil {
		return err
	}
	const task = "finding the gradients"
	defer p.env.Show(task, 1)
	p.keep = func(o observation) { p.observations.Add(o) }
	for _, r := range p.log.Runs {
		f := p.newFollower(r.Name)
		if err := p.Each(r, f.take); err != nil {
			return err
		}
		if p.env.Follow {
			p.followers[r.Number] = f
		} else if r.Len() > 1 {
			f.take(nil)
		}
		if f.number >= 0 {
			p.runs[f.number].count = p.observations.Len() - p.runs[f.number].from
		}
		p.env.Show(task, 0.99*float64(r.Number)/float64(len(p.Runs)))
	}
	return p.observations.Flush()
}

// A follower takes one run's records, and hands its observations to the player.
type follower struct {
	*undoer
	player *player
	name   string
	number int // among the runs that have observations; −1 until it has one
	recent clipHistory
}

func (p *player) newFollower(name string) *follower {
	return &follower{undoer: p.newUndoer(), player: p, name: name, number: -1}
}

func (f *follower) take(next record) {
	o, reason := f.push(next)
	if o != nil && !f.clipping.admit(o, f.g(o), &f.recent) {
		o, reason = nil, clippedHere
	}
	if p := f.player; o != nil {
		if f.number < 0 {
			f.number, p.runs = len(p.runs), append(p.runs, run{name: f.name, from: p.observations.Len()})
		}
		o[0] = float64(f.number)
		p.keep(o)
	} else if reason != "" {
		f.Skip(reason, 1)
	}
}
