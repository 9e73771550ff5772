package replay

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
)

// Adam keeps two averages for each coordinate, and at its t-th update takes the step u:
//
//	m ← β₁m + (1 − β₁)g,   v ← β₂v + (1 − β₂)g²,   u = m̂ / (√v̂ + ε),   m̂ = m/(1 − β₁ᵗ),   v̂ = v/(1 − β₂ᵗ)
//
// Given m and v, each step is a quadratic equation for g. The steps stay the same if all of a
// coordinate's gradients are multiplied by one factor, so that factor cannot be found.
// For the same reason, any m and v with the right ratio will do to begin with.
type adam struct {
	m, v, epsilon vec.Row
	origin        float64 // the step before the first update
}

// adamWarmUp is how many steps are left out at first. Until v has grown, either root of the equation
// could be the true one. Taking the wrong one changes only the unknown factor.
const adamWarmUp = 20

// undoAdam turns u into g, and reports whether that can be trusted.
func (u *undoer) undoAdam(g vec.Row, row record, gap float64) (found bool, reason string) {
	if gap != 1 {
		return false, notEveryStep
	}
	if u.Optimizer == "adamw" {
		g.AddScaled(g, -u.WeightDecay, u.Theta(row))
	}
	a := &u.adam
	if a.m == nil {
		a.begin(g, row.Step(), u.Epsilon)
	}
	t, beta1, beta2 := row.Step()-a.origin, u.Betas[0], u.Betas[1]
	unbias1, unbias2 := 1-math.Pow(beta1, t), 1-math.Pow(beta2, t)
	for i, step := range g {
		ratio := step * unbias1 / math.Sqrt(unbias2) // m/√v, but for ε
		if u.known == 0 || a.v[i] == 0 {
			if a.v[i] == 0 && step != 0 {
				a.v[i] = unbias2
			}
			g[i], a.m[i] = 0, (ratio+step*unbias1*a.epsilon[i]/math.Sqrt(max(a.v[i], 1e-300)))*math.Sqrt(a.v[i])
			continue
		}
		m, v := a.m[i], a.v[i]
		for range 3 { // ε's part depends a little on the new v
			g[i] = solveAdam(ratio*(1+a.epsilon[i]*math.Sqrt(unbias2/a.v[i])), beta1*m, 1-beta1, beta2*v, 1-beta2)
			a.m[i], a.v[i] = beta1*m+(1-beta1)*g[i], beta2*v+(1-beta2)*g[i]*g[i]
			if a.epsilon[i] == 0 {
				break
			}
		}
		if t == adamWarmUp && a.v[i] > 0 { // from here on, gradients of the usual size come out near 1
			size := math.Sqrt(a.v[i] / unbias2)
			g[i], a.m[i], a.v[i], a.epsilon[i] = g[i]/size, a.m[i]/size, unbias2, a.epsilon[i]/size
		}
	}
	return u.known > 0 && t >= adamWarmUp, ""
}

// begin takes the first step that is seen. Adam's very first has the length 1 in every coordinate, but for ε.
func (a *adam) begin(step vec.Row, at, epsilon float64) {
	n := len(step)
	a.m, a.v, a.epsilon, a.origin = make(vec.Row, n), make(vec.Row, n), make(vec.Row, n), -1
	if at <= 1 && isUnit(step) {
		a.origin = at - 1
	}
	for i, size := range step {
		if size = math.Abs(size); epsilon > 1e-6 && at == a.origin+1 && size > 0 && size < 1 {
			a.epsilon[i] = 1/size - 1 // in units of the first gradient
		}
	}
}

// isUnit reports whether nearly every coordinate that moves does so by 1.
func isUnit(step vec.Row) bool {
	moved, unit := 0, 0
	for _, v := range step {
		if v != 0 {
			moved++
		}
		if math.Abs(math.Abs(v)-1) < 2e-3 {
			unit++
		}
	}
	return 10*unit > 9*moved
}

// solveAdam returns the g with (a + bg)/√(c + dg²) = r, on the branch where the left side grows with g.
func solveAdam(r, a, b, c, d float64) float64 {
	lead := b*b - r*r*d
	g := (r*math.Sqrt(max(0, a*a*d+c*lead)) - a*b) / lead
	if g-g != 0 {
		return 0
	}
	return g
}
