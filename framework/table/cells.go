package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// cells collects one column.
type cells struct {
	Column
	codes    map[string]int // set for a column of labels
	last     float64        // the number that gave the last label
	fault    string
	faultRow int

	// A comma inside a number is a decimal mark unless it may group thousands.
	comma, point, sure bool
	commaRow           int
	commaCell          string
}

var (
	thousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
	respell   = strings.NewReplacer("−", "-", ",", ".")
)

// number parses a cell, with a point or a comma for its decimal mark.
func number(cell string) (float64, bool) {
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		v, err = strconv.ParseFloat(respell.Replace(cell), 64)
	}
	return v, err == nil
}

func (c *cells) refuse(row int, format string, args ...any) {
	if c.fault == "" {
		c.fault, c.faultRow = fmt.Sprintf(format, args...), row
	}
}

func (c *cells) addText(cell string) {
	row := len(c.Values)
	if cell == "" {
		c.refuse(row, "the cell is empty")
	}
	if c.codes != nil {
		c.addLabel(cell)
		return
	}
	v, ok := number(cell)
	switch {
	case ok && strings.Contains(cell, ","):
		if !c.comma {
			c.comma, c.commaRow, c.commaCell = true, row, strings.Clone(cell)
		}
		c.sure = c.sure || !thousands.MatchString(cell)
	case ok:
		c.point = c.point || strings.Contains(cell, ".")
	case strings.EqualFold(cell, "true"):
		v = 1
	case !strings.EqualFold(cell, "false"):
		c.refuse(row, "%.40q is not a number", cell)
	}
	c.addNumber(v)
}

func (c *cells) addNumber(v float64) {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		c.refuse(len(c.Values), "%v is not a finite number", v)
	}
	if c.codes != nil {
		if n := len(c.Values); n > 0 && v == c.last {
			c.Values = append(c.Values, c.Values[n-1])
			return
		}
		c.last = v
		c.addLabel(strconv.FormatFloat(v, 'f', -1, 64))
		return
	}
	c.Values = append(c.Values, v)
}

func (c *cells) addLabel(cell string) {
	cell = norm.NFC.String(cell)
	code, ok := c.codes[cell]
	if !ok {
		code, cell = len(c.Labels), strings.Clone(cell)
		c.codes[cell], c.Labels = code, append(c.Labels, cell)
	}
	c.Values = append(c.Values, float64(code))
}

// checkMarks refuses commas whose meaning is in doubt. Between semicolons they are decimal marks.
func (c *cells) checkMarks(delimiter rune) {
	if c.comma && (c.point || !c.sure && delimiter != ';') {
		c.refuse(
			c.commaRow,
			"the comma in %q may be a decimal mark or may group thousands; save the numbers with decimal points and no grouping",
			c.commaCell,
		)
	}
}
