// Package parametric is the estimator of a cost whose form is known, but for some numbers.
//
// It finds the numbers for which the formula's gradient is nearest to the observed ones, with each
// weighed by its noise. The formula need not be linear in them.
package parametric

import (
	"context"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

type options struct {
	J       problem.Formula      `qsim:"J" type:"cost" required:"true" help:"The cost, in x and the unknown numbers. It may sum over a [data] table."`
	Unknown map[string]dsl.Value `qsim:"unknown" required:"true" help:"A first guess for each unknown number, vector or matrix, as in { l2 = 0.01 }."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewEstimator("parametric", newEstimator)
	p.Help = "Fits the unknown numbers of a cost whose form is known."
	return p
}

const (
	mostUnknowns = 500
	// One pass over the sample takes at most this many operations.
	mostWork = 1e10
	// The slopes by all the unknowns, at all its rows, are at most this many numbers.
	mostSlopes = 1 << 24
)

type estimator struct {
	*infer.Sample
	model model
}

func newEstimator(o *options, env plugin.Env, task *plugin.Task) (plugin.Estimator, error) {
	dim := len(task.Coordinates)
	f, err := newForm(o, env, task.Coordinates)
	if err != nil {
		return nil, err
	}
	work := f.gradient.Work() + f.jacobian.Work() + len(f.guess)*len(f.guess)*dim
	m := model{form: f, Reading: task.Reading}
	if m.clips() {
		work *= 1 + 2*len(f.guess)
	}
	return &estimator{infer.NewSample(env, task, min(mostWork/work, mostSlopes/(len(f.guess)*dim))), m}, nil
}

// Traits says that few runs are no flaw here, since the form shows the cost beyond their paths. Nor is what it can simulate.
func (e *estimator) Traits() plugin.Traits {
	tolerates := []string{"narrow-log"}
	if e.model.Averaged {
		tolerates = append(tolerates, "coarse-log")
	}
	if e.model.clips() {
		tolerates = append(tolerates, "clipped")
	}
	return plugin.Traits{Tolerates: tolerates}
}

// prepare returns the model for some rows, and as many of them as it can afford.
func (e *estimator) prepare(d infer.Data, report *infer.Report) (infer.Data, infer.Fitter, error) {
	m := e.model
	updates := m.updates(d)
	m.simulating = m.clips() || updates.Max() > 1
	if m.ScaleUnknown {
		normalise(d)
		report.Note("Adam's steps were undone. They show each coordinate's gradient only up to a factor, which was fitted too.")
	}
	if m.clips() {
		report.Note("The gradients were clipped, so the clipping of minibatches was simulated.")
	}
	if updates.Max() > 1 {
		report.Note("The log skips steps, so the model's own descent was simulated from each row to the next.")
		if most := max(200, mostWork/(m.gradient.Work()*(1+2*len(m.guess))*int(updates.Sum())/d.Len())); d.Len() > most {
			d = d.Pick(d.Some(most))
		}
	}
	// What it tolerates, it can allow for.
	tolerated := func(code string) bool { return slices.Contains(e.Traits().Tolerates, code) }
	d.Reading.Unsound = slices.DeleteFunc(slices.Concat(d.Reading.Unsound, d.Reading.Unscaled), tolerated)
	d.Reading.Unscaled = nil
	return d, m.fit, nil
}

func (e *estimator) Fit(ctx context.Context) (plugin.Fit, error) { return e.Estimate(ctx, e.prepare) }

func (m *model) fit(d infer.Data) (*infer.Model, infer.Answer, error) {
	s, err := m.searchWidely(d)
	if err != nil {
		return nil, nil, err
	}
	values := s.linear.values
	predict := func(d infer.Data) vec.Block { return m.scaled(d, m.predict(d, values)) }
	a := answer{s, infer.NewModel(d, s.noise, predict, s.predicted, s.linear)}
	a.model.Names, a.model.Values = m.names()[:min(infer.MostDims, len(values))], values
	return a.model, a.finish, nil
}
