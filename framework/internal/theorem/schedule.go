package theorem

import (
	"math"

	"github.com/qsim-project/qsim/framework/internal/reference"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/scenarios"
)

// A schedule runs in full if it takes at most this many chain-steps. A longer one gets a trial, and
// is refused unless every chain freezes in it, after which further steps change nothing.
const (
	budget = 1e10
	trial  = 1000
)

// Schedule sets the restart law, and psgld's steps, step size and bandwidth, by (3.2) to (3.5).
// If the schedule is past the budget, it returns the refusal for a run that does not freeze.
func Schedule(sc *scenarios.Scenario) (refusal, err error) {
	var gibbs *reference.Law
	if sc.Problem.Cost != nil {
		if gibbs, err = reference.Gibbs(reference.TargetOf(sc.Problem)); err != nil {
			return nil, plugin.Invalid("problem.J", "%w", err)
		}
	}
	s, err := New(sc, gibbs, Stream{})
	if err != nil {
		return nil, err
	}
	ln, spec := evaluate(s.inputs).ln, sc.Problem.Spec
	eps, steps := math.Exp(ln["eps"]), math.Ceil(math.Exp(ln["k"]))
	tooLong := plugin.Invalid("theorem.schedule", "would take %s steps, past the budget of %g chain-steps", Power(ln["k"]), budget)
	if ln["gamma_hi"]*float64(spec.Dim+1) < -300 { // π's peak and slope would overflow
		return nil, tooLong
	}
	spec.Restart = problem.LawSpec{SD: []float64{1 / math.Sqrt(2*math.Pi)}, Scale: math.Exp(ln["gamma_hi"])}
	if sc.Problem, err = problem.New(spec); err != nil {
		return nil, err
	}
	for _, r := range sc.Samplers {
		if r.Plugin.Name != "psgld" {
			continue
		}
		r.Steps, r.StepSize = int(min(steps, budget)), []float64{eps}
		if steps*float64(r.Count) > budget {
			r.Steps, refusal = trial, tooLong
		}
		if r.Options["bandwidth"] == nil {
			r.Options["bandwidth"] = []float64{eps}
		}
	}
	return refusal, nil
}
