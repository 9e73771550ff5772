// Package sweep lays out a grid of runs, and sums up their results.
package sweep

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const maxCells = 100_000

// A Grid is every combination of some keys' values, on each of some seeds. Seeds run fastest.
type Grid struct {
	Keys   []string   `json:"keys"`
	Values [][]string `json:"values"` // as --set takes them
	Seeds  []uint64   `json:"seeds"`
}

// NewGrid reads KEY=A,B,C for each key. A later one replaces an earlier with the same key.
func NewGrid(vary []string, firstSeed uint64, seeds int) (g Grid, err error) {
	for n := range min(seeds, maxCells+1) {
		g.Seeds = append(g.Seeds, firstSeed+uint64(n))
	}
	for _, axis := range vary {
		key, list, ok := strings.Cut(axis, "=")
		key, values := strings.TrimSpace(key), split(list)
		if !ok || key == "" || slices.Contains(values, "") {
			return g, fmt.Errorf("--vary %q is not KEY=A,B,C, with its brackets and quotes closed", axis)
		} else if len(slices.Compact(slices.Sorted(slices.Values(values)))) < len(values) {
			return g, fmt.Errorf("--vary %q has a value twice", axis)
		}
		if i := slices.Index(g.Keys, key); i >= 0 {
			g.Values[i] = values
		} else if !strings.EqualFold(key, "seed") {
			g.Keys, g.Values = append(g.Keys, key), append(g.Values, values)
		} else {
			g.Seeds = make([]uint64, len(values))
			for i, v := range values {
				if g.Seeds[i], err = strconv.ParseUint(v, 10, 63); err != nil {
					return g, fmt.Errorf("--vary seed: %q is not a whole number from 0 up", v)
				}
			}
		}
	}
	switch {
	case g.Cells() > maxCells:
		return g, fmt.Errorf("the sweep has more cells than the limit of %d", maxCells)
	case g.Keys == nil && len(g.Seeds) < 2:
		return g, fmt.Errorf("there is nothing to sweep; give --vary KEY=A,B,C, --seeds N or a [sweep] table")
	}
	return g, nil
}

// split cuts at the commas that are outside all brackets and quotes. If one of those is left open,
// the last value is empty.
func split(list string) (values []string) {
	depth, quote, from := 0, byte(0), 0
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case quote == '"' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			values, from = append(values, strings.TrimSpace(list[from:i])), i+1
		}
	}
	if depth != 0 || quote != 0 {
		from = len(list)
	}
	return append(values, strings.TrimSpace(list[from:]))
}

// Cells returns the number of runs, or some number past the limit.
func (g Grid) Cells() int {
	n := len(g.Seeds)
	for _, values := range g.Values {
		n = min(n*len(values), maxCells+1)
	}
	return n
}

// places returns which of its values each key has in a cell.
func (g Grid) places(cell int) []int {
	places := make([]int, len(g.Keys))
	cell /= len(g.Seeds)
	for i, values := range slices.Backward(g.Values) {
		places[i], cell = cell%len(values), cell/len(values)
	}
	return places
}

// Sets returns a cell's settings, as --set takes them.
func (g Grid) Sets(cell int) (sets []string) {
	for i, place := range g.places(cell) {
		sets = append(sets, g.Keys[i]+"="+g.Values[i][place])
	}
	return append(sets, fmt.Sprint("seed=", g.Seeds[cell%len(g.Seeds)]))
}

// Folder returns the name of a cell's folder.
func (g Grid) Folder(cell int) string {
	return fmt.Sprintf("cells/%0*d", len(strconv.Itoa(g.Cells()-1)), cell)
}

// shown returns a value without its quotes.
func (g Grid) shown(key, place int) string {
	if text, err := strconv.Unquote(g.Values[key][place]); err == nil {
		return text
	}
	return g.Values[key][place]
}
