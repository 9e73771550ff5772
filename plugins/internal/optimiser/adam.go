package optimiser

import (
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
)

// Adam keeps two averages, and at its t-th update takes the step u:
//
//	m ← β₁m + (1 − β₁)g,   v ← β₂v + (1 − β₂)g²,   u = m̂ / (√v̂ + ε),   m̂ = m/(1 − β₁ᵗ),   v̂ = v/(1 − β₂ᵗ)
//
// Its decay adds λθ to g, and AdamW's adds it to u. AMSGrad divides by the greatest v so far.
//
// Given m and v, each step is a quadratic equation for g. The steps stay the same if all of a
// coordinate's gradients are multiplied by one factor, so that factor cannot be found.
// For the same reason, any m and v with the right ratio will do to begin with.
type adam struct {
	decoupled      bool
	m, v, greatest float64
	epsilon        float64 // in the units of the gradients that Undo finds
}

type adamSettings struct {
	Betas   []float64 `qsim:"betas" default:"[0.9, 0.999]" range:"[0, 1)" help:"Adam's two rates of forgetting."`
	AMSGrad bool      `qsim:"amsgrad" help:"Adam divides by the greatest mean square so far. Its gradients must then be logged."`
}

func adamKind() Kind {
	return Kind{
		Name: "adam", New: func() Optimiser { return &adam{} }, Adaptive: true, FirstStep: func(*Settings) float64 { return 1 },
		Check: func(s *Settings) error {
			if len(s.Betas) != 2 {
				return plugin.Invalid("betas", "must be two numbers, such as [0.9, 0.999]")
			} else if s.Momentum > 0 {
				return plugin.Invalid("momentum", "is SGD's; Adam's is the first of betas")
			}
			return sgdKind().Check(s)
		},
	}
}

func adamWKind() Kind {
	k := adamKind()
	k.Name, k.New, k.DecaysApart = "adamw", func() Optimiser { return &adam{decoupled: true} }, true
	return k
}

func (o *adam) Step(theta, g float64, u Update) float64 {
	beta1, beta2, apart := u.Betas[0], u.Betas[1], 0.0
	if o.decoupled {
		apart = u.WeightDecay * theta
	} else {
		g += u.WeightDecay * theta
	}
	o.m = beta1*o.m + (1-beta1)*g
	o.v = beta2*o.v + (1-beta2)*g*g
	if o.greatest = max(o.greatest, o.v); !u.AMSGrad {
		o.greatest = o.v
	}
	mean, square := o.m/(1-math.Pow(beta1, u.Count)), o.greatest/(1-math.Pow(beta2, u.Count))
	return mean/(math.Sqrt(square)+u.Epsilon+1e-300) + apart
}

// adamWarmUp is how many steps are left out at first. Until v has grown, either root of the equation
// could be the true one. Taking the wrong one changes only the unknown factor.
const adamWarmUp = 20

func (o *adam) Undo(theta, step float64, u Update) (g float64, known bool) {
	if o.decoupled {
		step -= u.WeightDecay * theta
	}
	beta1, beta2 := u.Betas[0], u.Betas[1]
	unbias1, unbias2 := 1-math.Pow(beta1, u.Count), 1-math.Pow(beta2, u.Count)
	ratio := step * unbias1 / math.Sqrt(unbias2) // m/√v, but for ε
	known = u.Seen > 0 && u.Count >= adamWarmUp && !u.AMSGrad
	if size := math.Abs(step); u.Count == 1 && u.Epsilon > 1e-6 && size > 0 && size < 1 {
		o.epsilon = 1/size - 1 // in units of the first gradient
	}
	if u.Seen == 0 || o.v == 0 {
		if o.v == 0 && step != 0 {
			o.v = unbias2
		}
		o.m = ratio*math.Sqrt(o.v) + step*unbias1*o.epsilon
		return 0, known
	}
	m, v := o.m, o.v
	for range 3 { // ε's part depends a little on the new v
		g = solveAdaptive(ratio*(1+o.epsilon*math.Sqrt(unbias2/o.v)), beta1*m, 1-beta1, beta2*v, 1-beta2)
		o.m, o.v = beta1*m+(1-beta1)*g, beta2*v+(1-beta2)*g*g
		if o.epsilon == 0 {
			break
		}
	}
	if u.Count == adamWarmUp && o.v > 0 { // from here on, gradients of the usual size come out near 1
		size := math.Sqrt(o.v / unbias2)
		g, o.m, o.v, o.epsilon = g/size, o.m/size, unbias2, o.epsilon/size
	}
	return g, known
}

// solveAdaptive returns the g with (a + bg)/√(c + dg²) = r, on the branch where the left side grows with g.
func solveAdaptive(r, a, b, c, d float64) float64 {
	lead := b*b - r*r*d
	g := (r*math.Sqrt(max(0, a*a*d+c*lead)) - a*b) / lead
	if g-g != 0 {
		return 0
	}
	return g
}
