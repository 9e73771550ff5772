package optimiser

import (
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
)

// RMSprop divides by the root of a running mean square, and may then keep a velocity b. Its decay adds λθ to g.
//
//	v ← αv + (1 − α)g²,   b ← μb + g/(√v + ε),   u = b
//
// Like Adam's, its steps show the gradients only up to a factor, so any v will do to begin with.
type rmsprop struct{ v, velocity float64 }

type rmspropSettings struct {
	Alpha float64 `qsim:"alpha" default:"0.99" range:"[0, 1)" help:"RMSprop's rate of forgetting."`
}

func rmspropKind() Kind {
	return Kind{
		Name: "rmsprop", New: func() Optimiser { return &rmsprop{} }, Adaptive: true,
		FirstStep: func(s *Settings) float64 { return 1 / math.Sqrt(1-s.Alpha) },
		Check: func(s *Settings) error {
			if s.Nesterov || s.Dampening > 0 {
				return plugin.Invalid("optimizer", "rmsprop has neither nesterov nor dampening")
			}
			return nil
		},
	}
}

func (o *rmsprop) Step(theta, g float64, u Update) float64 {
	g += u.WeightDecay * theta
	o.v = u.Alpha*o.v + (1-u.Alpha)*g*g
	o.velocity = u.Momentum*o.velocity + g/(math.Sqrt(o.v)+u.Epsilon+1e-300)
	return o.velocity
}

func (o *rmsprop) Undo(_, step float64, u Update) (g float64, known bool) {
	// While v is small, a step is near its greatest size whatever the gradient, and rounding decides what is found.
	const warmUp = 20
	ratio := step - u.Momentum*o.velocity
	if o.velocity = step; u.Seen == 0 || o.v == 0 {
		o.v = 1 - u.Alpha
		return 0, false
	}
	g = solveAdaptive(ratio, 0, 1, u.Alpha*o.v, 1-u.Alpha)
	o.v = u.Alpha*o.v + (1-u.Alpha)*g*g
	return g, u.Count >= warmUp
}
