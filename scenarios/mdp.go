package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/internal/labels"
)

func (s section) mdp() *problem.MDP {
	s = s.with(keys["problem.mdp"]...)
	m := &problem.MDP{WeightDecay: get[float64](s, "weight_decay")}
	m.Discount, m.States, m.Actions = get[float64](s, "discount"), s.labels("states"), s.labels("actions")
	otherCosts := map[string][][]float64{}
	if s.has("table") {
		if s.has("transitions") || s.has("cost") || s.has("reward") {
			s.failf("table", "stands in place of transitions and cost; keep one or the other")
		}
		s.check("table", s.readMDP(m, get[string](s, "table"), s.constraintColumns(), otherCosts))
	} else {
		s.inlineMDP(m)
		s.check("transitions", checkLaws(m, make([]float64, len(m.States)*len(m.Actions))))
	}
	m.Start = s.firstState(m.States)
	s.constraints(m, otherCosts)
	if missing := len(m.States)*(len(m.Actions)-1) - m.Dim(); missing > 0 {
		s.notes = append(s.notes, fmt.Sprintf("%d of the MDP's %d pairs of a state and an action have no transitions, so those actions are not available there",
			missing, len(m.States)*len(m.Actions)))
	}
	return m
}

// checkLaws checks that each law of the next state sums to 1, together with the pair's chance of ending the episode.
// A pair that has neither is an action that its state does not offer.
func checkLaws(m *problem.MDP, ending []float64) error {
	misspelt := cmp.Or(labels.NearDuplicate("states", m.States), labels.NearDuplicate("actions", m.Actions))
	if misspelt != "" {
		misspelt = "; " + misspelt
	}
	available := rows(make([]bool, len(ending)), len(m.Actions))
	for i, state := range m.States {
		for a, action := range m.Actions {
			law := append(slices.Clone(m.Transitions[i][a]), ending[i*len(m.Actions)+a])
			if available[i][a] = slices.Max(law) > 0 || slices.Min(law) < 0; !available[i][a] && misspelt == "" {
				m.Available = available
			} else if err := sumsToOne(law); err != nil {
				return fmt.Errorf("the law of the next state after the action %q in the state %q %v%s", action, state, err, misspelt)
			}
		}
		if !slices.Contains(available[i], true) {
			return fmt.Errorf("the state %q has no action; a final state needs rows that lead back to it, or a column terminated%s",
				state, spell.Suggest(state, slices.Delete(slices.Clone(m.States), i, i+1)))
		}
	}
	if m.Dim() == 0 {
		return errors.New("no state offers two actions, so there is nothing to learn")
	}
	return nil
}

func (s section) labels(key string) []string {
	names := get[[]string](s, key)
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		s.failf(key, "holds a name twice")
	}
	return names
}

func checkSize(states, actions int) error {
	switch {
	case actions < 2:
		return fmt.Errorf("an MDP needs at least two actions, or there is nothing to learn")
	case states > maxStates:
		return fmt.Errorf("there are %d states, above the limit of %d", states, maxStates)
	case states*states*actions > maxTransitions || states*(actions-1) > 10_000:
		return fmt.Errorf("%d states and %d actions pass the limit of %g transitions or 10000 parameters", states, actions, maxTransitions)
	}
	return nil
}

func (s section) inlineMDP(m *problem.MDP) {
	key := s.firstOf("cost", "reward")
	if !s.has("transitions") || s.has("cost") && s.has("reward") {
		s.failf("", "needs a table, or transitions with at most one of cost and reward")
	}
	moves := s.array("transitions")
	if len(moves.Shape) != 3 || moves.Shape[0] != moves.Shape[2] {
		s.failf("transitions", "has the shape %v, but must be [state][action][next state]", moves.Shape)
	}
	states, actions := moves.Shape[0], moves.Shape[1]
	s.check("transitions", checkSize(states, actions))
	name := func(key string, given []string, n int) []string {
		if given != nil && len(given) != n {
			s.failf(key, "has %d names, but transitions has %d %s", len(given), n, key)
		}
		for len(given) < n {
			given = append(given, strconv.Itoa(len(given)))
		}
		return given
	}
	m.States, m.Actions = name("states", m.States, states), name("actions", m.Actions, actions)
	m.Transitions = rows(rows(moves.Data, states), actions)
	if key == "" {
		return
	}
	cost := s.array(key)
	if !slices.Equal(cost.Shape, moves.Shape[:2]) {
		s.failf(key, "has the shape %v, but must be [state][action], which is %v", cost.Shape, moves.Shape[:2])
	}
	if key == "reward" {
		for i, v := range cost.Data {
			cost.Data[i] = 0 - v
		}
	}
	m.Cost = rows(cost.Data, actions)
}

func rows[T any](flat []T, width int) [][]T { return slices.Collect(slices.Chunk(flat, width)) }

func (s section) firstState(states []string) []float64 {
	switch v := s.raw("start").(type) {
	case nil:
		return slices.Repeat([]float64{1 / float64(len(states))}, len(states))
	case string, int64:
		name, law := fmt.Sprint(v), make([]float64, len(states))
		if !slices.Contains(states, name) && strings.ContainsAny(name, "./") {
			law, err := s.readStart(s.checkFile("start", s.locate("start", name)), states)
			s.check("start", err)
			return law
		} else if !slices.Contains(states, name) {
			s.failf("start", "there is no state %q%s", name, spell.Suggest(name, states))
		}
		law[slices.Index(states, name)] = 1
		return law
	}
	law := s.array("start")
	if !slices.Equal(law.Shape, []int{len(states)}) {
		s.failf("start", "must be one state's name, a file, or %d probabilities", len(states))
	}
	s.check("start", sumsToOne(law.Data))
	return law.Data
}

func (s section) positions(states []string) (places [][2]float64) {
	if _, byName := s.raw("positions").(map[string]any); byName {
		named := s.sub("positions")
		for _, name := range named.names() {
			if !slices.Contains(states, name) {
				named.failf(name, "there is no such state%s", spell.Suggest(name, states))
			}
		}
		for _, state := range states {
			if !named.has(state) || !slices.Equal(named.array(state).Shape, []int{2}) {
				s.failf("positions", "needs an [x, y] for the state %q", state)
			}
			places = append(places, [2]float64(named.array(state).Data))
		}
	} else if all := s.array("positions"); slices.Equal(all.Shape, []int{len(states), 2}) {
		for _, pair := range rows(all.Data, 2) {
			places = append(places, [2]float64(pair))
		}
	} else {
		s.failf("positions", "must be a table of STATE = [x, y], or one [x, y] for each of the %d states", len(states))
	}
	for i, place := range places {
		if first := slices.Index(places, place); first < i {
			s.failf("positions", "puts the states %q and %q in one place", states[first], states[i])
		}
	}
	return places
}
