package infer

import (
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/result"
)

const (
	// FalseAlarms is the chance that any of a set of tests fails on a sound log. Each gets an equal part of it (Bonferroni).
	FalseAlarms = 0.01
	// hint is the p-value below which a suspect begins to widen the errors, though nothing is said of it.
	hint = 0.02
	// likelyHint is the same for a suspect that is often guilty.
	likelyHint = 0.15
	// Clearly is the number of standard errors at which one figure is not 0. That is FalseAlarms over twenty figures.
	Clearly = 3.5
	// Tolerance is the error, as a share of the gradients' size, up to which a model is taken to explain them.
	Tolerance = 0.03
	// mostOf is the share of what the best suspect explains, from which another explains as much.
	mostOf = 0.85
)

// A Suspect is a way in which the model may be wrong: a few further regressors, with its words.
type Suspect struct {
	// Terms returns the regressors, or none if the suspect does not apply.
	Terms func(*Model) Terms
	// Blame words a trial in which the suspect mattered. It is nil, or returns no code, if that names no cause.
	Blame func(*Model, Trial) result.Warning
	// Wanders says that its terms could follow a random walk. A walk seems to be held in wherever it happens to
	// stay put (Dickey and Fuller), which makes the statistic up to three times too large in a single run.
	Wanders bool
	// Likely says that the fault is common, and has one weight, so that a weaker hint of it is worth allowing for.
	Likely bool
	// statistic, if set, replaces the trial's own.
	statistic func(*Model, Trial) float64
	// moves returns the ways in which the model's weights may be off, if its trial's Shift is not the only one.
	moves func(*Model, Trial) []*mat.Dense
}

// Suspects returns those of any fit. The first ones name a cause, and the others catch what nobody thought of.
func Suspects() []Suspect {
	return []Suspect{
		memory(), otherWeights(), hiddenRate(), separateRuns(), cancelling(),
		earlierResiduals(), earlierPlace(), sameBatch(), byRate(),
	}
}

// A Finding is a suspect that the data hint at.
type Finding struct {
	Trial
	Suspect
	Significant bool
	// Moves are the ways in which the model's weights may be off because of it. Each is one standard error.
	Moves []*mat.Dense
}

// Examine lets in each suspect by itself.
func (m *Model) Examine(suspects []Suspect) (found []Finding) {
	for _, s := range suspects {
		terms := s.Terms(m)
		if terms.Untied.Dim+len(terms.Tied) == 0 {
			continue
		}
		f := Finding{Trial: m.LetIn(terms), Suspect: s}
		if s.statistic != nil {
			f.Statistic = min(f.Statistic, s.statistic(m, f.Trial))
		} else if s.Wanders {
			f.Statistic /= 1 + 2/float64(m.Runs())
		}
		f.P = survival(f.Statistic, f.Freedom)
		// With no noise, a free fit's own error is beyond chance however small it is. Its errors already carry that.
		// A small share counts only if the suspect explains nearly all that is left.
		slight := m.untied.Dim > 0 && f.Share < Tolerance/3 && f.Gain < mostOf*Squares(m.residuals).Sum()
		hint := hint
		if s.Likely {
			hint = likelyHint
		}
		if !(f.P < hint) || slight {
			continue
		}
		f.Significant, f.Moves = f.P < FalseAlarms/float64(len(suspects)), []*mat.Dense{mat.DenseCopyOf(f.Shift)}
		if s.moves != nil {
			f.Moves = append(f.Moves, s.moves(m, f.Trial)...)
		}
		// A move counts in full only once the statistic is far past the hint, so that the errors do not leap there.
		excess := (f.Statistic - distuv.ChiSquared{K: f.Freedom}.Quantile(1-hint)) / (f.Statistic - f.Freedom)
		for _, move := range f.Moves {
			move.Scale(min(1, 2*excess), move)
		}
		found = append(found, f)
	}
	return found
}

// Cause returns the warning for some findings that matter, or none if there are none.
// It names the first cause that explains most of what the best of them does.
func (m *Model) Cause(found []Finding) (w result.Warning, named bool) {
	best := 0.0
	for _, f := range found {
		best = max(best, f.Share)
	}
	for _, f := range found {
		if f.Blame != nil && f.Share >= mostOf*best {
			if w = f.Blame(m, f.Trial); w.Code != "" {
				return w, true
			}
		}
	}
	return result.Warning{
		Code: "unexplained", Key: "learner.file",
		Text: "The noise of each step can be foretold from what came before, so the model of this training does not account for the log. " +
			"No usual cause explains that. Check that the log has each step's own weights, gradients and learning rate, " +
			"that nothing else moved the weights, and that the batches came in a random order.",
	}, false
}

// Blame warns of the findings that matter, unless the learner has already said what is wrong with the log.
func (r *Report) Blame(m *Model, found []Finding) {
	if len(found) > 0 && len(m.Reading.Unsound)+len(m.Reading.Unscaled) == 0 {
		w, _ := m.Cause(found)
		w.Text += " The errors allow for how far that could move the answer, and what it leaves too unsure is withheld."
		r.warnings = append(r.warnings, w)
	}
}
