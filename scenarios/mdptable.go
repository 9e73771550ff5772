package scenarios

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/internal/labels"
)

// mdpColumns holds the place of each column in a table of transitions, or −1.
type mdpColumns struct {
	state, action, next, probability, cost, reward, ends int
}

func findMDPColumns(t *table.Table) (c mdpColumns, missing error) {
	needed := func(name string) int {
		i, err := t.Find(name)
		missing = cmp.Or(missing, err)
		return i
	}
	optional := func(name string) int {
		i, _ := t.Find(name)
		return i
	}
	c = mdpColumns{needed("state"), needed("action"), needed("next_state"), needed("probability"), optional("cost"), optional("reward"), optional("terminated")}
	if c.ends < 0 {
		c.ends = optional("done")
	}
	if c.cost >= 0 && c.reward >= 0 {
		return c, fmt.Errorf("%s has both a cost and a reward column; keep one", t.Path)
	}
	return c, missing
}

// readMDP reads a table of transitions. Rows that repeat one add up.
// The costs in the other columns go into a map, by the columns' names.
func (l *loader) readMDP(m *problem.MDP, path string, others []costColumn, otherCosts map[string][][]float64) error {
	t, err := table.Open(path)
	if err != nil {
		return err
	}
	at, err := findMDPColumns(t)
	if err != nil {
		return err
	}
	if l.Format1 && at.ends >= 0 {
		l.droppedEnds, at.ends = t.Names[at.ends], -1
	}
	paid, sign := at.cost, 1.0
	if at.reward >= 0 {
		paid, sign = at.reward, -1
	}
	named := []int{at.state, at.action, at.next}
	numbers := slices.DeleteFunc([]int{at.probability, paid, at.ends}, func(i int) bool { return i < 0 })
	otherAt := map[string]int{}
	for _, other := range others {
		otherAt[other.name], err = t.Find(other.name)
		other.constraint.check("cost", err)
		numbers = append(numbers, otherAt[other.name])
	}
	columns, err := t.Read(numbers, named)
	if err = cmp.Or(err, table.Faults(columns)); err != nil {
		return err
	}
	l.used["problem.mdp.table"] = t.Use(slices.Concat(named, numbers)...)
	l.notes = append(l.notes, t.Notes...)

	chances := columns[at.probability].Values
	ends := make([]float64, len(chances))
	if at.ends >= 0 {
		ends = columns[at.ends].Values
	}
	label := func(column, row int) string {
		return labels.Plain(columns[column].Labels[int(columns[column].Values[row])])
	}
	if m.States == nil { // a state that only ends episodes is none
		all := slices.Clone(columns[at.state].Labels)
		for row, end := range ends {
			if end == 0 {
				all = append(all, label(at.next, row))
			}
		}
		m.States = labels.Ordered(all)
	}
	if m.Actions == nil {
		m.Actions = labels.Ordered(columns[at.action].Labels)
	}
	states, actions := len(m.States), len(m.Actions)
	if err := checkSize(states, actions); err != nil {
		return err
	}
	m.Transitions = rows(rows(make([]float64, states*actions*states), states), actions)
	if paid >= 0 {
		m.Cost = rows(make([]float64, states*actions), actions)
	}
	for name := range otherAt {
		otherCosts[name] = rows(make([]float64, states*actions), actions)
	}
	ending := make([]float64, states*actions)
	for row, p := range chances {
		if p < 0 || p > 1+1e-6 {
			return fmt.Errorf(`%s, column "probability": %v is not between 0 and 1`, t.Where(row), p)
		} else if ends[row] != 0 && ends[row] != 1 {
			return fmt.Errorf("%s, column %q: %v is neither true nor false", t.Where(row), t.Names[at.ends], ends[row])
		}
		var index [3]int
		for i, known := range [][]string{m.States, m.Actions, m.States}[:3-int(ends[row])] {
			name := label(named[i], row)
			if index[i] = slices.Index(known, name); index[i] < 0 {
				return fmt.Errorf("%s, column %q: %q is not among the names given%s", t.Where(row), t.Names[named[i]], name, spell.Suggest(name, known))
			}
		}
		state, action := index[0], index[1]
		m.Transitions[state][action][index[2]] += p * (1 - ends[row])
		ending[state*actions+action] += p * ends[row]
		for name, column := range otherAt {
			otherCosts[name][state][action] += p * columns[column].Values[row]
		}
		if paid >= 0 {
			m.Cost[state][action] += sign * p * columns[paid].Values[row]
		}
	}
	return checkLaws(m, ending)
}

// readStart reads the first state's law, from a table with the columns state and probability.
func (l *loader) readStart(path string, states []string) ([]float64, error) {
	t, err := table.Open(path)
	if err != nil {
		return nil, err
	}
	state, errState := t.Find("state")
	chance, errChance := t.Find("probability")
	if err := cmp.Or(errState, errChance); err != nil {
		return nil, err
	}
	columns, err := t.Read([]int{chance}, []int{state})
	if err = cmp.Or(err, table.Faults(columns)); err != nil {
		return nil, err
	}
	l.notes = append(l.notes, t.Notes...)
	law := make([]float64, len(states))
	for row, p := range columns[chance].Values {
		name := labels.Plain(columns[state].Labels[int(columns[state].Values[row])])
		if !slices.Contains(states, name) {
			return nil, fmt.Errorf("%s: there is no state %q%s", t.Where(row), name, spell.Suggest(name, states))
		}
		law[slices.Index(states, name)] += p
	}
	return law, sumsToOne(law)
}
