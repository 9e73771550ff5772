package yardstick

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// lbfgs is the two-loop recursion (Nocedal and Wright, algorithm 7.4), which remembers every step.
type lbfgs struct {
	cost           *cost
	w, g           []float64   // at the last step
	moves, changes [][]float64 // of θ and of the gradient
}

func (o *lbfgs) direction(w, g []float64) []float64 {
	if o.w != nil {
		move, change := floats.SubTo(o.w, w, o.w), floats.SubTo(o.g, g, o.g)
		if floats.Dot(move, change) > 1e-10 {
			o.moves, o.changes = append(o.moves, move), append(o.changes, change)
		}
	}
	o.w, o.g = slices.Clone(w), slices.Clone(g)
	u, alphas := slices.Clone(g), make([]float64, len(o.moves))
	if floats.Norm(g, 2) < 1e-7 { // it has converged, and stays where it is
		return make([]float64, len(g))
	}
	for k, move := range slices.Backward(o.moves) {
		alphas[k] = floats.Dot(move, u) / floats.Dot(move, o.changes[k])
		floats.AddScaled(u, -alphas[k], o.changes[k])
	}
	if last := len(o.moves) - 1; last >= 0 {
		floats.Scale(floats.Dot(o.moves[last], o.changes[last])/floats.Dot(o.changes[last], o.changes[last]), u)
	}
	for k, move := range o.moves {
		floats.AddScaled(u, alphas[k]-floats.Dot(o.changes[k], u)/floats.Dot(move, o.changes[k]), move)
	}
	// The step is halved until the slope at its end is not much uphill.
	end, slope := make([]float64, len(w)), make([]float64, len(w))
	for range 30 {
		o.cost.gradient(slope, floats.SubTo(end, w, u))
		if floats.Dot(slope, u) > -0.5*floats.Dot(g, u) {
			break
		}
		floats.Scale(0.5, u)
	}
	return u
}
