// Package parametric is the estimator of a cost whose form is known, but for some numbers.
//
// It finds the numbers for which the formula's gradient is nearest to the observed ones, with each
// weighed by its noise. The formula need not be linear in them.
package parametric

import (
	"context"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/plugins/internal/change"
	"github.com/qsim-project/qsim/plugins/internal/regress"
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
)

type estimator struct {
	*regress.Sample
	model model
}

func newEstimator(o *options, env plugin.Env, task *plugin.Task) (plugin.Estimator, error) {
	dim := len(task.Coordinates)
	f, err := newForm(o, env, dim)
	if err != nil {
		return nil, err
	}
	work := f.gradient.Work() + f.jacobian.Work() + len(f.guess)*len(f.guess)*dim
	m := model{form: f, Reading: task.Reading}
	if m.clips() {
		work *= 1 + 2*len(f.guess)
	}
	return &estimator{regress.NewSample(env, task, mostWork/work), m}, nil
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
func (e *estimator) prepare(d regress.Data, report *regress.Report) (*model, regress.Data) {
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
			d = d.Pick(regress.Thin(d.Len(), most))
		}
	}
	return &m, d
}

func (e *estimator) Fit(context.Context) (fit plugin.Fit, err error) {
	e.model.env.Await(func() {
		var d regress.Data
		var report *regress.Report
		if d, report, err = e.Begin(); err == nil {
			m, d := e.prepare(d, report)
			fit, err = change.Estimator{Fit: m.fit, Model: m.quickModel, Reading: m.Reading}.Segment(d, report)
		}
	})
	return fit, err
}

func (m *model) fit(d regress.Data, report *regress.Report) (plugin.Fit, *change.Model, error) {
	s, err := m.searchWidely(d)
	if err != nil {
		return plugin.Fit{}, nil, err
	}
	if tame := report.DropWild(d, s.noise.Standard(s.residuals.Grad)); tame.Len() < d.Len() {
		d = tame
		if s, err = m.search(d, s.linear.values); err != nil {
			return plugin.Fit{}, nil, err
		}
	}
	s = m.unshuffled(d, s)
	d.Earlier = s.residuals.Earlier
	check := regress.CrossCheck(d, s.noise, s.refit)
	cost := m.cost(s.linear.values)
	cost.Factor = s.errors()
	regress.Widen(cost, check.Widening())
	cost.Support = []plugin.Region{regress.Cover(d)}
	if s.warnOfMisfit(report, check) {
		cost.Support = regress.Nowhere()
	} else {
		s.warnOfSearch(report)
	}
	if names := markUndetermined(cost, s.equations); names != nil {
		report.Warn("flat-direction", "unknown",
			"The gradients do not determine %s: a small change leaves them as they are. A number that only adds a constant to J cannot be found, "+
				"nor one that only places a corner, nor two that only act together: write such a number into the formula. "+
				"If a first guess is 0, also try another.", strings.Join(names, ", "))
	}
	return plugin.Fit{Model: "parametric", Used: d.Len(), Cost: cost, HeldOut: check.HeldOut}, s.changeable(), nil
}

// warnOfSearch says where the search for the unknowns fell short.
func (s *state) warnOfSearch(report *regress.Report) {
	if s.linear.earlier {
		report.NoteEpochs(s.residuals.Lag)
	} else if s.residuals.Lag > 0 {
		report.Warn("shuffled-epochs", "learner.file", "The noise cancels from one stretch of steps to the next, as it does in shuffled epochs. "+
			"That biases the fit, and this log is too still to remove the bias. Log more runs, from scattered starts.")
	}
	if !s.settled {
		report.Warn("unsettled", "unknown", "The search for the unknowns had not settled after %d steps. Give better first guesses.", mostSteps)
	}
}

// markUndetermined finds the params that take part in a change which leaves every gradient as it is.
func markUndetermined(cost *plugin.FittedCost, e regress.Equations) (names []string) {
	scaled := mat.DenseCopyOf(e.Gram)
	scaled.Apply(func(i, k int, v float64) float64 {
		return v / max(math.Sqrt(e.Gram.At(i, i))*math.Sqrt(e.Gram.At(k, k)), 1e-300)
	}, scaled)
	values, vectors := regress.Eigen(scaled)
	idle := regress.Where(len(values), func(k int) bool { return values[k] < 1e-11 })
	at := 0
	for i := range cost.Params {
		p := &cost.Params[i]
		for range p.Data {
			p.Undetermined = p.Undetermined || slices.ContainsFunc(idle, func(k int) bool { return math.Abs(vectors.At(at, k)) > 1e-4 })
			at++
		}
		if p.Undetermined {
			names = append(names, p.Name)
		}
	}
	return names
}
