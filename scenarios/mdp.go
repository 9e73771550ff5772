package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/framework/table"
)

func (s section) mdp() *problem.MDP {
	s = s.with(keys["problem.mdp"]...)
	m := &problem.MDP{WeightDecay: get[float64](s, "weight_decay")}
	m.Discount, m.States, m.Actions = get[float64](s, "discount"), s.labels("states"), s.labels("actions")
	from := "transitions"
	if s.has("table") {
		from = "table"
		if s.has("transitions") || s.has("cost") || s.has("reward") {
			s.failf("table", "stands in place of transitions and cost; keep one or the other")
		}
		s.check("table", readMDP(m, get[string](s, "table")))
	} else {
		s.inlineMDP(m)
	}
	for i, state := range m.States {
		for a, action := range m.Actions {
			if err := sumsToOne(m.Transitions[i][a]); err != nil {
				advice := ""
				if slices.Max(m.Transitions[i][a]) == 0 {
					advice = "; a final state needs rows that lead back to it"
				}
				s.failf(from, "the law of the next state after the action %q in the state %q %v%s", action, state, err,
					advice)
			}
		}
	}
	m.Start = s.firstState(m.States)
	return m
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
		if !slices.Contains(states, name) {
			s.failf("start", "there is no state %q%s", name, spell.Suggest(name, states))
		}
		law[slices.Index(states, name)] = 1
		return law
	}
	law := s.array("start")
	if !slices.Equal(law.Shape, []int{len(states)}) {
		s.failf("start", "must be one state's name, or %d probabilities", len(states))
	}
	s.check("start", sumsToOne(law.Data))
	return law.Data
}

// readMDP reads a table of transitions. Rows that repeat one add up.
func readMDP(m *problem.MDP, path string) error {
	t, err := table.Open(path)
	if err != nil {
		return err
	}
	sign, names := 1.0, []string{"state", "action", "next_state", "probability", "cost"}
	if _, err := t.Find("reward"); err == nil {
		if _, err := t.Find("cost"); err == nil {
			return fmt.Errorf("%s has both a cost and a reward column; keep one", path)
		}
		sign, names[4] = -1, "reward"
	} else if _, err := t.Find("cost"); err != nil {
		names = names[:4]
	}
	at := make([]int, len(names))
	for i, name := range names {
		if at[i], err = t.Find(name); err != nil {
			return err
		}
	}
	columns, err := t.Read(at[3:], at[:3])
	if err = cmp.Or(err, table.Faults(columns)); err != nil {
		return err
	}
	state, action, next := columns[at[0]], columns[at[1]], columns[at[2]]
	if m.States == nil {
		m.States = ordered(slices.Concat(state.Labels, next.Labels))
	}
	if m.Actions == nil {
		m.Actions = ordered(action.Labels)
	}
	states, actions := len(m.States), len(m.Actions)
	if err := checkSize(states, actions); err != nil {
		return err
	}
	m.Transitions = rows(rows(make([]float64, states*actions*states), states), actions)
	if len(at) > 4 {
		m.Cost = rows(make([]float64, states*actions), actions)
	}
	for row, p := range columns[at[3]].Values {
		var index [3]int
		for i, known := range [][]string{m.States, m.Actions, m.States} {
			c := columns[at[i]]
			label := plain(c.Labels[int(c.Values[row])])
			index[i] = slices.Index(known, label)
			if index[i] < 0 {
				return fmt.Errorf("%s, column %q: %q is not among the names given%s", t.Where(row), names[i], label, spell.Suggest(label, known))
			}
		}
		if p < 0 || p > 1+1e-6 {
			return fmt.Errorf(`%s, column "probability": %v is not between 0 and 1`, t.Where(row), p)
		}
		m.Transitions[index[0]][index[1]][index[2]] += p
		if m.Cost != nil {
			m.Cost[index[0]][index[1]] += sign * p * columns[at[4]].Values[row]
		}
	}
	return nil
}

// plain spells a number in one way, so that 1 and 1.0 are one state.
func plain(label string) string {
	if v, err := strconv.ParseFloat(label, 64); err == nil && v-v == 0 {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return label
}

// ordered returns the distinct labels: by value if all are numbers, and otherwise as they came.
func ordered(labels []string) (out []string) {
	values, numbers := map[string]float64{}, true
	for _, label := range labels {
		if _, seen := values[plain(label)]; !seen {
			v, err := strconv.ParseFloat(label, 64)
			out, values[plain(label)], numbers = append(out, plain(label)), v, numbers && err == nil
		}
	}
	if numbers {
		slices.SortFunc(out, func(a, b string) int { return cmp.Compare(values[a], values[b]) })
	}
	return out
}
