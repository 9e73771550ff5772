// Package langevin holds passive Langevin dynamics against its theory: the bound of Theorem 3.9 of
// Snow and Krishnamurthy, the two parts of its proof, a forecast of the chains' law, and the route to an MDP's cost.
package langevin

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/qsim-project/qsim/framework/internal/numeric/bound"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/scenarios"
)

// Theorem is the study that gives the theorem's verdict on a run.
type Theorem struct{}

func (Theorem) Applies(in *study.Input) bool { return in.PassiveLangevin() }

func (Theorem) Run(ctx context.Context, in *study.Input) (found study.Findings, _ error) {
	setting, err := settingOf(in)
	if err != nil {
		found.Theorem = bound.NotEvaluable(err)
		return found, nil
	}
	run := &bound.Run{Steps: in.Steps(), StepSize: in.Role.StepSize}
	verdict, lnBound := setting.Judge(run, in.X, float64(in.Earlier.W2.Value))
	found.Theorem = verdict
	if lnBound == nil {
		return found, nil
	}
	found.Draw("theorem", drawBound(in, verdict, lnBound))
	gibbs, _ := in.Gibbs() // the setting has it
	parts := measureParts(ctx, in, gibbs, verdict.Bound)
	if verdict.Parts = parts; parts.Diffusion.Known() {
		found.Draw("theorem", drawParts(in, parts))
	}
	departs := in.Earlier.Forecast != nil && in.Earlier.Forecast.Verdict == "disagrees" // which says more
	if in.Earlier.FarOff && len(parts.Change) > 0 && !departs {
		key := "steps"
		if parts.Change["bandwidth"] > 0 {
			key = "bandwidth"
		} else if parts.Change["step_size"] > 0 {
			key = "step_size"
		}
		found.Suspect("off-target", key, "The draws are well off their target. %s", parts.Advice)
	}
	return found, ctx.Err()
}

// Given returns what a scenario and its learner's traits tell the theorem. The caller adds what was seen of the stream.
func Given(s *scenarios.Scenario, learner plugin.Traits) bound.Given {
	return bound.Given{
		Problem: s.Problem, Declared: s.Theorem.Inputs, Box: s.Theorem.Box, Schedule: s.Theorem.Schedule,
		NoiseSD: learner.NoiseSD, StepSize: learner.StepSize,
	}
}

func settingOf(in *study.Input) (*bound.Setting, error) {
	if !in.Sampled() {
		return nil, errors.New("the sampler failed")
	}
	if in.Scenario.Problem.Moving != nil {
		return nil, errors.New("the cost J depends on t, and the theorem is about a cost that stays as it is")
	}
	if in.Scheduled() {
		return nil, errors.New("step_size or beta depends on t, and the theorem is about settings that stay as they are")
	}
	gibbs, err := in.Gibbs()
	if gibbs == nil {
		return nil, cmp.Or(err, errors.New("the true cost is not known"))
	}
	if in.Earlier.W2 == nil {
		return nil, errors.New("no W2 was measured")
	}
	given := Given(in.Scenario, in.Learner)
	given.Restart = in.Pi
	given.Theta, given.Grad = in.Seen.Theta, in.Seen.Grad
	given.Low, given.High = in.Record.Learner.Low, in.Record.Learner.High
	return bound.New(given, gibbs.Law)
}

func drawBound(in *study.Input, verdict *result.Theorem, lnBound func(step int) float64) result.Figure {
	curve := in.Earlier.Curve
	steps := curve.X[1:] // the bound says nothing of step 0
	measured := result.Series{Label: "measured " + in.DistanceName(), Style: "line", Colour: 1, X: steps}
	upper := result.Series{Label: "bound " + verdict.Equation, Style: "line", Colour: 2, X: steps}
	trivial := result.Series{Label: "trivial bound", Style: "dashed", X: steps}
	for k, step := range steps {
		measured.Y = append(measured.Y, math.Log10(curve.Y[k+1]))
		upper.Y = append(upper.Y, lnBound(int(step))/math.Ln10)
		trivial.Y = append(trivial.Y, math.Log10(float64(verdict.Trivial)))
	}
	return result.Figure{
		Name:    "theorem",
		Title:   "W2 of " + in.Role.Name + " against Theorem 3.9",
		X:       result.Axis{Label: "steps"},
		Y:       result.Axis{Label: "log10 of the distance"},
		Series:  []result.Series{measured, upper, trivial},
		Caption: "The theorem's bound says something only where it lies below the trivial bound.",
	}
}
