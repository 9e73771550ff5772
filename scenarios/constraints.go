package scenarios

import (
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
)

const maxConstraints = 16

// constraintTables returns the table of each of an MDP's constraints.
func (s section) constraintTables() (all []section) {
	parent := s.sub("constraint")
	for _, name := range parent.names() {
		if _, ok := parent.raw(name).(map[string]any); !ok {
			parent.failf(name, "each constraint has a table of its own, such as [problem.mdp.constraint.fuel]")
		}
		all = append(all, parent.sub(name).with(keys["problem.mdp.constraint"]...))
	}
	if len(all) > maxConstraints {
		parent.failf("", "there are more constraints than the limit of %d", maxConstraints)
	}
	return all
}

// A costColumn is a column of an MDP's table that gives a constraint's cost.
type costColumn struct {
	constraint section
	name       string
}

// constraintColumns returns the columns that constraints name. Any other text is a formula for a matrix.
func (s section) constraintColumns() (columns []costColumn) {
	for _, c := range s.constraintTables() {
		if name, ok := c.raw("cost").(string); ok && s.params[name].Data == nil {
			columns = append(columns, costColumn{c, name})
		}
	}
	return columns
}

// constraints reads an MDP's constraints. The costs that its table gives have been read already.
func (s section) constraints(m *problem.MDP, fromTable map[string][][]float64) {
	for _, c := range s.constraintTables() {
		one := problem.Constraint{Name: c.path[len(c.path)-1], Budget: get[float64](c, "budget"), Penalty: get[float64](c, "penalty")}
		column, _ := c.raw("cost").(string)
		switch one.Cost = fromTable[column]; {
		case !c.has("cost"):
			c.failf("cost", "is required: a matrix [state][action], or the name of a column of the table")
		case c.has("budget") != c.has("penalty"):
			c.failf(c.firstOf("budget", "penalty"), "needs both a budget and a penalty; with neither, the constraint is only a candidate for the estimator")
		case one.Cost == nil:
			cost, shape := c.array("cost"), []int{len(m.States), len(m.Actions)}
			if !slices.Equal(cost.Shape, shape) {
				c.failf("cost", "has the shape %v, but must be [state][action], which is %v", cost.Shape, shape)
			}
			one.Cost = rows(cost.Data, len(m.Actions))
		}
		m.Constraints = append(m.Constraints, one)
	}
}
