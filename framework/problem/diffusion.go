package problem

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Diffusion is dX = ∇A dt + dW, killed at a rate, at the walls of a domain, or both
// (Wang, Kolb, Roberts and Steinsaltz).
type Diffusion struct {
	A     *dsl.Func // never nil
	Rate  *dsl.Func // κ, or nil
	Walls *dsl.Func // or nil

	// A rate that was derived from J makes π ∝ exp(−βJ) quasistationary, and K its λ₀.
	// LogPhi is then ln π − A, the Q-process's own A. Otherwise it is nil.
	K      float64
	LogPhi *dsl.Func
}

// Diffusion returns the problem's killed diffusion. Given J and no kappa, it derives the rate
//
//	κ = κ̃ + K,  κ̃ = (∆U + |∇U|²)/2 − ∇A·∇U − ∆A,  U = −βJ,  K = −inf κ̃,
//
// and checks the two assumptions under which that works. An error is a [*KeyError].
func (p *Problem) Diffusion() (*Diffusion, error) {
	d := &Diffusion{A: p.A, Rate: p.Kappa, Walls: cmp.Or(p.Support, p.Walls)}
	if d.A == nil {
		d.A, _ = dsl.Compile("0", p.Spec.scope())
	}
	// compile builds a formula from the graphs of J and A.
	compile := func(formula string) (*dsl.Func, error) {
		return dsl.Compile(formula, dsl.Scope{
			Var: "x", Dim: p.Spec.Dim, Funcs: map[string]*dsl.Func{"J": p.J, "A": d.A},
			Params: map[string]dsl.Value{"beta": {Data: []float64{p.Spec.Beta}}, "K": {Data: []float64{d.K}}},
		})
	}
	if p.J != nil && p.Kappa == nil {
		if err := d.derive(compile, p); err != nil {
			return nil, &KeyError{"problem.J", errors.New(err.Error())} // an offset would not point into J
		}
	}
	return d, nil
}

const tilde = "let U = -beta * J; let tilde = (laplacian(U) + dot(grad(U), grad(U))) / 2 - dot(grad(A), grad(U)) - laplacian(A); "

// within is a cost that is infinite outside a problem's support.
type within struct {
	Cost
	problem *Problem
}

func (w within) Value(dst vec.Row, x vec.Block) {
	w.Cost.Value(dst, x)
	for j, inside := range w.problem.Supports(x) {
		if !inside {
			dst[j] = math.Inf(1)
		}
	}
}

// deriveWithin derives the rate on a support. The diffusion dies at its edge, so nothing need hold beyond it.
func (d *Diffusion) deriveWithin(compile func(string) (*dsl.Func, error), rate *dsl.Func, p *Problem) (err error) {
	minima := search.Minima(within{formulaCost{rate, rate.Gradient()}, p}, p.Restart.Mean, min(4096, 1<<26/rate.Work()))
	if len(minima) == 0 {
		return errors.New("the killing rate derived from J and A is nowhere finite")
	}
	// The search may miss a lower value at the edge. A larger K leaves the law as it is.
	d.K = 2 * math.Abs(minima[0].Value)
	d.Rate, err = compile(tilde + "tilde + K")
	return err
}

func (d *Diffusion) derive(compile func(string) (*dsl.Func, error), p *Problem) error {
	dim := p.Spec.Dim
	rate, err := compile(tilde + "tilde")
	if err != nil {
		return fmt.Errorf("cannot derive the killing rate: %w", err)
	}
	if p.Support != nil {
		return d.deriveWithin(compile, rate, p)
	}
	origin := make([]float64, dim)
	minima := search.Minima(formulaCost{rate, rate.Gradient()}, origin, 1<<26/rate.Work())
	if len(minima) == 0 {
		return errors.New("the killing rate derived from J and A is nowhere finite")
	}
	lowest := minima[0]
	switch {
	case math.IsInf(lowest.Value, -1) || max(slices.Max(lowest.X), -slices.Min(lowest.X)) > search.Far/1000 && lowest.Value < -1e-6:
		return fmt.Errorf(
			"assumption 1 fails: the derived killing rate is unbounded below, and reaches %.3g at x = %.3g; choose an A for which exp(2A) has heavier tails than the target",
			lowest.Value,
			lowest.X[:min(dim, 5)],
		)
	case math.Abs(lowest.Value) < 1e-9:
		return errors.New(
			"assumption 1 fails: the derived killing rate is 0 everywhere, as when exp(2A) is the target itself; choose an A with heavier tails, or use sgld",
		)
	}
	d.K = -lowest.Value
	if d.LogPhi, err = compile("-beta * J - A"); err != nil {
		return err
	}
	energy, err := compile("2 * (A + beta * J)")
	if err != nil {
		return err
	}
	cost := formulaCost{energy, energy.Gradient()}
	if modes := search.Minima(cost, origin, 1024); len(modes) > 0 {
		if leak := search.Leak(cost, 1, modes[0]); leak != nil {
			return fmt.Errorf(
				"assumption 2 fails: π² exp(−2A) has no finite integral, since it does not decay in the direction %.2g",
				leak[:min(dim, 5)],
			)
		}
	}
	// The maximum guards against rounding at the rate's own minimum.
	d.Rate, err = compile(tilde + "tilde + K > -1e-7 * (1 + abs(K)) ? max(tilde + K, 0) : tilde + K")
	return err
}
