package dsl

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/qsim-project/qsim/framework/spell"
)

// This file reads the current row of a table that is being summed over.

// column returns the cell in a named column. An exact name wins over one in another letter case.
func (c *compiler) column(at ast.Node, t *table, name string) *node {
	i := slices.Index(t.names, name)
	if i < 0 && !slices.Contains(t.order, name) {
		i = slices.IndexFunc(t.names, func(s string) bool { return strings.EqualFold(s, name) })
	}
	if i < 0 {
		c.fail(at, "the table %s has no numeric column %q (it has %q)%s", t.name, name, t.names[:min(len(t.names), 20)], spell.Suggest(name, t.names))
	}
	return c.node(term{op: opColumn, k: float64(i), table: t})
}

// row is row(pattern, …): the cells of the columns that match each pattern in turn, in the file's order.
// Only * is special in a pattern, and a column that has the very name wins.
func (c *compiler) row(at ast.Node, patterns []ast.Node) value {
	t := c.open
	if t == nil {
		c.fail(at, `row reads a table's columns, so it belongs inside a sum or a mean, as in mean(table, dot(row("f*"), x))`)
	}
	order := t.order
	if order == nil {
		order = t.names
	}
	var cells []*node
	for _, argument := range patterns {
		pattern, ok := argument.(*ast.StringNode)
		if !ok {
			c.fail(argument, `row takes patterns in quotes, such as "f*"`)
		}
		names := []string{pattern.Value}
		if strings.Contains(pattern.Value, "*") && !slices.Contains(order, pattern.Value) {
			matcher := regexp.MustCompile(`(?is)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern.Value), `\*`, ".*") + `$`)
			names = slices.DeleteFunc(slices.Clone(order), func(name string) bool { return !matcher.MatchString(name) })
		}
		if len(names) == 0 {
			c.fail(argument, "no column of the table %s matches %q (it has %q)", t.name, pattern.Value, order[:min(len(order), 20)])
		}
		c.spend(at, float64(len(names)))
		for _, name := range names {
			cells = append(cells, c.column(argument, t, name))
		}
	}
	return vector(cells)
}

// pickByRow is v[index] for an index that comes from the table's row, such as a class label.
func (c *compiler) pickByRow(at ast.Node, v value, index *node) value {
	size := v.shape[0]
	if index.op == opColumn {
		for row, label := range index.table.columns[int(index.k)] {
			if label != math.Trunc(label) || label < 0 || label >= float64(size) {
				c.fail(at, "row %d of the table %s gives the index %v, but those of %v are the whole numbers from 0 to %d",
					row+1, index.table.name, label, v, size-1)
			}
		}
	}
	c.spend(at, float64(2*len(v.nodes)))
	// Each item is multiplied by 1 or 0. An index that picks none divides by 0, and so is not taken for a value.
	sum, picked := scalar(c.constant(0)), c.constant(0)
	for i := range size {
		is := c.binary(opEqual, index, c.constant(float64(i)))
		sum = c.pairwise(at, c.add, sum, c.pairwise(at, c.mul, scalar(is), v.item(i)))
		picked = c.add(picked, is)
	}
	return c.pairwise(at, c.div, sum, scalar(picked))
}
