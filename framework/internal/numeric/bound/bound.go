package bound

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

var waivers = []string{
	"Equation (3.4) defines no bandwidth for any kernel, so it is waived. The bandwidth enters neither bound.",
	"No J on all of space meets both A3.1 and A3.2, so their constants are taken on the box.",
}

// A Bound is the theorem for one sampler's run, or for none.
type Bound struct {
	*result.Bound
	*constants
	lnK float64 // of the run; NaN if there is none
}

// Bound evaluates the theorem. The run may be nil.
func (s Setting) Bound(run *Run) (*Bound, error) {
	s.inputs, s.listed = maps.Clone(s.inputs), slices.Clone(s.listed)
	b := &Bound{constants: evaluate(s.inputs), lnK: math.NaN()}
	declared := s.given.Declared
	if run != nil || declared["run_k"]*declared["run_eps"]*declared["run_gamma"] > 0 {
		if err := s.takeRun(run, b); err != nil {
			return nil, err
		}
		b.addRun(b.lnK)
	}
	square := vec.Row(s.gibbs.Mean).Dot(s.gibbs.Mean) + vec.Row(s.gibbs.SD).Dot(s.gibbs.SD)
	ell := b.toBeat(2 * math.Sqrt(square))
	_, lnK := b.schedule(ell)
	b.Bound = &result.Bound{
		Inputs: s.listed, Log10: map[string]result.Number{}, Checks: s.checks(b), Waivers: waivers,
		Trivial: result.Number(2 * math.Sqrt(square)), Log10DeltaToWin: log10(-ell), Log10StepsToWin: log10(lnK),
	}
	for name, ln := range b.ln {
		b.Log10[name] = log10(ln)
	}
	for _, edges := range s.box {
		b.Box = append(b.Box, [2]result.Number(result.Numbers(edges[:])))
	}
	return b, nil
}

func log10(ln float64) result.Number { return result.Number(ln / math.Ln10) }

func (s *Setting) takeRun(run *Run, b *Bound) error {
	steps, eps, gamma := 0.0, 0.0, 0.0
	if run != nil {
		pi := s.given.Restart
		if !pi.Gaussian() || slices.Min(pi.SD) != slices.Max(pi.SD) || vec.Row(pi.Mean).Dot(pi.Mean) != 0 {
			return invalid("restart", "the constants are known only for a restart law that is Gaussian, with mean 0 and one sd")
		} else if slices.Min(run.StepSize) != slices.Max(run.StepSize) {
			return invalid(run.Key+".step_size", "the theorem has one step size for all coordinates")
		}
		steps, eps, gamma = float64(run.Steps), run.StepSize[0], pi.SD[0]*math.Sqrt(2*math.Pi)
	}
	scheduled := run != nil && s.given.Schedule && s.given.Declared["run_k"] == 0
	if scheduled { // frozen chains stay as they are to the schedule's end
		steps = math.Ceil(math.Exp(b.ln["k"]))
	}
	s.take("run_k", "exact", steps)
	s.take("run_eps", "exact", eps)
	s.take("run_gamma", "exact", gamma)
	b.lnK = math.Log(s.inputs["run_k"])
	if math.IsInf(b.lnK, 1) {
		b.lnK = b.ln["k"]
	}
	return nil
}

// edge is the relative slack in the conditions on whose edges the schedule sits.
const edge = 1e-9

func (s *Setting) checks(b *Bound) (all []result.Check) {
	in := s.inputs
	note := func(name, status, format string, args ...any) {
		all = append(all, result.Check{Name: name, Status: status, Detail: fmt.Sprintf(format, args...)})
	}
	test := func(name string, ok bool, format string, args ...any) {
		status := "not met"
		if ok {
			status = "met"
		}
		note(name, status, format, args...)
	}
	l, m, eps, gamma := in["L_grad"], in["m"], in["run_eps"], in["run_gamma"]
	note("A3.1", "waived", "On the box, the slope of J is at most %.3g, and that of ∇J at most %.3g.", in["L_J"], l)
	note("A3.2", "waived", "On the box, J rises fast enough far out: x·∇J ≥ m|x|² − b, with m = %.3g and b = %.3g.", m, in["b"])
	note("A3.3", "met", "The gradient noise has the mean square ζ = %.4g.", in["zeta"])
	note("A3.4", "met", "The restart law π₀ decays fast enough beyond M = %g.", in["M"])
	note("A3.5", "met", "The restart law has a bounded slope.")
	note("A3.6", "met", "The restart law has one peak, and is positive everywhere.")
	note("A3.7", "met", "qsim runs no kernel that breaks (2.11).")
	if eta, ok := in["eta"]; ok {
		test("A3.8 (i)", eta < min(1, m/(4*l*l)), "The learner's step η = %.3g must be below %.3g.", eta, min(1, m/(4*l*l)))
	} else {
		note("A3.8 (i)", "not needed", "The learner has no step size.")
	}
	if b.lnK != b.lnK {
		eps = math.Exp(b.ln["eps"])
	}
	most, least := min(1, 1/math.Sqrt(249*l)), max(1/(4*l*l), math.Sqrt(2*math.Pi+4)/(m*math.Sqrt(l)))
	test("A3.8 (ii)", eps < most, "The sampler's step ε = %.3g must be below %.3g.", eps, most)
	test("A3.8 (iii)", in["beta"] >= least, "β = %.3g must be at least %.3g.", in["beta"], least)
	if b.lnK == b.lnK {
		test(
			"(3.5)",
			eps*eps*(1-edge) <= gamma && gamma <= math.Pow(eps, 1.5)*(1+edge),
			"The restart law's scale γ = %.3g must lie between ε² = %.3g and ε^1.5 = %.3g.",
			gamma,
			eps*eps,
			math.Pow(eps, 1.5),
		)
		test("kε ≥ 1", b.lnK+math.Log(eps) >= -edge, "The number of steps times their size is %s.", Power(b.lnK+math.Log(eps)))
	} else {
		test("(3.6)", b.smallEnough(), "ln(1/δ) = %.4g must be at least %s.", -math.Log(in["delta"]), Power(b.ln["neg_log_delta_max"]))
	}
	outside, held := s.gibbs.Outside(s.box), true
	for i, low := range s.given.Low {
		held = held && low >= s.box[i][0] && s.given.High[i] <= s.box[i][1]
	}
	stray := ""
	if !held {
		stray = " So does an observed θ."
	}
	test("box", outside <= spill && held, "%.2g of the Gibbs law lies outside it, where %g may.%s", outside, spill, stray)
	return all
}

// smallEnough tests (3.6).
func (b *Bound) smallEnough() bool {
	return math.Log(-math.Log(b.inputs["delta"])) >= b.ln["neg_log_delta_max"]
}

// Power shows a number that is known by its natural logarithm.
func Power(ln float64) string {
	switch decades := ln / math.Ln10; {
	case math.Abs(decades) < 300:
		return fmt.Sprintf("%.3g", math.Exp(ln))
	case math.Abs(decades) < 1e6:
		return fmt.Sprintf("10^%.0f", decades)
	default:
		return fmt.Sprintf("10^(%.3g)", decades)
	}
}
