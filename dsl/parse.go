package dsl

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

// Limits on a formula, far above real use.
const (
	maxSource = 100_000 // characters
	maxSteps  = 400_000 // operations, once vectors and sums are expanded
)

// Symbols that people paste from papers, and how expr spells them.
var respelled = map[rune]string{
	'−': "-", '–': "-", '×': "*", '·': "*", '⋅': "*", '∗': "*", '÷': "/", '≤': "<=", '≥': ">=", '≠': "!=", '\u00a0': " ",
}

var superscripts = []rune("⁰¹²³⁴⁵⁶⁷⁸⁹⁻")

// Habits from other notations. expr would refuse some obscurely, and silently misread others.
var habits = []struct {
	pattern *regexp.Regexp // its first group is where the caret goes
	advice  string
}{
	{regexp.MustCompile(`(//)`), "// is not an operator here; write floor(a / b) for floor division"},
	{regexp.MustCompile(`(/\*)`), "a formula cannot hold a comment; put it after the closing quote, behind #"},
	{regexp.MustCompile(`\b((?:np|numpy|jnp|math|torch)\.(\w+))`), "write $2 in place of $1"},
	{regexp.MustCompile(`(\|\|([\pL_]\w*)\|\|)(?:\s*(?:$|[-+*/^),<>]))`), "write norm($2) in place of $1"},
	{regexp.MustCompile(`(‖([^‖]*)‖)`), "write norm($2) in place of $1"},
	{regexp.MustCompile(`(?:^|[^|])(\|([^|]+)\|)(?:$|[^|])`), "write abs($2), or norm($2) for a vector's length, in place of $1"},
	{regexp.MustCompile(`(?:^|[^\pL\w.])((\d+\.?\d*(?:[eE][-+]?\d+)?)([^\PLeE]\w*|[eE](?:\pL\w*|\b[^-+]|$)))`), "write $2 * $3 in place of $1"},
	{regexp.MustCompile(`(?:^|[^\pL\w.])((\d+\.?\d*)\s*\()`), "a product needs its sign: write $2 * (…)"},
	{regexp.MustCompile(`(\)\s*\()`), "a product needs its sign: write (…) * (…)"},
	{regexp.MustCompile(`(@)`), "write dot(a, b) in place of a @ b"},
	{regexp.MustCompile(`(√)`), "write sqrt(…) in place of √"},
}

// A text is a formula in expr's spelling. origin maps each of its runes to one of the user's.
type text struct {
	source string
	origin []int
	means  map[int]bool // the places, in runes, where sum stands for the user's mean
}

// Only sum may have a body in expr's grammar. So a mean is handed to it as a sum, with the same length.
var meanCall = regexp.MustCompile(`(?:^|[^\pL\w.])(mean)\s*\(`)

// quoted matches a column's name or pattern, which is not read as a formula.
var quoted = regexp.MustCompile(`"[^"]*"|'[^']*'`)

// withoutQuoted returns the source with each quoted text blanked out.
func (t text) withoutQuoted() string {
	return quoted.ReplaceAllStringFunc(t.source, func(s string) string { return `"` + strings.Repeat(" ", len(s)-2) + `"` })
}

func (t *text) renameMeans() {
	t.means = map[int]bool{}
	bare, source := t.withoutQuoted(), []byte(t.source)
	for from := 0; ; {
		m := meanCall.FindStringSubmatchIndex(bare[from:])
		if m == nil {
			break
		}
		t.means[utf8.RuneCount(source[:from+m[2]])] = true
		copy(source[from+m[2]:], "sum ")
		from += m[3]
	}
	t.source = string(source)
}

func respell(source string) text {
	var t text
	var out strings.Builder
	raised := false
	for i, r := range []rune(source) {
		s, ok := respelled[r]
		if !ok {
			s = string(r)
		}
		digit := -1
		for d, sup := range superscripts {
			if r == sup {
				digit, s = d, "0123456789-"[d:d+1]
			}
		}
		if digit >= 0 && !raised {
			s = "^" + s
		}
		raised = digit >= 0
		out.WriteString(s)
		for range s {
			t.origin = append(t.origin, i)
		}
	}
	t.source = out.String()
	return t
}

func (t text) errorf(at int, format string, args ...any) *Error {
	e := &Error{Message: fmt.Sprintf(format, args...)}
	if len(t.origin) > 0 {
		e.Offset = t.origin[max(0, min(at, len(t.origin)-1))]
	}
	return e
}

func parse(source string) (text, ast.Node, error) {
	if utf8.RuneCountInString(source) > maxSource {
		return text{}, nil, &Error{Message: fmt.Sprintf("the formula is longer than the limit of %d characters", maxSource)}
	}
	t := respell(source)
	if strings.TrimSpace(t.source) == "" {
		return t, nil, &Error{Message: "the formula is empty"}
	}
	for _, h := range habits {
		if m := h.pattern.FindStringSubmatchIndex(t.withoutQuoted()); m != nil {
			return t, nil, t.errorf(utf8.RuneCountInString(t.source[:m[2]]), "%s", h.pattern.ExpandString(nil, h.advice, t.source, m))
		}
	}
	t.renameMeans()
	config := conf.CreateNew()
	config.MaxNodes = maxSource
	tree, err := parser.ParseWithConfig(t.source, config)
	if e, ok := errors.AsType[*file.Error](err); ok {
		message := strings.Replace(e.Message, "unexpected token EOF", "the formula ends too soon; is a bracket or an operand missing?", 1)
		if strings.HasPrefix(message, "unexpected token Identifier") {
			message += "; is an operator such as * missing before it?"
		}
		return t, nil, t.errorf(e.From, "%s", message)
	} else if err != nil {
		return t, nil, &Error{Message: err.Error()}
	}
	return t, tree.Node, nil
}
