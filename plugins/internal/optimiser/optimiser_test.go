package optimiser

import (
	"math"
	"math/rand/v2"
	"testing"
)

func settings(name string, change func(*Settings)) *Settings {
	s := &Settings{Optimizer: name, Epsilon: 1e-12}
	s.Betas, s.Alpha = []float64{0.9, 0.999}, 0.99
	change(s)
	return s
}

// worstMiss steps by some settings at a changing rate, and undoes by others. It returns the greatest error of a gradient.
func worstMiss(stepped, undone *Settings) (worst float64, known int) {
	rng, kind := rand.New(rand.NewPCG(1, 2)), stepped.Kind()
	forward, backward := kind.New(), undone.Kind().New()
	theta, factor := 1.0, 1.0
	for k := range 100 {
		u := Update{Settings: stepped, Rate: 0.01 / float64(1+k/10), Count: float64(k + 1), Span: 1, Seen: k}
		g := theta + rng.NormFloat64()
		step := forward.Step(theta, g, u)
		u.Settings = undone
		if found, ok := backward.Undo(theta, step, u); ok {
			if known++; known == 1 && kind.Adaptive {
				factor = g / found
			}
			worst = max(worst, math.Abs(factor*found-g))
		}
		theta -= u.Rate * step
	}
	return worst, known
}

func TestUndoFindsTheGradientsThatStepWasGiven(t *testing.T) {
	cases := map[string]*Settings{
		"momentum":  settings("sgd", func(s *Settings) { s.Momentum, s.WeightDecay = 0.9, 0.1 }),
		"dampening": settings("sgd", func(s *Settings) { s.Momentum, s.Dampening = 0.9, 0.5 }),
		"Nesterov":  settings("sgd", func(s *Settings) { s.Momentum, s.Nesterov = 0.9, true }),
		"Keras":     settings("sgd", func(s *Settings) { s.Momentum, s.WeightDecay, s.Velocity = 0.9, 0.1, "keras" }),
	}
	for _, kind := range Kinds() {
		cases[kind.Name] = settings(kind.Name, func(*Settings) {})
	}
	for name, s := range cases {
		if worst, known := worstMiss(s, s); !(worst < 1e-4) || known < 80 {
			t.Errorf("%s: %d gradients were found, off by up to %g", name, known, worst)
		}
	}
	if worst, _ := worstMiss(cases["Keras"], cases["momentum"]); worst < 0.5 {
		t.Error("PyTorch's momentum undoes Keras's to within", worst)
	}
}

// These are two steps from θ = 1 with the gradients 2 and −1, worked by hand.
func TestStepsFollowTheirEquations(t *testing.T) {
	for want, s := range map[[2]float64]*Settings{
		{2.1, 0.15}: settings("sgd", func(s *Settings) { s.Momentum, s.WeightDecay = 0.5, 0.1 }),
		{2.1, 0.1}:  settings("sgd", func(s *Settings) { s.Momentum, s.WeightDecay, s.Velocity = 0.5, 0.1, "keras" }),
		{3, -1}:     settings("sgd", func(s *Settings) { s.Momentum, s.Nesterov = 0.5, true }),
		{1.1, 0.1}:  settings("adamw", func(s *Settings) { s.Betas, s.WeightDecay = []float64{0.5, 0.5}, 0.1 }),
		{2, -1}:     settings("rmsprop", func(s *Settings) { s.Alpha = 0.75 }),
	} {
		o := s.Kind().New()
		for k, g := range []float64{2, -1} {
			if got := o.Step(1, g, Update{Settings: s, Rate: 1, Count: float64(k + 1), Span: 1, Seen: k}); math.Abs(got-want[k]) > 1e-9 {
				t.Errorf("%+v: step %d is %v, want %v", *s, k, got, want[k])
			}
		}
	}
}
