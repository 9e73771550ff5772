package table

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// cells reads one column, a cell at a time.
type cells struct {
	value  float64
	empty  bool
	text   string // of the cell, if it was given as text
	unread string // the same, if that is no number

	codes  map[string]int // set for a column of labels
	labels []string
	last   struct{ number, code float64 } // the last number that was taken for a label

	count, sum, size float64 // of the numbers that were read from text

	// A comma inside a number is a decimal mark unless it may group thousands.
	point, sure bool
	comma       string // the first cell that has one
}

var (
	thousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
	respell   = strings.NewReplacer("−", "-", ",", ".")
)

// number parses a cell, with a point or a comma for its decimal mark.
func number(cell string) (float64, bool) {
	if len(cell) > maxCell {
		return 0, false
	}
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		v, err = strconv.ParseFloat(respell.Replace(cell), 64)
	}
	return v, err == nil
}

func (c *cells) setEmpty() { c.value, c.empty, c.text, c.unread = math.NaN(), true, "", "" }

// absent lists what programs write for a value that is missing.
var absent = []string{"na", "n/a", "null", "none", "<na>"}

func (c *cells) setText(cell string) {
	switch c.text = cell; {
	case cell == "":
		return
	case len(cell) > maxCell:
		c.unread, c.empty = cell, false
		return
	case c.codes != nil:
		c.setLabel(cell)
		return
	}
	v, ok := number(cell)
	switch {
	case ok && strings.Contains(cell, ","):
		c.comma = cmp.Or(c.comma, cell)
		c.sure = c.sure || !thousands.MatchString(cell)
	case ok:
		c.point = c.point || strings.Contains(cell, ".")
	case strings.EqualFold(cell, "true"):
		v = 1
	case !strings.EqualFold(cell, "false"):
		c.unread, c.empty = cell, slices.Contains(absent, strings.ToLower(cell))
		return
	}
	c.count, c.sum, c.size = c.count+1, c.sum+v, c.size+math.Abs(v)
	c.setNumber(v)
}

func (c *cells) setNumber(v float64) {
	switch {
	case c.codes == nil:
		c.value, c.empty = v, false
	case v != v:
	case c.labels != nil && v == c.last.number:
		c.value, c.empty = c.last.code, false
	default:
		c.setLabel(strconv.FormatFloat(v, 'f', -1, 64))
		c.last.number, c.last.code = v, c.value
	}
}

// setInteger keeps every digit of a label, since a float64 would take two long ids for one.
func (c *cells) setInteger(v int64) {
	if v > 1<<53 || v < -1<<53 {
		c.setText(strconv.FormatInt(v, 10))
	} else {
		c.setNumber(float64(v))
	}
}

func (c *cells) setUnsigned(v uint64) {
	if v > 1<<53 {
		c.setText(strconv.FormatUint(v, 10))
	} else {
		c.setNumber(float64(v))
	}
}

func (c *cells) setLabel(cell string) {
	cell = norm.NFC.String(cell)
	code, ok := c.codes[cell]
	if !ok {
		code, cell = len(c.labels), strings.Clone(cell)
		c.codes[cell], c.labels = code, append(c.labels, cell)
	}
	c.value, c.empty, c.last.number = float64(code), false, math.NaN()
}

// flaw says why the cell holds no finite number or label, or returns "".
func (c *cells) flaw() string {
	switch {
	case c.value-c.value == 0:
		return ""
	case len(c.unread) > maxCell:
		return fmt.Sprintf("the cell is longer than the limit of %d KiB", maxCell>>10)
	case c.unread != "":
		return fmt.Sprintf("%.40q is not a number", c.unread)
	case c.empty:
		return "the cell is empty"
	}
	return fmt.Sprintf("%v is not a finite number", c.value)
}

// doubt says if the column has commas whose meaning is unclear, or returns "".
func (c *cells) doubt() string {
	if c.comma == "" || c.sure && !c.point {
		return ""
	}
	return fmt.Sprintf("the comma in %q may be a decimal mark or may group thousands; save the numbers with decimal points and no grouping", c.comma)
}
