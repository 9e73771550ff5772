package optimiser

import (
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
)

// SGD keeps a velocity b. With the momentum μ and the dampening τ,
//
//	b ← μb + (1 − τ)g,   u = b,  or Nesterov's u = g + μb.
//
// PyTorch takes a run's first gradient whole, and adds the decay λθ to g.
// Keras keeps rate·b instead of b, and adds λθ to u.
type sgd struct{ velocity, rate float64 }

type sgdSettings struct {
	Momentum  float64 `qsim:"momentum" default:"0" range:"[0, 1)" help:"The momentum."`
	Dampening float64 `qsim:"dampening" default:"0" range:"[0, 1)" help:"The share of each gradient that is kept out of the momentum."`
	Nesterov  bool    `qsim:"nesterov" help:"The momentum is Nesterov's."`
	Velocity  string  `qsim:"velocity" choices:"pytorch keras" help:"Keras keeps the rate inside its momentum and the weight decay outside it, and PyTorch and optax the other way round. By default the log decides."`
}

func sgdKind() Kind {
	return Kind{Name: "sgd", New: func() Optimiser { return &sgd{} }, Check: func(s *Settings) error {
		if s.Nesterov && (s.Momentum == 0 || s.Dampening > 0) {
			return plugin.Invalid("nesterov", "needs SGD with a momentum and no dampening")
		} else if s.Dampening > 0 && s.Momentum == 0 {
			return plugin.Invalid("dampening", "has no effect without a momentum; give that too")
		}
		return nil
	}}
}

// begin returns what the velocity carries into a step, and the decay's part inside the momentum and outside it.
func (o *sgd) begin(theta float64, u Update) (carried, inside, outside float64) {
	earlierRate := o.rate
	if o.rate = u.Rate; u.Seen > 0 {
		carried = o.velocity
	}
	if u.Velocity == "keras" {
		return carried * earlierRate / u.Rate, 0, u.WeightDecay * theta
	}
	return carried, u.WeightDecay * theta, 0
}

func (o *sgd) Step(theta, g float64, u Update) float64 {
	carried, inside, outside := o.begin(theta, u)
	g += inside
	if o.velocity = u.Momentum*carried + (1-u.Dampening)*g; u.Count == 1 {
		o.velocity = g
	}
	if u.Nesterov {
		return g + u.Momentum*o.velocity + outside
	}
	return o.velocity + outside
}

func (o *sgd) Undo(theta, step float64, u Update) (g float64, known bool) {
	carried, inside, outside := o.begin(theta, u)
	step -= outside
	mu := u.Momentum
	switch gain, plain := u.Plain(u.Span); {
	case mu == 0:
		g, known = step, true
	case u.Span > 1 && plain:
		g, known = step/gain, u.Seen > 0
	case u.Span > 1: // this gives a mean of the gradients around the row
		left := math.Pow(mu, u.Span)
		g, o.velocity = (step-left*carried)/(1-left)/gain, step
		known = u.Seen%2 == 1 // neighbours would share their noise
	case u.Nesterov:
		const forgotten = 10 // an error in b shrinks by more than half at each step
		g = (step - mu*mu*carried) / (1 + mu)
		o.velocity = mu*carried + g
		known = u.Seen >= forgotten || float64(u.Seen+1) == u.Count
	default:
		g, o.velocity = (step-float64(mu*carried))/(1-u.Dampening), step
		known = u.Seen > 0
	}
	return g - inside, known
}

// Plain reports whether SGD's momentum has all but faded within some updates. Those are then plain steps,
// at gain times the learning rate.
func (s *Settings) Plain(updates float64) (gain float64, plain bool) {
	return (1 - s.Dampening) / (1 - s.Momentum), math.Pow(s.Momentum, updates) < 0.05
}
