package infer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
)

// A Fitter is all that an estimator supplies. It fits its terms to some rows, and returns them as a model to test.
// If that model stands, Answer is called to finish the fit.
type Fitter func(Data) (*Model, Answer, error)

// An Answer finishes a fit.
type Answer func(*Report) plugin.Fit

// A Preparer is given some rows, less any wild ones, and returns those to fit and how.
type Preparer func(Data, *Report) (Data, Fitter, error)

// fewestRows is the least that a fit is attempted on.
const fewestRows = 12

// An estimation is one fit under way.
type estimation struct {
	ctx      context.Context
	env      plugin.Env
	prepare  Preparer
	fitter   Fitter
	progress float64
}

const fittingTask = "fitting"

// Estimate fits the sample.
func (s *Sample) Estimate(ctx context.Context, prepare Preparer) (fit plugin.Fit, err error) {
	defer s.env.Show(fittingTask, 1)
	s.env.Await(func() {
		e := &estimation{ctx: ctx, env: s.env, prepare: prepare}
		if d, report := s.begin(); d.Reading.Groups != nil {
			fit, err = e.estimateGroups(d, report)
		} else {
			fit, err = e.estimateOne(d, report)
		}
	})
	return fit, err
}

// estimateOne fits one cost to some rows, less any wild ones.
func (e *estimation) estimateOne(d Data, report *Report) (_ plugin.Fit, err error) {
	if d.Len() < fewestRows {
		return plugin.Fit{}, fmt.Errorf("a fit needs at least %d rows, and there are %d; watch the learner for longer", fewestRows, d.Len())
	}
	if d = report.dropWild(d); d.Len() < fewestRows {
		return plugin.Fit{}, fmt.Errorf("too few rows are left for a fit, without these wild ones: %s", Some(report.wild))
	}
	if d, e.fitter, err = e.prepare(d, report); err != nil {
		return plugin.Fit{}, err
	}
	return e.estimate(d, report)
}

// fit calls the estimator. How many more calls there will be is not known, so each takes the bar part of the way that is left.
func (e *estimation) fit(d Data) (*Model, Answer, error) {
	if err := e.ctx.Err(); err != nil {
		return nil, nil, err
	} else if d.Len() < fewestRows {
		return nil, nil, fmt.Errorf("a fit needs at least %d rows, and there are %d", fewestRows, d.Len())
	}
	e.progress += (1 - e.progress) / 4
	e.env.Show(fittingTask, e.progress)
	m, answer, err := e.fitter(d)
	if err == nil && m.residuals.NonFinite() >= 0 { // every test would pass
		err = errors.New("the fit's residuals are not finite, so it cannot be checked; look for extreme values in the log")
	}
	return m, answer, err
}

func (e *estimation) answer(d Data, report *Report) (plugin.Fit, error) {
	_, answer, err := e.fit(d)
	if err != nil {
		return plugin.Fit{}, err
	}
	return answer(report), nil
}

// estimate applies the remedies, and tests for a change. If the cost changed, it returns the fit to the last stretch.
func (e *estimation) estimate(d Data, report *Report) (plugin.Fit, error) {
	d, m, answer, err := e.remedied(d, report)
	if err != nil {
		return plugin.Fit{}, err
	}
	if len(d.Reading.Unsound) > 0 { // a log that is misread may seem to change too
		return report.finish(answer(report)), nil
	}
	if w := m.onlyRate(); w.Code != "" {
		report.warnings = append(report.warnings, w)
		m.Reading.Unscaled = append(slices.Clone(d.Reading.Unscaled), w.Code)
		return report.finish(answer(report)), nil
	}
	first, rough, changed := m.findChange()
	if !changed {
		return report.finish(answer(report)), nil
	}
	history, since := e.history(d, m, first, rough, report)
	fit, err := e.answer(d.between(since, math.MaxInt), report)
	if err != nil {
		fit = answer(report)
		Withhold(fit.Cost)
		report.Warn("misfit", "learner.file", "The cost changed at step %d, and the rows since then are not enough for a fit of their own (%v). "+
			"Watch the learner for longer.", since, err)
	}
	fit.History = history
	return report.finish(fit), e.ctx.Err()
}

// remedied takes out the biases that can be: those of shuffled epochs, and of noise on θ. It returns the rows with their fit.
func (e *estimation) remedied(d Data, report *Report) (_ Data, m *Model, answer Answer, err error) {
	told := d.Reading.Epochs != nil
	if d.Theta.Dim <= MostDims && !d.Reading.ScaleUnknown {
		d = d.inEpochs(FitAffine(d)(d.Theta))
	}
	m, answer, err = e.fit(d)
	// The estimator's own model may show epochs that the pilot hid, and then how much of their noise cancels.
	for round := 0; round < 2 && err == nil; round++ {
		const noticed = 0.2 // batches
		better := d.inEpochs(m.Predict(d))
		if math.Abs(better.pool-d.pool) < noticed {
			break
		}
		d = better
		m, answer, err = e.fit(d)
	}
	if d.Shuffled() {
		source := "The noise shows that the batches came"
		if told {
			source = "The batches came"
		}
		report.Note("%s in shuffled epochs of %d steps. The bias that those cause was taken out.", source, d.Reading.Epochs.Steps())
	}
	if err != nil || !m.NoisyWeights() {
		return d, m, answer, err
	}
	report.Note("The logged weights have noise of their own, such as rounding. That would bias the fit, so each row was placed by the rows before it.")
	logged := d
	for round := 0; round < 2 && err == nil; round++ { // the rows are moved along the model, so a better one moves them better
		d = m.instrumented(logged)
		m, answer, err = e.fit(d)
	}
	return d, m, answer, err
}

// Withhold makes a fit claim nothing.
func Withhold(cost *plugin.FittedCost) {
	cost.Support, cost.Minima = []plugin.Region{{Points: [][]float64{}}}, []plugin.Minimum{}
	cost.Factor, cost.Text, cost.Undetermined = nil, "", nil
	for k := range cost.Params {
		p := &cost.Params[k]
		p.Undetermined, p.Data = true, make([]float64, len(p.Data))
	}
}
