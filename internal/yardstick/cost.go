package yardstick

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A cost is a mean loss over some examples. The last feature is 1, and is never dropped.
type cost struct {
	Habits
	features [][]float64
	targets  []float64
	ridge    float64 // where the hill of "wells" stands, along the first weight
}

func newCost(h Habits, rng *rand.Rand) *cost {
	c := &cost{Habits: h}
	weights, scales := make([]float64, h.Dim), make([]float64, h.Dim)
	for i := range weights {
		weights[i], scales[i] = 1.5*rng.NormFloat64()/math.Sqrt(float64(h.Dim)), math.Exp(0.3*rng.NormFloat64())
	}
	shared := oneOf(rng, 0, 0.5) // how much the features have in common
	for range h.Examples {
		x, common := make([]float64, h.Dim), shared*rng.NormFloat64()
		for i := range x {
			x[i] = scales[i] * (rng.NormFloat64() + common)
		}
		x[h.Dim-1] = 1
		y := floats.Dot(x, weights) + 0.6*rng.NormFloat64()
		if h.Loss == "logistic" {
			y = math.Floor(rng.Float64() + sigmoid(floats.Dot(x, weights)))
		}
		c.features, c.targets = append(c.features, x), append(c.targets, y)
	}
	c.ridge = weights[0] + 0.05
	return c
}

func sigmoid(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

// batchGradient writes the gradient over some examples. The bits of dropped say which inputs each one loses.
func (c *cost) batchGradient(g, w []float64, batch []int, dropped func() uint) {
	clear(g)
	kept := make([]float64, c.Dim)
	for _, example := range batch {
		x := c.features[example]
		if c.Dropout > 0 {
			mask := dropped()
			for i, v := range x {
				kept[i] = v * float64(1-mask>>i&1) / (1 - c.Dropout)
			}
			kept[c.Dim-1], x = 1, kept
		}
		z := floats.Dot(x, w)
		slope := z - c.targets[example]
		switch c.Loss {
		case "logistic":
			slope = sigmoid(z) - c.targets[example]
		case "huber":
			slope = max(-1, min(1, slope))
		}
		floats.AddScaled(g, slope/float64(len(batch)), x)
	}
	if c.Loss == "wells" { // a Gaussian hill splits the bowl in two
		off := w[0] - c.ridge
		g[0] -= 4 * off * math.Exp(-off*off)
	}
}

func (c *cost) everyExample() []int {
	all := make([]int, c.Examples)
	for k := range all {
		all[k] = k
	}
	return all
}

// gradient writes the exact ∇J. With dropout, that is the mean over every mask.
func (c *cost) gradient(g, w []float64) {
	if c.Dropout == 0 {
		c.batchGradient(g, w, c.everyExample(), nil)
		return
	}
	clear(g)
	one, inputs := make([]float64, c.Dim), c.Dim-1
	for mask := range uint(1) << inputs {
		lost := float64(bits.OnesCount(mask))
		c.batchGradient(one, w, c.everyExample(), func() uint { return mask })
		floats.AddScaled(g, math.Pow(c.Dropout, lost)*math.Pow(1-c.Dropout, float64(inputs)-lost), one)
	}
}

// A Well is a true minimum.
type Well struct {
	At, Curvatures []float64
}

// wells finds the minima by Newton's method.
func (c *cost) wells() (all []Well) {
	starts := []float64{0}
	if c.Loss == "wells" {
		starts = []float64{c.ridge - 1.5, c.ridge + 1.5}
	}
	for _, start := range starts {
		w, g, hessian := make([]float64, c.Dim), make([]float64, c.Dim), mat.NewDense(c.Dim, c.Dim, nil)
		w[0] = start
		for range 200 {
			c.gradient(g, w)
			fd.Jacobian(hessian, c.gradient, w, &fd.JacobianSettings{Formula: fd.Central})
			var step mat.VecDense
			if step.SolveVec(hessian, mat.NewVecDense(c.Dim, g)) != nil || floats.Dot(step.RawVector().Data, g) < 0 {
				step = *mat.NewVecDense(c.Dim, g) // the cost is not convex here
			}
			length := step.Norm(2)
			floats.AddScaled(w, -min(1, 0.3/length), step.RawVector().Data)
			if length < 1e-12 {
				break
			}
		}
		var spectrum mat.EigenSym
		spectrum.Factorize(mat.NewSymDense(c.Dim, hessian.RawMatrix().Data), false)
		if !slices.ContainsFunc(all, func(other Well) bool { return floats.EqualApprox(other.At, w, 1e-6) }) {
			all = append(all, Well{w, spectrum.Values(nil)})
		}
	}
	return all
}
