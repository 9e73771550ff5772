package fit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
)

// MDP is the study of a fitted C(s,a). It finds the best policy, and scores the fit if the true costs are known.
type MDP struct{}

func (MDP) Applies(in *study.Input) bool { return in.Fit != nil && in.Fit.MDP != nil }

func (MDP) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	fit, truth := in.Fit.MDP, in.Scenario.Problem.Spec.MDP
	policy := findPolicy(fit, truth)
	m := &result.MDP{
		States: policy.states, Actions: policy.actions,
		Advantages: fit.Advantages, AdvantagesSE: fit.AdvantagesSE,
		WeightDecay: fit.WeightDecay, WeightDecaySE: fit.WeightDecaySE, Constraints: fit.Constraints,
		ScaleUnknown: fit.ScaleUnknown, Check: fit.Check, Learner: fit.Learner,
		Note:          strings.TrimSpace(in.Fit.Note + " " + in.Learner.Caveat),
		RelativeError: study.Unknown, Regret: study.Unknown, UniformRegret: study.Unknown, Correlation: study.Unknown,
	}
	found.MDP = m
	if truth != nil {
		m.Available = truth.Available
	}
	policy.describe(m)
	policy.describeLosses(m)
	if fit.Habit != nil {
		m.Habit = policy.habit(m)
		policy.settle(m, in.Rows)
		warnOfHabit(in, &found)
	} else {
		policy.warn(in, &found)
	}
	if !slices.ContainsFunc(slices.Concat(m.Advantages...), result.Number.Known) {
		return found, nil
	}
	if places := in.Scenario.Positions; places != nil {
		found.Draw("answer", drawMap(m, &truth.Dynamics, places))
	}
	if truth != nil && truth.Cost != nil {
		policy.score(m)
		found.Draw("advantages", drawAgainstTruth(m))
	}
	if truth != nil && truth.Constraints != nil {
		m.Optima = policy.optima()
	}
	found.Draw("answer", drawAdvantages(m, policy.visits()))
	if fit.Paths != nil {
		found.Draw("advantages", drawPaths(m, fit.Paths))
	}
	return found, nil
}

// checkMDP refuses a fit whose tables do not suit the scenario's MDP, or its own world.
func checkMDP(fit *plugin.FittedMDP, given *problem.MDP) error {
	var states, actions int
	switch w := fit.World; {
	case (w == nil) == (given == nil):
		return errors.New(`it is that of an MDP, so it must have a "world" if, and only if, the scenario has no MDP`)
	case w == nil:
		states, actions = len(given.States), len(given.Actions)
	case !sound(w):
		return errors.New("its world must have a discount below 1, a start and choices for each state, and moves among those states")
	default:
		states, actions = len(w.States), len(w.Actions)
	}
	tables := [][][]result.Number{fit.Advantages, fit.AdvantagesSE}
	if fit.Costs != nil {
		tables = append(tables, fit.Costs)
	}
	for _, table := range tables {
		if len(table) != states || slices.ContainsFunc(table, func(row []result.Number) bool { return len(row) != actions }) {
			return fmt.Errorf("the advantages, their errors and any costs must be %d states by %d actions", states, actions)
		}
	}
	if slices.ContainsFunc(fit.Factor, func(row []float64) bool { return len(row) != states*actions }) {
		return errors.New("each row of its factor must have a number for each state and action")
	}
	if h := fit.Habit; h != nil && (len(h.Early) != states*actions || len(h.Late) != states*actions || len(h.All) != states*actions) {
		return errors.New("its habit must have an early, a late and a whole count for each state and action")
	}
	for _, p := range fit.Paths {
		if p.Pair < 0 || p.Pair >= states*actions || len(p.Observed) != len(p.Episodes) || len(p.Predicted) != len(p.Episodes) {
			return errors.New("each of its paths must have a pair, and as many observed and predicted shares as episodes")
		}
	}
	for name, w := range fit.Weights {
		if len(w.Value) != 1 || len(w.SE) != 1 {
			return fmt.Errorf("its weight %s must have one value and one se", name)
		}
	}
	return nil
}

func sound(w *plugin.World) bool {
	states, actions := len(w.States), len(w.Actions)
	ok := states*actions > 0 && len(w.Start) == states && len(w.Choices) == states && w.Discount >= 0 && w.Discount < 1
	for s, pairs := range w.Choices {
		ok = ok && !slices.ContainsFunc(pairs, func(pair int) bool { return pair < s*actions || pair >= (s+1)*actions })
	}
	totals := map[int]float64{}
	for _, m := range w.Moves {
		totals[m.Pair] += m.Chance
		ok = ok && m.Pair >= 0 && m.Pair < states*actions && m.Next >= 0 && m.Next < states && m.Chance >= 0 && totals[m.Pair] < 1+1e-6
	}
	return ok
}
