package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/problem"
)

// An Error is a mistake in a scenario.
type Error struct {
	Where   string // file:line:column, or the flag that set the key
	Key     string
	Message string
	excerpt string
}

func (e *Error) Error() string {
	parts := slices.DeleteFunc([]string{e.Where, e.Key, e.Message}, func(s string) bool { return s == "" })
	return strings.Join(parts, ": ") + e.excerpt
}

func (s *source) line(offset int) string {
	offset = max(0, min(offset, len(s.text)))
	line, _, _ := strings.Cut(s.text[strings.LastIndexByte(s.text[:offset], '\n')+1:], "\n")
	return line
}

func (s *source) errorAt(offset int, key, message string) *Error {
	before := s.text[:max(0, min(offset, len(s.text)))]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	where := fmt.Sprintf("%s:%d:%d", s.name, strings.Count(before, "\n")+1, column+1)
	return &Error{Where: where, Key: key, Message: message, excerpt: excerpt(s.line(offset), column)}
}

// excerpt shows a line, or the part of it near a column, with a caret under that column.
func excerpt(line string, column int) string {
	runes := []rune(strings.ReplaceAll(line, "\t", " "))
	from := max(0, min(column, len(runes))-80)
	return fmt.Sprintf("\n    %s\n    %s^", string(runes[from:min(len(runes), from+120)]), strings.Repeat(" ", column-from))
}

// refusal makes the parser tell where a key is, which it does only in an error.
type refusal struct{}

func (*refusal) UnmarshalTOML(any) error { return errors.ErrUnsupported }

// offset returns where a key's value is written, or −1.
func (s *source) offset(path []string) int {
	var at toml.Primitive
	meta, _ := toml.Decode(s.text, &at)
	for _, key := range path {
		var table map[string]toml.Primitive
		if err := meta.PrimitiveDecode(at, &table); err != nil {
			return -1
		}
		var ok bool
		if at, ok = table[key]; !ok {
			return -1
		}
	}
	if e, ok := errors.AsType[toml.ParseError](meta.PrimitiveDecode(at, &refusal{})); ok && e.Position.Line > 0 {
		return e.Position.Start
	}
	for _, key := range s.order { // a table that only its keys imply
		if len(key) > len(path) && slices.Equal(key[:len(path)], path) {
			return s.offset(key)
		}
	}
	return -1
}

// blame returns an error at a key, or at the nearest table around it that is written.
func (s *source) blame(path []string, err error) *Error {
	for column, cause := range s.unreadable {
		if strings.Contains(strings.ToLower(err.Error()), "no numeric column "+strings.ToLower(strconv.Quote(column))) {
			err = cause
			break
		}
	}
	out := &Error{Where: s.name, Key: strings.Join(path, "."), Message: err.Error()}
	spelt, value := resolve(s.tree, path)
	formula, _ := value.(string)
	inFormula, _ := errors.AsType[*dsl.Error](err)
	if inFormula != nil && formula != "" {
		out.excerpt = excerpt(strings.ReplaceAll(formula, "\n", " "), inFormula.Offset)
	}
	if s.wasSet(path) {
		out.Where = "--set"
		return out
	}
	for n := len(spelt); n > 0; n-- {
		offset := s.offset(spelt[:n])
		if offset < 0 {
			continue
		}
		start := strings.LastIndexByte(s.text[:offset], '\n') + 1
		if i := strings.Index(s.text[start:], formula); out.excerpt != "" && i >= 0 && start+i <= offset+len(s.line(offset)) {
			runes := []rune(formula)
			return s.errorAt(start+i+len(string(runes[:min(len(runes), inFormula.Offset)])), out.Key, out.Message)
		}
		if i := strings.LastIndex(s.text[start:min(len(s.text), offset+len(spelt[n-1]))], spelt[n-1]); i >= 0 {
			offset = start + i
		}
		located := s.errorAt(offset, out.Key, out.Message)
		if out.excerpt != "" {
			located.excerpt = out.excerpt
		}
		return located
	}
	return out
}

// Blame turns a [*problem.KeyError] into an [*Error] at its key's line, and returns other errors
// as they are. A key that names no table belongs to the role, which may be nil.
func (s *Scenario) Blame(role *Role, err error) error {
	e, ok := errors.AsType[*problem.KeyError](err)
	if !ok {
		return err
	}
	path := strings.FieldsFunc(e.Key, func(r rune) bool { return r == '.' })
	if role != nil && (len(path) < 2 || path[0] == "start") {
		path = append(strings.SplitN(role.Key(), ".", 2), path...)
	}
	return s.source.blame(path, e.Err)
}
