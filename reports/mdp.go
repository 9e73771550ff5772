package reports

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
)

func policyAnswer(m *result.MDP) string {
	if len(m.States) > 3 {
		clear := 0
		for s, actions := range m.Best {
			if len(actions) == 1 && !uncertain(m, s) {
				clear++
			}
		}
		return fmt.Sprintf("The cost behind the learner's choices was fitted, and under it one action is clearly best in %s of the %s.",
			english.Count(clear), english.CountOf(len(m.States), "state"))
	}
	var parts []string
	for s, state := range m.States {
		parts = append(parts, fmt.Sprintf("“%s” in the state “%s”", strings.Join(bestOf(m, s), "” or “"), state))
	}
	fitted := "cost"
	if len(m.Constraints) > 0 {
		fitted = "cost and any budgets"
	}
	return "Under the " + fitted + " fitted to the learner, the best action is " + list(parts, "and") + "."
}

// budgetAnswers has a sentence for each constraint that the learner is under.
func budgetAnswers(m *result.MDP) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(m.Constraints)) {
		if c := m.Constraints[name]; c.Active && c.Budget.Known() {
			all = append(all, fmt.Sprintf("The learner has a budget of %s for “%s”.", plusMinus(c.Budget, c.BudgetSE), name))
		} else if c.Active {
			all = append(all, fmt.Sprintf("The learner has a budget for “%s”, whose size the data do not show.", name))
		}
	}
	return all
}

// Spendings returns the linear programmes' optima, and then each sampler's draws.
func (v *runView) Spendings() []result.Spending {
	all := slices.Clone(v.MDP.Optima)
	for _, s := range v.Samplers {
		if s.Spending != nil {
			all = append(all, *s.Spending)
		}
	}
	return all
}

// uncertain reports whether a state's best action rests on noise. An old result does not say.
func uncertain(m *result.MDP, state int) bool { return state < len(m.Uncertain) && m.Uncertain[state] }

// bestActions names the actions that are best in a state.
func bestActions(m *result.MDP, state int) string { return list(bestOf(m, state), "or") }

func bestOf(m *result.MDP, state int) []string {
	if state >= len(m.Best) || len(m.Best[state]) == 0 {
		return []string{"unknown"}
	}
	return m.Best[state]
}

// A leaning is an action that the learner clearly seeks or avoids in a state.
type leaning struct {
	Verb, State, Action string
	Advantage, SE       result.Number
}

// leanings returns up to n pairs with the lowest advantages, and then as many with the highest. Each is at least two standard errors from 0.
func leanings(m *result.MDP, n int) (all []leaning) {
	for _, sign := range []result.Number{-1, 1} {
		var found []leaning
		for s, row := range m.Advantages {
			for a, v := range row {
				if se := m.AdvantagesSE[s][a]; sign*v > 2*se {
					found = append(found, leaning{map[bool]string{true: "seeks", false: "avoids"}[sign < 0], m.States[s], m.Actions[a], v, se})
				}
			}
		}
		slices.SortStableFunc(found, func(a, b leaning) int { return cmp.Compare(sign*b.Advantage, sign*a.Advantage) })
		all = append(all, found[:min(n, len(found))]...)
	}
	return all
}

// Leanings returns what the learner seeks and avoids most.
func (v *runView) Leanings() []leaning { return leanings(v.MDP, 5) }

// leaningAnswers says what the learner seeks and avoids most, unless the policy has already been given in full.
func leaningAnswers(m *result.MDP) []string {
	var parts []string
	for _, l := range leanings(m, 1) {
		parts = append(parts, fmt.Sprintf("most %s “%s” in the state “%s”", l.Verb, l.Action, l.State))
	}
	if parts == nil || len(m.States) <= 3 {
		return nil
	}
	return []string{"The learner " + strings.Join(parts, ", and ") + "."}
}

// Tabular returns the estimator whose fit of the MDP the report shows.
func (v *runView) Tabular() fit {
	for _, name := range v.EstimatorOrder {
		if e := v.Estimators[name]; e.Origin == nil && e.Error == "" {
			return fit{Estimator: e, Name: name}
		}
	}
	return fit{Estimator: &result.Estimator{}}
}

// printMDP writes a fitted C(s,a) for the terminal.
func printMDP(w io.Writer, v *runView) {
	t := columns(w)
	for i, l := range leanings(v.MDP, 3) {
		if i == 0 {
			fmt.Fprint(t, "\n  the learner\taction\tin the state\tadvantage\n")
		}
		fmt.Fprintf(t, "  %s\t%s\t%s\t%s\n", l.Verb, oneLine(l.Action), oneLine(l.State), plusMinus(l.Advantage, l.SE))
	}
	t.Flush()
	for i, row := range v.Tabular().ParamRows() {
		if i == 0 {
			fmt.Fprint(t, "\n  feature\tits weight in the cost\n")
		}
		fmt.Fprintf(t, "  %s\t%s\n", oneLine(row.Name), plusMinus(row.Value, row.SE))
	}
	t.Flush()
	if v.MDP.ScaleUnknown {
		fmt.Fprintf(w, "\n  %s\n", oneLine("The scale of these numbers cannot be known. "+v.MDP.Note))
	}
}
