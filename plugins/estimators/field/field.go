// Package field is the estimator of a cost whose form is unknown.
//
// It writes J as a weighted sum of functions, and regresses the observed gradients on theirs. So the
// fit is a gradient field by construction. It tries a quadratic, a short polynomial and a smooth
// model, and takes the one with the best evidence. Then it tests that on rows held out, and keeps
// only the region where it passes. docs/fitting.md explains each step.
package field

import (
	"context"
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/internal/english"
	"github.com/qsim-project/qsim/plugins/internal/change"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

type options struct {
	Model string `qsim:"model" default:"auto" choices:"auto quadratic polynomial smooth" help:"The family of costs to fit. By default, the one with the best evidence."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewEstimator("field", newEstimator)
	p.Help = "Fits a cost of unknown form to the learner's gradients."
	p.Default = true
	return p
}

type estimator struct {
	*regress.Sample
	options
	env     plugin.Env
	reading plugin.Reading
}

func newEstimator(o *options, env plugin.Env, task *plugin.Task) (plugin.Estimator, error) {
	if err := task.Reading.CheckScale("the estimator field"); err != nil {
		return nil, err
	}
	dim := len(task.Coordinates)
	if most := map[string]int{"polynomial": polynomialDims, "smooth": smoothDims}[o.Model]; most > 0 && dim > most {
		return nil, plugin.Invalid("model", `%q is limited to %d coordinates, and there are %d; use "auto"`, o.Model, most, dim)
	}
	return &estimator{regress.NewSample(env, task, math.MaxInt), *o, env, task.Reading}, nil
}

func (e *estimator) Fit(context.Context) (fit plugin.Fit, err error) {
	e.env.Await(func() {
		var d regress.Data
		var report *regress.Report
		if d, report, err = e.Begin(); err == nil {
			fit, err = change.Estimator{Fit: e.fit, Model: func(d regress.Data) *change.Model { return quickModel(d, report.Apart()) }, Reading: e.reading}.Segment(d, report)
		}
	})
	return fit, err
}

func (e *estimator) fit(d regress.Data, report *regress.Report) (plugin.Fit, *change.Model, error) {
	space, err := findSpace(d, report)
	if err != nil {
		return plugin.Fit{}, nil, err
	}
	best := choose(space.project(d), e.Model)
	if tame := report.DropWild(best.data, best.noise.Standard(best.residuals())); tame.Len() < d.Len() {
		best = choose(tame, e.Model)
	}
	best, fair := unshuffle(best, e.Model, report)
	final := best.crossChecked()
	explained, circling := !final.check.Fails(regress.Tolerance), 0.0
	switch {
	case space.partial && !explained: // the directions that are left out act on those that are kept, and would pass for an error
		explained = true
		report.Warn("misfit", "",
			"Within its leading directions, the model misses held-out gradients by at least %.0f%% of their size, beyond noise. The directions that were "+
				"left out can cause that, so the fit is kept, with wider error bars. Take it as a sketch.", 100*final.check.HeldOut.Systematic)
	case !space.partial:
		circling = rotation(final)
	}
	if !explained && circling == 0 {
		if smaller := shrink(final, e.Model); smaller != nil {
			final, explained = smaller, true
			report.Note("The model does not hold everywhere that the learner went. So it was fitted to the %s of %s rows where it does, "+
				"and its support is that region.", english.Count(final.data.Len()), english.Count(best.data.Len()))
		}
	}
	cost := final.cost(final.data, final.noise)
	regress.Widen(cost, final.check.Widening())
	cost.Projection = space.projection
	cost.Support = regress.Nowhere()
	if explained {
		cost.Support = append([]plugin.Region{regress.Cover(final.data)}, final.bounds...)
		cost.Undetermined = space.lift(final.undetermined)
	}
	e.warn(report, final, cost, circling, explained)
	fit := plugin.Fit{Model: final.name(), Used: final.data.Len(), Cost: cost, HeldOut: final.check.HeldOut}
	if circling > 0 || !fair { // there is no cost to change, or the bias would pass for a change
		return fit, nil, nil
	}
	return fit, best.changeable(space, report), nil
}

// warn says what the log cannot tell.
func (e *estimator) warn(report *regress.Report, final *checked, cost *plugin.FittedCost, circling float64, explained bool) {
	if circling > 0 {
		report.Warn("not-a-gradient", "",
			"The learner's steps circle: %.0f%% of their size is a rotation, which no cost can cause. That is how a game looks, such as descent "+
				"on some coordinates with ascent on others. It also comes from a different learning rate for each coordinate, as in Adam. "+
				"Fit each player's coordinates apart, or log the gradients themselves. If they are logged, check that they are reset to 0 at each step.", 100*circling)
	} else if !explained {
		advice := "The steps may not be plain gradient steps. If you know the cost's formula, give it (--cost, for the estimator parametric). " + regress.SharedNoise
		if e.Model != "auto" {
			advice = `Set model = "auto".`
		}
		report.Warn("misfit", "model",
			"The model does not explain held-out gradients anywhere: beyond noise, it is off by at least %.0f%% of their size. So no point is supported. %s",
			100*final.check.HeldOut.Systematic, advice)
	}
	if len(cost.Undetermined) > 0 {
		var names []string
		for _, direction := range cost.Undetermined {
			names = append(names, report.Direction(direction))
		}
		report.Warn("flat-direction", "",
			"The cost's curvature is undetermined along %d of its %d directions (%s), so no minimum is given. Either the cost is level there, or the "+
				"learner's few paths do not show it. Log more runs from scattered starts, or give the cost's formula (--cost, for the estimator parametric).",
			len(names), final.data.Theta.Dim, regress.Some(names))
	}
}
