// Package tensors lets a formula name a log's tensors, such as fc.weight, wherever they lie within x.
package tensors

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// A mention is tensor("NAME"), or a name with any dots in it. Texts, columns and calls are matched only to be passed over.
	mention = regexp.MustCompile(`tensor\(\s*["']([^"']*)["']\s*\)|"[^"]*"|'[^']*'|\.?[\pL\d_]+(\.[\pL\d_]+)*(\s*\()?`)
	letName = regexp.MustCompile(`\blet\s+([\pL_][\pL\d_]*)`)
	indices = regexp.MustCompile(`(\[\d+\])*$`)
	digits  = regexp.MustCompile(`\d+`)
)

// An element is one number of a tensor.
type element struct {
	index      []int // within the tensor
	coordinate int
}

// InX returns a formula with each tensor's name replaced by its part of x. A name that is taken keeps its meaning.
func InX(formula string, coordinates, taken []string) (_ string, err error) {
	all := find(coordinates)
	taken = append(slices.Clip(taken), "x", "N", "t", "pi")
	for _, let := range letName.FindAllStringSubmatch(formula, -1) {
		taken = append(taken, let[1])
	}
	return mention.ReplaceAllStringFunc(formula, func(text string) string {
		quoted := mention.FindStringSubmatch(text)[1]
		elements := all[cmp.Or(quoted, text)]
		_, notNumber := strconv.ParseFloat(text, 64)
		switch {
		case quoted != "" && elements == nil:
			err = fmt.Errorf("the log has no tensor %q; its coordinates are %.40q", quoted, coordinates[:min(20, len(coordinates))])
		case elements != nil && notNumber != nil && !slices.Contains(taken, text):
			return spell(elements)
		}
		return text
	}), err
}

// find sorts coordinates such as w[0][1] into their tensors.
func find(coordinates []string) map[string][]element {
	all := map[string][]element{}
	for k, name := range coordinates {
		e, at := element{coordinate: k}, indices.FindStringIndex(name)[0]
		for _, number := range digits.FindAllString(name[at:], -1) {
			i, _ := strconv.Atoi(number)
			e.index = append(e.index, i)
		}
		name = strings.ReplaceAll(name[:at], "_orig_mod.", "")
		all[name] = append(all[name], e)
	}
	return all
}

// spell writes a tensor as a number, a matrix, or else a vector of all its numbers.
func spell(elements []element) string {
	slices.SortFunc(elements, func(a, b element) int { return slices.Compare(a.index, b.index) })
	first, last := elements[0], elements[len(elements)-1]
	var items []string
	together := true
	for k, e := range elements {
		items, together = append(items, fmt.Sprintf("x[%d]", e.coordinate)), together && e.coordinate == first.coordinate+k
	}
	vector := "([" + strings.Join(items, ", ") + "])"
	if together {
		vector = fmt.Sprintf("x[%d:%d]", first.coordinate, last.coordinate+1)
	}
	switch shape := last.index; {
	case len(shape) == 0:
		return items[0]
	case len(shape) == 2 && (shape[0]+1)*(shape[1]+1) == len(elements):
		return fmt.Sprintf("reshape(%s, %d, %d)", vector, shape[0]+1, shape[1]+1)
	}
	return vector
}
