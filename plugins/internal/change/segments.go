package change

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// An Estimator is what it takes to fit a cost stretch by stretch.
type Estimator struct {
	// Fit fits some rows. It also returns the fit as a model, or nil if that cannot be tested.
	Fit func(regress.Data, *regress.Report) (plugin.Fit, *Model, error)
	// Model is the same, without the work that only a finished fit needs.
	Model   Fitter
	Reading plugin.Reading
}

// Segment fits all the rows. If the cost changed, it returns the fit to the last stretch, with the others in it.
func (e Estimator) Segment(d regress.Data, report *regress.Report) (plugin.Fit, error) {
	ofWhole := report.Apart()
	whole, model, err := e.Fit(d, ofWhole)
	if err != nil || model == nil || model.Residuals.Len() < 2*fewest {
		return ofWhole.Finish(whole), err
	}
	t := newTimeline(model)
	first, ok := t.find()
	if ok && e.Reading.Averaged && e.onlyRate(d, model, first.Step) {
		ofWhole.Warn("rate-change", "learner.step_size", "The steps and their noise change size together, most clearly at step %d. That is how a change of "+
			"learning rate looks, and it is no change of cost. Log the rate, and give its column as learner.step_size.", first.Step)
		ok = false
	}
	if !ok {
		return ofWhole.Finish(whole), nil
	}
	history := &plugin.History{Changes: split(d, first, e.Model)}
	// A model that is wrong looks different wherever the learner goes. Unless time alone mends it, only a sudden change counts.
	if !t.Rough && !supported(whole.Cost) {
		if steadied, _, err := e.Fit(t.steadied(history.Changes), report.Apart()); err != nil || !supported(steadied.Cost) {
			model.Rough = true
			t = newTimeline(model)
			if first, ok = t.find(); !ok {
				return ofWhole.Finish(whole), nil
			}
			history.Changes = []result.Change{first}
		}
	}
	from, to := t.steps[0], t.steps[len(t.steps)-1]
	if last := history.Changes[len(history.Changes)-1]; t.gradual(history.Changes) {
		history.Changes = []result.Change{{Step: last.Step, Low: from, High: to, Gradual: true}}
	}
	history.Curves = t.curves(history.Changes)
	for _, c := range history.Changes {
		segment := plugin.Segment{From: from, To: c.Step - 1}
		if fit, _, err := e.Fit(between(d, from, c.Step), report.Apart()); err == nil {
			segment.Cost = fit.Cost
		}
		history.Earlier, from = append(history.Earlier, segment), c.Step
	}
	fit, _, err := e.Fit(between(d, from, to+1), report)
	if err != nil {
		fit, report = whole, ofWhole
		report.Warn("misfit", "learner.file", "The cost changed at step %d, and the rows since then are not enough for a fit of their own (%v). "+
			"So this fit mixes both costs. Watch the learner for longer.", from, err)
	}
	history.Until, fit.History = to, history
	return report.Finish(fit), nil
}

func supported(cost *plugin.FittedCost) bool { return len(cost.Support[0].Points) > 0 }
