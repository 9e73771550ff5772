package scenarios

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A source is a scenario's text, and the tree of its keys.
type source struct {
	name, text string
	tree       map[string]any
	order      []toml.Key
	written    int              // how many of those the file has
	sets       [][]string       // the keys that --set wrote
	unreadable map[string]error // what is wrong with each column of [data] that is not all numbers
}

func readSource(path, name string) (*source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	s := &source{name: name, text: strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(raw))}
	if len(raw) > maxBytes {
		return nil, &Error{
			Where:   name,
			Message: fmt.Sprintf("the file is larger than the limit of %d MiB; put tables in files of their own", maxBytes>>20),
		}
	}
	if at, err := checkShape(s.text); err != nil {
		return nil, s.errorAt(at, "", err.Error())
	}
	meta, err := toml.Decode(s.text, &s.tree)
	if e, ok := errors.AsType[toml.ParseError](err); ok {
		if line := s.line(e.Position.Start); strings.ContainsAny(line, "“”‘’") {
			e.Message += `; write straight quotes, as in "x"`
		} else if strings.HasPrefix(e.Message, "expected value") {
			e.Message += "; text and formulas go in quotes"
		}
		return nil, s.errorAt(e.Position.Start, e.LastKey, e.Message)
	}
	s.order, s.written = meta.Keys(), len(meta.Keys())
	return s, err
}
