package scenarios

import (
	"fmt"
	"strings"
)

// checkShape bounds nesting and the number of keys before the parser, which has no limits, sees
// the text. It returns the offset at which one is passed.
func checkShape(text string) (int, error) {
	var outer []int // the depth outside each open bracket
	depth, dots, count := 0, 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '#':
			comment, _, _ := strings.Cut(text[i+1:], "\n")
			i += len(comment)
			continue
		case '"', '\'':
			i = closingQuote(text, i)
		case '[', '{':
			outer = append(outer, depth)
			depth, dots = depth+dots+1, 0
		case ']', '}':
			dots = 0
			if len(outer) > 0 {
				depth, outer = outer[len(outer)-1], outer[:len(outer)-1]
			}
		case '.':
			dots++
		case ',', '\n':
			dots = 0
		}
		if i < len(text) && (text[i] == '=' || text[i] == '{' || text[i] == '[' && depth == 1) {
			count++
		}
		if depth+dots > maxNesting {
			return i, fmt.Errorf("tables and lists are nested deeper than the limit of %d", maxNesting)
		} else if count > maxKeys {
			return i, fmt.Errorf("there are more keys than the limit of %d", maxKeys)
		}
	}
	return 0, nil
}

// closingQuote returns the offset of the last byte of the string that opens at i.
func closingQuote(text string, i int) int {
	quote := text[i : i+1]
	if long := strings.Repeat(quote, 3); strings.HasPrefix(text[i:], long) {
		quote = long
	}
	for i += len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\' && quote[0] == '"':
			i++
		case strings.HasPrefix(text[i:], quote) && (len(quote) == 1 || !strings.HasPrefix(text[i+1:], quote)):
			return i + len(quote) - 1
		}
	}
	return len(text)
}
