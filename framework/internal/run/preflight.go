package run

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/internal/run/engine"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

// checkProblem refuses a J that is undefined where the learner starts, or that has no Gibbs law.
// It looks at a sample of any long table first, and at the whole only if that shows a fault.
func checkProblem(s *scenarios.Scenario) error {
	if thin := s.Problem.Thinned(); thin != s.Problem && checkCost(s, thin) == nil {
		return nil
	}
	return checkCost(s, s.Problem)
}

func checkCost(s *scenarios.Scenario, p *problem.Problem) error {
	if p.J == nil {
		return nil
	}
	if s.Learner != nil && s.Learner.Plugin.Needs == "cost" {
		x := vec.NewBlock(p.Spec.Dim, vec.Width)
		p.Restart.Draw(x, vec.Seed(s.Seed).For("check").Stream(0, 0))
		if err := engine.CheckDefined(p, x, "the learner", "[restart]"); err != nil {
			return err
		}
	}
	aimsAtGibbs := func(r *scenarios.Role) bool { return r.Plugin.Needs != "diffusion" || p.Walls == nil && p.Kappa == nil }
	if !slices.ContainsFunc(s.Samplers, aimsAtGibbs) {
		return nil
	}
	minima := search.Minima(p.Cost, p.Restart.Mean, min(4096, 1<<24/p.J.Work()))
	if len(minima) == 0 {
		return plugin.Invalid("problem.J", "is undefined or infinite everywhere that qsim looked")
	}
	if at := minima[0].X; math.IsInf(minima[0].Value, -1) {
		return plugin.Invalid("problem.J", "exp(−βJ) has no finite integral, since J falls to −∞ at x = %.3g", at[:min(len(at), 5)])
	}
	if leak := search.Leak(p.Cost, p.Spec.Beta, minima[0]); leak != nil {
		return plugin.Invalid(
			"problem.J",
			"exp(−βJ) has no finite integral, since J does not rise fast enough in the direction %.2g; add a term such as 0.01 * dot(x, x)",
			leak[:min(len(leak), 5)],
		)
	}
	return nil
}
