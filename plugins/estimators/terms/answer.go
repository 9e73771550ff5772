package terms

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
)

// The picture of what is unexplained has at most so many rows and columns.
const (
	mostTensors   = 16
	mostStretches = 10
)

func (a *audit) Fit(context.Context) (plugin.Fit, error) {
	if len(a.Steps) == 0 {
		return plugin.Fit{}, errors.New("no step has been audited yet")
	}
	f := &plugin.FittedParams{Params: map[string]result.Param{}, Unexplained: a.unexplained()}
	f.Tests = []result.Test{a.gradientTest(), a.stepTest()}
	fit := plugin.Fit{Model: "a weighted sum of the terms", Params: f, Warnings: a.warnings()}
	var all []series
	var weighed, withheld, faint []string
	for k := range a.Terms {
		s := a.seriesOf(k)
		all, f.Params[s.term] = append(all, s), s.last().param()
		if s.steps == nil {
			withheld = append(withheld, s.term)
			continue
		}
		weighed, f.Curves = append(weighed, s.String()), append(f.Curves, s.curve())
		if sentence := s.missed(); sentence != "" {
			f.Missed = append(f.Missed, sentence)
		} else if s.faint() {
			faint = append(faint, s.term)
		}
	}
	a.explainWithheld(&fit, withheld)
	history(f, all, a.Steps[0].Step, a.Steps[len(a.Steps)-1].Step)
	f.Answer = answer(f.Missed, weighed, withheld, faint)
	return fit, nil
}

// answer gives the first expectation that failed, if any did, and otherwise the weights.
func answer(missed, weighed, withheld, faint []string) string {
	if missed != nil {
		return missed[0]
	}
	var sentences []string
	if weighed != nil {
		sentences = append(sentences, "In the loss that was applied, "+list(weighed)+".")
	}
	if faint != nil {
		sentences = append(sentences, "At its expected weight, "+list(faint)+" would be lost in rounding, so that was not checked.")
	}
	if withheld != nil {
		sentences = append(sentences, "No weight can be given for "+list(withheld)+".")
	}
	return strings.Join(sentences, " ")
}

func (a *audit) count(is func(verdict) bool) (n int) {
	for _, v := range a.Steps {
		if is(v) {
			n++
		}
	}
	return n
}

// warnings gives each kind once, in the words of the first step that drew it.
func (a *audit) warnings() (all []result.Warning) {
	mostlyBlind := 2*a.count(func(v verdict) bool { return v.Blind }) > len(a.Steps)
	given := map[string]int{} // the index of that step
	for i, v := range a.Steps {
		for _, w := range v.Warnings {
			if first, ok := given[w.Code]; ok && first < i || v.Blind && w.Code == "not-replayed" && !mostlyBlind {
				continue
			}
			given[w.Code] = i
			steps := a.count(func(v verdict) bool {
				return slices.ContainsFunc(v.Warnings, func(other result.Warning) bool { return other.Code == w.Code })
			})
			w.Text += fmt.Sprintf(" (Seen at %d of %s, first at step %d.)", steps, a.audited(), v.Step)
			all = append(all, w)
		}
	}
	return all
}

func (a *audit) audited() string { return english.CountOf(len(a.Steps), "audited step") }

// explainWithheld says why some terms have no weight, where no step's warning does. None can meet an expectation.
func (a *audit) explainWithheld(fit *plugin.Fit, withheld []string) {
	last := a.Steps[len(a.Steps)-1]
	whole := verdict{Allow: last.Allow}
	var alike []string
	for _, term := range withheld {
		k := slices.Index(a.Terms, term)
		dead := a.count(func(v verdict) bool { return v.Dead[k] }) == len(a.Steps)
		expected, isExpected := last.Expected[term]
		if dead && isExpected && expected == 0 {
			continue
		}
		what := "could not be weighed"
		if dead {
			what = "has no gradient"
			whole.warn("dead-term", "%s has no gradient at any audited step, so it trains nothing. It is detached, "+
				"computed under no_grad, or constant.", term)
		} else if a.count(func(v verdict) bool { return v.Explained && v.Left == nil && !v.Dead[k] }) > len(a.Steps)/2 {
			alike = append(alike, term)
		}
		if isExpected {
			sentence := fmt.Sprintf("%s %s, where a weight of %s was expected.", term, what, number(expected))
			fit.Params.Missed = append(fit.Params.Missed, sentence)
		}
	}
	if len(alike) == 1 {
		alike = append(alike, "the other terms")
	}
	if alike != nil {
		whole.warn("terms-alike", "%s cannot be told apart: the gradient of one is a weighted sum of the others', "+
			"to within rounding. Join them into one term.", list(alike))
	}
	fit.Warnings = append(fit.Warnings, whole.Warnings...)
}

func (a *audit) gradientTest() result.Test {
	t := result.Test{Name: "the gradients against the terms", Status: "passed"}
	var sound int
	var residual, tolerance float64
	for _, v := range a.Steps {
		if v.Explained && v.Left == nil {
			sound++
			residual, tolerance = max(residual, v.Residual), max(tolerance, v.Tolerance)
		}
	}
	blind := a.count(func(v verdict) bool { return v.Blind })
	t.Text = fmt.Sprintf("The terms explain each tensor's gradient at %d of %s.", sound, a.audited())
	if sound > 0 {
		t.Text += fmt.Sprintf(" There they leave at most %s of the whole, and rounding might leave %s.",
			percent(residual), percent(tolerance))
	}
	if blind > 0 {
		t.Text += fmt.Sprintf(" At %d, the loop's forward pass could not be had again.", blind)
	}
	if a.count(func(v verdict) bool { return v.Left != nil && !v.Blind }) > 0 {
		t.Status = "failed"
	} else if sound == 0 {
		t.Status = "not made"
	}
	return t
}

func (a *audit) stepTest() result.Test {
	t := result.Test{Name: "the steps against the gradients and the settings", Status: "passed"}
	followed := a.count(func(v verdict) bool { return v.Followed })
	t.Text = fmt.Sprintf("The weights moved as they should at the %s that could be followed.", english.CountOf(followed, "step"))
	if failed := a.count(func(v verdict) bool { return v.StepWarnings > 0 }); failed > 0 {
		t.Status, t.Text = "failed", fmt.Sprintf("Something was amiss at %d of %s.", failed, a.audited())
	} else if followed == 0 {
		t.Status, t.Text = "not made", "No step could be worked out. That takes an optimiser whose rule is known, and one more batch."
	}
	return t
}

// unexplained returns the greatest share in each stretch of steps, for the tensors that have the most.
func (a *audit) unexplained() *plugin.Shares {
	worst := map[string]float64{}
	for _, v := range a.Steps {
		for name, share := range v.Left {
			worst[name] = max(worst[name], share)
		}
	}
	if len(worst) == 0 {
		return nil
	}
	shares := &plugin.Shares{
		Parts:   largestFirst(worst)[:min(len(worst), mostTensors)],
		Caption: "What the terms leave of each tensor's gradient, beyond rounding, in percent of the whole gradient's length.",
	}
	shares.Percent = make([][]result.Number, len(shares.Parts))
	for stretch := range slices.Chunk(a.Steps, (len(a.Steps)+mostStretches-1)/mostStretches) {
		shares.Steps = append(shares.Steps, stretch[0].Step)
		for i, name := range shares.Parts {
			var most float64
			for _, v := range stretch {
				most = max(most, v.Left[name])
			}
			shares.Percent[i] = append(shares.Percent[i], result.Number(100*most))
		}
	}
	return shares
}
