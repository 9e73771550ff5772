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
	if len(m.Policy) > 0 && !slices.ContainsFunc(m.Policy, func(action string) bool { return action != "" }) {
		return "The cost behind the learner's choices could not be established."
	}
	if len(m.States) > 3 {
		return "The cost behind the learner's choices was fitted. " + countOfStates(m)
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

// countOfStates accounts for every state.
func countOfStates(m *result.MDP) string {
	var clear, tied, open, unknown int
	for s, actions := range m.Best {
		switch {
		case len(actions) == 0:
			unknown++
		case uncertain(m, s):
			open++
		case len(actions) > 1:
			tied++
		default:
			clear++
		}
	}
	parts := []string{fmt.Sprintf("Of the %s, one action is clearly best in %s", english.CountOf(len(m.States), "state"), english.Count(clear))}
	for i, text := range []string{"several are about as good in %s", "the data leave the best open in %s", "nothing is known of %s"} {
		if n := []int{tied, open, unknown}[i]; n > 0 {
			parts = append(parts, fmt.Sprintf(text, english.Count(n)))
		}
	}
	return list(parts, "and") + "."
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

// A mistake is an action that clearly loses against the best one.
type mistake struct {
	State, Best, Action, Loses string
	loss, se                   result.Number
}

// mistakes returns up to n of them, the costliest first. An old result has none.
func mistakes(m *result.MDP, n int) (all []mistake) {
	for s, row := range m.Losses {
		for a, loss := range row {
			if loss > 0 && !slices.Contains(m.Best[s], m.Actions[a]) {
				if least := m.LossesAtLeast[s][a]; least.Known() { // so that the table reads in order
					loss = least
				}
				all = append(all, mistake{m.States[s], bestActions(m, s), m.Actions[a], lossOf(m, s, a), loss, m.LossesSE[s][a]})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b mistake) int { return cmp.Compare(b.loss, a.loss) })
	return all[:min(n, len(all))]
}

// lossOf writes what an action loses, with its error or as a bound.
func lossOf(m *result.MDP, state, action int) string {
	if m.Policy[state] == m.Actions[action] {
		return "best"
	} else if least := m.LossesAtLeast[state][action]; least.Known() {
		return "at least " + rough(least)
	}
	return plusMinus(m.Losses[state][action], m.LossesSE[state][action])
}

// Mistakes returns what the learner avoids most.
func (v *runView) Mistakes() []mistake { return mistakes(v.MDP, 8) }

// Loss is lossOf, for the template.
func (v *runView) Loss(state, action int) string { return lossOf(v.MDP, state, action) }

// leaningAnswers says what the learner avoids most, unless the policy has been given in full, and sets the policy beside the agent's own.
func leaningAnswers(m *result.MDP) (all []string) {
	if worst := mistakes(m, 2); len(worst) > 0 && len(m.States) > 3 {
		opening := "Among the costliest mistakes"
		if len(worst) == 1 || worst[0].loss-worst[1].loss > 2*(worst[0].se+worst[1].se) {
			opening = "The costliest mistake"
		}
		all = append(all, fmt.Sprintf("%s is “%s” in the state “%s”.", opening, worst[0].Action, worst[0].State))
	}
	h := m.Habit
	if h == nil {
		return all
	}
	baseline := "The fitted policy is what the agent itself came to do."
	if len(h.Departures) > 0 {
		baseline = fmt.Sprintf("The fitted policy departs from what the agent came to do in %s.", english.CountOf(len(h.Departures), "state"))
	}
	if h.Open > 0 {
		baseline += fmt.Sprintf(" The agent spent %s of its time where the best action is open.", english.Percent(h.Open))
	}
	return append(all, baseline)
}

// A departure is a state where the fitted policy is not the agent's habit.
type departure struct {
	State, Habit, Fitted, Why string
	Time                      result.Number
}

// Departures returns those in the most visited states.
func (v *runView) Departures() (all []departure) {
	const most = 12
	m := v.MDP
	for _, d := range m.Habit.Departures[:min(most, len(m.Habit.Departures))] {
		habit, why := m.Habit.Policy[d.State], "The data cannot tell the two apart."
		if d.Clear {
			why = "The agent's action loses " + lossOf(m, d.State, slices.Index(m.Actions, habit)) + "."
		}
		if shares := english.Percent(d.Early) + " of its visits to " + english.Percent(d.Late); d.Late > d.Early+0.05 {
			why += " It was turning to the fitted one, from " + shares + "."
		} else {
			why += " The case for the fitted one rests on the fitted costs, and not on a turn towards it here."
		}
		all = append(all, departure{m.States[d.State], habit, m.Policy[d.State], why, m.Habit.Time[d.State]})
	}
	return all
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
	for i, one := range mistakes(v.MDP, 6) {
		if i == 0 {
			fmt.Fprint(t, "\n  in the state\tthe best action\tanother\twhich loses\n")
		}
		fmt.Fprintf(t, "  %s\t%s\t%s\t%s\n", oneLine(one.State), oneLine(one.Best), oneLine(one.Action), one.Loses)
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
		fmt.Fprintf(w, "\n  %s\n", oneLine("The learner was taken for "+v.Tabular().Model+"."))
		fmt.Fprintf(w, "  %s\n", oneLine(strings.TrimSpace("The scale of these numbers cannot be known. "+v.MDP.Note)))
	}
}
