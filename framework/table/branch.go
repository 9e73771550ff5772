package table

import (
	"fmt"
	"slices"
	"strings"
)

// A branch is a place within nested objects and arrays. One that holds a plain value is a column,
// such as layers[0].bias. JSON and Parquet both name their columns in this way.
type branch struct {
	tree   *tree
	name   string
	depth  int
	column int  // or −1
	filled bool // it has been seen to hold a plain value
	parts  map[string]*branch
	fields []*branch // those parts, in order
	items  []*branch
	first  *branch // of the array that this is an item of
}

// A tree holds all the places that the first rows of a file have.
type tree struct {
	root   *branch
	places int
	fixed  bool  // it grows no more, and a new place is then no part of it
	err    error // the limit that it has passed
}

func newTree() *tree {
	t := &tree{}
	t.root = &branch{tree: t, column: -1}
	return t
}

func (b *branch) sprout(name string) *branch {
	t := b.tree
	if !t.fixed {
		t.places++
	}
	switch {
	case b.depth == maxNesting:
		t.err = errTooDeep
	case len(name) > maxName:
		t.err = errLongName
	case t.places > 4*maxColumns:
		t.err = errTooWide
	}
	return &branch{tree: t, name: name, depth: b.depth + 1, column: -1}
}

// part returns the place of a key within an object.
func (b *branch) part(key string) *branch {
	next := b.parts[key]
	if next == nil {
		next = b.sprout(strings.TrimPrefix(b.name+"."+key, "."))
		if !b.tree.fixed {
			if b.parts == nil {
				b.parts = map[string]*branch{}
			}
			b.parts[strings.Clone(key)], b.fields = next, append(b.fields, next)
		}
	}
	return next
}

// item returns the k-th place within an array. While the tree grows, they are asked for in order.
func (b *branch) item(k int) *branch {
	if k < len(b.items) {
		return b.items[k]
	}
	next := b.sprout(fmt.Sprintf("%s[%d]", b.name, k))
	if len(b.items) > 0 {
		next.first = b.items[0]
	}
	if !b.tree.fixed {
		b.items = append(b.items, next)
	}
	return next
}

// fix gives a column to each place that has held a value, and ends the tree's growth.
func (t *tree) fix() (names []string) {
	var visit func(*branch)
	visit = func(b *branch) {
		if b.filled {
			b.column, names = len(names), append(names, b.name)
		}
		for _, next := range slices.Concat(b.fields, b.items) {
			visit(next)
		}
	}
	visit(t.root)
	t.fixed = true
	return names
}

// cellOf returns the cell for a place that holds a value, or nil if that is not wanted.
func (s *scan) cellOf(b *branch) *cells {
	switch {
	case b.column >= 0:
		return s.cells[b.column]
	case b.first != nil && b.first.column >= 0 && s.cells[b.first.column] != nil:
		s.row.Err = fmt.Errorf("%s has %s, and so a longer list than the first rows have", s.row.Where(), b.name)
	case !s.sawNewPlace:
		s.sawNewPlace = true
		s.table.note("%q is in none of the first rows, and is left out, with any others like it", b.name)
	}
	return nil
}
