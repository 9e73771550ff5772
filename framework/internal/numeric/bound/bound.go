package bound

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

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
	lnK      float64 // of the run; NaN if there is none
	equation string  // the bound that applies
	lnBound  float64
}

// Bound evaluates the theorem. The run may be nil.
func (s *Setting) Bound(run *Run) (*Bound, error) {
	own := s.clone()
	if err := own.takeRun(run); err != nil {
		return nil, err
	}
	m, declared := s.given.Declared["m"]
	if !declared {
		m = own.chooseM(run)
	}
	b := own.at(m, run)
	square := vec.Row(s.gibbs.Mean).Dot(s.gibbs.Mean) + vec.Row(s.gibbs.SD).Dot(s.gibbs.SD)
	ell := b.toBeat(2 * math.Sqrt(square))
	_, lnK := b.schedule(ell)
	b.Log10, b.Checks, b.Waivers = map[string]result.Number{}, append(b.hypotheses(), s.checkBox()), waivers
	b.Trivial, b.Log10DeltaToWin, b.Log10StepsToWin = result.Number(2*math.Sqrt(square)), log10(-ell), log10(lnK)
	for name, ln := range b.ln {
		b.Log10[name] = log10(ln)
	}
	for _, edges := range s.box {
		b.Box = append(b.Box, [2]result.Number(result.Numbers(edges[:])))
	}
	return b, nil
}

func log10(ln float64) result.Number { return result.Number(ln / math.Ln10) }

// takeRun finds the base law. Step sizes εᵢ are one step size ε, their geometric mean, in
// coordinates that are divided by √(εᵢ/ε). So the theorem is applied there.
func (s *Setting) takeRun(run *Run) error {
	dim := s.given.Problem.Spec.Dim
	s.base, s.stretch = gaussianBase(int(s.inputs["N"]), 0), vec.Row{1}
	if run == nil {
		return nil
	} else if !s.given.Restart.HasDensity() {
		return invalid("restart.sd", "the theorem needs a restart law with a density")
	}
	stretch := slices.Repeat(vec.Row{1}, dim)
	if s.eps = run.StepSize[0]; slices.Min(run.StepSize) != slices.Max(run.StepSize) {
		s.eps = stat.GeometricMean(run.StepSize, nil)
		stretch.Affine(1/s.eps, run.StepSize, 0)
		stretch.Sqrt(stretch)
	}
	s.base, s.stretch = newBase(s.given.Restart, stretch), stretch
	return nil
}

// at evaluates the constants and the bounds for one m.
func (s *Setting) at(m float64, run *Run) *Bound {
	s = s.clone()
	declared, low, high := s.given.Declared, s.stretch.Min(), s.stretch.Max()
	s.take("m", "chosen", m)
	s.take("b", "estimated", s.survey.slack(m))
	s.take("kappa0", s.base.source(), s.base.spread(0))
	s.take("I", s.base.source(), s.base.i)
	s.take("I_prime", s.base.source(), s.base.iPrime)
	s.take("M", s.base.source(), s.base.radius(s.inputs["beta"]*m*low*low))
	b := &Bound{constants: evaluate(s.inputs.stretched(low, high), s.base, high), lnK: math.NaN(), equation: "(3.7)"}
	b.lnBound = b.ln["bound_37"]
	if run != nil || declared["run_k"]*declared["run_eps"]*declared["run_gamma"] > 0 {
		steps := float64(cmp.Or(run, &Run{}).Steps)
		if s.given.Schedule { // frozen chains stay as they are to the schedule's end
			steps = math.Ceil(math.Exp(b.ln["k"]))
		}
		s.take("run_k", "exact", steps)
		s.take("run_eps", "exact", s.eps)
		s.take("run_gamma", s.base.source(), s.base.gamma)
		b.addRun(s.inputs, declared["delta"] > 0)
	}
	b.Bound = &result.Bound{Inputs: s.listed()}
	return b
}

// addRun evaluates (5.9) at a run's values. That applies, unless δ was declared and the run meets its schedule.
func (b *Bound) addRun(in inputs, hasDelta bool) {
	b.inputs["run_eps"], b.inputs["run_gamma"] = in["run_eps"], in["run_gamma"]
	if b.lnK = math.Log(in["run_k"]); math.IsInf(b.lnK, 1) {
		b.lnK = b.ln["k"]
	}
	lnEps := math.Log(in["run_eps"])
	c1, c4 := b.c1c4(in["run_eps"])
	d0, step, mixing := b.bound59(b.lnK, lnEps, math.Log(in["run_gamma"]))
	b.ln["run_C1"], b.ln["run_C4"], b.ln["run_D0"] = math.Log(c1), math.Log(c4), math.Log(d0)
	b.ln["run_step_term"], b.ln["run_mixing_term"], b.ln["run_bound_59"] = step, mixing, lse(step, mixing)
	onSchedule := b.smallEnough() && lnEps <= b.ln["eps"]+edge && b.lnK+lnEps >= b.ln["k"]+b.ln["eps"]-edge
	if !hasDelta || !onSchedule {
		b.equation, b.lnBound = "(5.9)", b.ln["run_bound_59"]
	}
}

// edge is the relative slack in the conditions on whose edges the schedule sits.
const edge = 1e-9

func unmet(c result.Check) bool { return c.Status == "not met" }

func status(met bool) string {
	if met {
		return "met"
	}
	return "not met"
}

// hypotheses checks all but the box.
func (b *Bound) hypotheses() (all []result.Check) {
	in := b.inputs
	note := func(name, status, format string, args ...any) {
		all = append(all, result.Check{Name: name, Status: status, Detail: fmt.Sprintf(format, args...)})
	}
	test := func(name string, met bool, format string, args ...any) { note(name, status(met), format, args...) }
	l, m, eps, gamma := in["L_grad"], in["m"], in["run_eps"], in["run_gamma"]
	note("A3.1", "waived", "On the box, the slope of J is at most %.3g, and that of ∇J at most %.3g.", in["L_J"], l)
	note("A3.2", "waived", "On the box, J rises fast enough far out: x·∇J ≥ m|x|² − b, with m = %.3g and b = %.3g.", m, in["b"])
	note("A3.3", "met", "The gradient noise has the mean square ζ = %.4g.", in["zeta"])
	test("A3.4", b.base.decays, "Scaled to a peak of 1, the restart law must lie below exp(−|x|²) beyond some radius M.")
	test("A3.5", b.base.lipschitz, "The restart law must have a bounded slope.")
	test("A3.6", b.base.unimodal, "The restart law must have one peak, and be positive everywhere.")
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
	return all
}

func (s *Setting) checkBox() result.Check {
	outside, held := s.gibbs.Outside(s.box), true
	for i, low := range s.given.Low {
		held = held && low >= s.box[i][0] && s.given.High[i] <= s.box[i][1]
	}
	stray := ""
	if !held {
		stray = " So does an observed θ."
	}
	detail := fmt.Sprintf("%.2g of the Gibbs law lies outside it, where %g may.%s", outside, spill, stray)
	return result.Check{Name: "box", Status: status(outside <= spill && held), Detail: detail}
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
