package reports

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	wholeTable = regexp.MustCompile(`(?s)<table>.*?</table>`)
	headCell   = regexp.MustCompile(`<th\b[^>]*>(.*?)</th>`)
	bodyCell   = regexp.MustCompile(`(<td\b[^>]*)>(.*?)</td>`)
)

// What a small phone has room for, in characters.
const (
	phoneWidth  = 40
	cellPadding = 1
	cellLines   = 4
)

// fitsPhone reports whether a table can keep its columns on a phone, with no word broken and no cell very tall.
func fitsPhone(heads, cells [][]string) bool {
	widths := make([]int, len(heads))
	for k, cell := range append(heads, cells...) {
		text := html.UnescapeString(tag.ReplaceAllString(cell[len(cell)-1], ""))
		width := &widths[k%len(heads)]
		*width = max(*width, utf8.RuneCountInString(text)/cellLines)
		for word := range strings.FieldsSeq(text) {
			*width = max(*width, utf8.RuneCountInString(word))
		}
	}
	total := 0
	for _, width := range widths {
		total += width + cellPadding
	}
	return total <= phoneWidth
}

// labelCells gives each cell of a wide table its column's name. A phone then shows each row as a short paragraph.
func labelCells(table string) string {
	heads := headCell.FindAllStringSubmatch(table, -1)
	if fitsPhone(heads, bodyCell.FindAllStringSubmatch(table, -1)) {
		return table
	}
	column := -1
	table = bodyCell.ReplaceAllStringFunc(table, func(cell string) string {
		column = (column + 1) % len(heads)
		parts := bodyCell.FindStringSubmatch(cell)
		return fmt.Sprintf(`%s data-name="%s">%s</td>`, parts[1], tag.ReplaceAllString(heads[column][1], ""), parts[2])
	})
	return `<table class="wide">` + strings.TrimPrefix(table, "<table>")
}
