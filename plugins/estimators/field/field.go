// Package field is the estimator of a cost whose form is unknown.
//
// It writes J as a weighted sum of functions, and regresses the observed gradients on theirs. So the fit is a gradient
// field by construction. It tries a quadratic, a short polynomial and a smooth model, and takes the one with the best
// evidence (choose.go). That gives the whole picture. Each minimum is then measured where it lies, by a free fit that
// carries the model's own error (well.go). docs/fitting.md explains each step.
package field

import (
	"context"
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/infer"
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
	*infer.Sample
	options
}

func newEstimator(o *options, env plugin.Env, task *plugin.Task) (plugin.Estimator, error) {
	if err := task.Reading.CheckScale("the estimator field"); err != nil {
		return nil, err
	}
	dim := len(task.Coordinates)
	if most := map[string]int{"polynomial": polynomialDims, "smooth": smoothDims}[o.Model]; most > 0 && dim > most {
		return nil, plugin.Invalid("model", `%q is limited to %d coordinates, and there are %d; use "auto"`, o.Model, most, dim)
	}
	return &estimator{infer.NewSample(env, task, math.MaxInt), *o}, nil
}

func (e *estimator) Fit(ctx context.Context) (plugin.Fit, error) { return e.Estimate(ctx, e.prepare) }

func (e *estimator) prepare(all infer.Data, report *infer.Report) (infer.Data, infer.Fitter, error) {
	space, err := findSpace(all, report)
	if err != nil {
		return all, nil, err
	}
	fit := func(d infer.Data) (*infer.Model, infer.Answer, error) {
		a := &answer{family: e.Model, space: space, data: d, whole: survey(d.FreeRows(), nil)}
		a.free = a.whole.reweighed()
		a.model = a.free.Model()
		for i := range d.Theta.Dim {
			axis := make(vec.Row, d.Theta.Dim)
			axis[i] = 1
			a.model.Names = append(a.model.Names, "change of the slope along "+report.Direction(space.direction(axis)))
		}
		return a.model, a.finish, nil
	}
	return space.project(all), fit, nil
}
