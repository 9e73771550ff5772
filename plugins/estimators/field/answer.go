package field

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/english"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// An answer is a fit to some rows that is yet to be finished.
type answer struct {
	family string
	space  space
	data   infer.Data
	whole  neighbourhood
	free   *infer.Free // of all the rows, as the suspects see it
	model  *infer.Model

	findings []infer.Finding
	report   *infer.Report
}

func (a *answer) finish(report *infer.Report) plugin.Fit {
	a.report, a.findings = report, a.model.Examine(infer.Suspects())
	best := choose(a.data, a.family, a.free.Gradients(a.data.Theta)).crossChecked()
	if a.family == "auto" && best.check.HeldOut.Explained < 0 { // it has run wild between the rows
		if bowl := chooseQuadratic(a.data).crossChecked(); bowl.check.HeldOut.Explained > 0 && bowl.undetermined == nil {
			best = bowl
		}
	}
	if best.established() { // it fits better than the free fit, whose own small errors the suspects pick up
		a.findings = slices.DeleteFunc(a.findings, func(f infer.Finding) bool { return !f.Significant || f.Share < infer.Tolerance })
	}
	final := a.whereItHolds(best)
	cost := final.cost(final.data, final.noise)
	infer.Widen(cost, a.widening(final))
	cost.Projection, cost.Support = a.space.projection, append([]plugin.Region{infer.Cover(final.data)}, final.bounds...)
	fit := plugin.Fit{Model: final.name(), Used: final.data.Len(), Cost: cost, HeldOut: final.check.HeldOut}
	switch {
	case len(a.model.Reading.Unsound) > 0 || a.circles() || a.fails(final):
		infer.Withhold(cost)
	case final.undetermined != nil:
		a.warnOfFlat(cost, final.undetermined)
	default:
		cost.Minima = a.minima(best)
	}
	a.doubtScale(cost)
	return fit
}

// widening returns the factor by which the whole picture's errors must grow, to hold its own error and the suspects' moves.
func (a *answer) widening(final *checked) float64 {
	own := max(final.widening, a.model.Widening())
	if a.model.Noiseless() && !final.established() {
		// Its own error is then all there is. A new run strays further from the rows than those held out, most of which lie near the minimum.
		const straying = 2
		own *= straying
	}
	return math.Hypot(own, a.model.Doubt(a.findings)/math.Sqrt(final.freedom()))
}

// whereItHolds returns a model of all the rows or, if that fails, of those near the minimum.
func (a *answer) whereItHolds(best *checked) *checked {
	if !best.check.Fails(infer.Tolerance) || a.space.partial || a.family != "auto" && a.family != "quadratic" || len(best.attractors()) > 1 {
		return best
	}
	core := findCore(best)
	if core == nil {
		return best
	}
	a.report.Note("No one formula holds everywhere that the learner went. So it was fitted to the %s of %s rows that lie nearest the minimum, "+
		"and its support is that region.", english.Count(core.data.Len()), english.Count(best.data.Len()))
	return core
}

// fails warns of a model that is too far off for wider errors to hold, and reports whether it is.
func (a *answer) fails(final *checked) bool {
	const hopeless = 0.3 // as a share of the gradients' size
	missed := 100 * final.check.HeldOut.Systematic
	if a.space.partial && final.check.Fails(infer.Tolerance) {
		a.report.Warn("misfit", "",
			"Within its leading directions, the model misses held-out gradients by at least %.0f%% of their size, beyond noise. The directions that were "+
				"left out can cause that, so the fit is kept, with wider error bars. Take it as a sketch.", missed)
	}
	if a.space.partial || !final.check.Fails(hopeless) {
		return false
	}
	advice := "The steps may not be plain gradient steps. If you know the cost's formula, give it (--cost, for the estimator parametric)."
	if a.family != "auto" {
		advice = `Set model = "auto".`
	}
	a.report.Warn("misfit", "model",
		"The model does not explain held-out gradients anywhere: beyond noise, it is off by at least %.0f%% of their size. So no point is supported. %s", missed, advice)
	return true
}

// circles warns if the steps have a rotation in them, and reports whether they do.
func (a *answer) circles() bool {
	share := rotation(a.free, a.model)
	if share == 0 || a.space.partial { // the directions that are left out act on those that are kept
		return false
	}
	a.report.Warn("not-a-gradient", "",
		"The learner's steps circle: %.0f%% of their size is a rotation, which no cost can cause. That is how a game looks, such as descent "+
			"on some coordinates with ascent on others. It also comes from a different learning rate for each coordinate, as in Adam. "+
			"Fit each player's coordinates apart, or log the gradients themselves. If they are logged, check that they are reset to 0 at each step.", 100*share)
	return true
}

func (a *answer) warnOfFlat(cost *plugin.FittedCost, directions []vec.Row) {
	var names []string
	for _, v := range directions {
		cost.Undetermined = append(cost.Undetermined, a.space.direction(v))
		names = append(names, a.report.Direction(a.space.direction(v)))
	}
	advice := "Log more runs from scattered starts"
	if a.stillDescending() {
		advice = "The runs were still going downhill when they ended, so train longer, or log more runs from scattered starts"
	}
	a.report.Warn("flat-direction", "",
		"The cost's curvature is undetermined along %d of its %d directions (%s), so no minimum is given. Either the cost is level there, or the "+
			"learner's few paths do not show it. %s. Or give the cost's formula (--cost, for the estimator parametric).",
		len(names), a.data.Theta.Dim, infer.Some(names), advice)
}

// doubtScale widens the errors by how far the cost may be off as a whole, and withholds the curvatures if that is unknown.
func (a *answer) doubtScale(cost *plugin.FittedCost) {
	doubt := a.scaleDoubt()
	if doubt == 0 || cost.Factor == nil {
		return
	}
	var whole vec.Row // every param is a weight of the cost
	for k, p := range cost.Params {
		whole = append(whole, p.Data...)
		cost.Params[k].Undetermined = doubt >= 1
	}
	whole.Affine(doubt, whole, 0)
	cost.Factor = append(cost.Factor, whole)
	for k, m := range cost.Minima {
		for i, curvature := range m.Curvatures {
			m.CurvaturesSE[i] = result.Number(math.Hypot(float64(m.CurvaturesSE[i]), doubt*float64(curvature)))
		}
		if doubt >= 1 {
			unknown := slices.Repeat([]result.Number{result.Number(math.NaN())}, len(m.Curvatures))
			cost.Minima[k].Curvatures, cost.Minima[k].CurvaturesSE = unknown, unknown
		}
	}
}

// scaleDoubt returns the share by which the whole cost may be off, which is 1 if its scale is unknown.
//
// Over k steps at the rate η, a run closes the share s = 1 − (1 − ηH)ᵏ of its way. A difference of rows takes that for kηH.
func (a *answer) scaleDoubt() float64 {
	m, span := a.model, 0.0
	if len(m.Reading.Unscaled) > 0 {
		return 1
	}
	for j, weight := range m.Noise.Weight {
		if m.Reading.Averaged && m.Updates[j] > 1 {
			span += weight * m.Rate[j] * (m.Updates[j] - 1) / float64(m.Len())
		}
	}
	if !(span > 0) {
		return 0
	}
	closed := min(1, span*steepest(a.free))
	return min(1, -math.Log1p(-closed)/closed-1)
}
