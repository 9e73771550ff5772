package table

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// A branch is a place within the objects of a file of JSON lines. One that holds a plain value is a column.
type branch struct {
	name   string
	column int // or −1
	parts  map[string]*branch
	items  []*branch
}

// jsonLines is a file with an object on each line.
type jsonLines struct{ root *branch }

// Python writes NaN and Infinity, which JSON lacks.
var notFinite = regexp.MustCompile(`([:,\[]\s*)(-?Infinity|NaN)`)

// eachLine visits the lines that hold anything. It says whether each is one whole object.
func eachLine(r io.Reader, visit func(line int, text string, whole bool) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 64<<20)
	for line := 1; lines.Scan(); line++ {
		if text := strings.TrimSpace(lines.Text()); text != "" {
			whole := text[0] == '{' && (gjson.Valid(text) || gjson.Valid(notFinite.ReplaceAllString(text, "${1}0")))
			if err := visit(line, text, whole); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

// openJSON takes the columns from the first lines.
func (t *Table) openJSON(f *io.SectionReader) error {
	const enough = 2000
	root := &branch{column: -1}
	err := eachLine(io.LimitReader(plainText(f), 64<<20), func(line int, text string, whole bool) error {
		if whole {
			root.walk(gjson.Parse(text), true, func(b *branch, _ gjson.Result) {
				if b.column < 0 {
					b.column, t.Names = len(t.Names), append(t.Names, b.name)
				}
			})
		}
		if line >= enough || line*len(t.Names) > 200_000 && line >= 50 || len(t.Names) > maxColumns {
			return io.EOF
		}
		return nil
	})
	if t.format = (jsonLines{root}); err != nil && err != io.EOF {
		return err
	} else if t.Names == nil {
		return fmt.Errorf("%w, since no line is a whole JSON object; write one object on each line", ErrNoRows)
	}
	return nil
}

// walk visits the plain values within a value. It passes over places that are new, unless it may grow.
func (b *branch) walk(value gjson.Result, grow bool, visit func(*branch, gjson.Result)) {
	if value.Type != gjson.JSON {
		if value.Type != gjson.Null {
			visit(b, value)
		}
		return
	}
	k := 0
	value.ForEach(func(key, part gjson.Result) bool {
		var next *branch
		switch isItem := value.Raw[0] == '['; {
		case isItem && k < len(b.items):
			next = b.items[k]
		case isItem && grow:
			next = &branch{name: fmt.Sprintf("%s[%d]", b.name, k), column: -1}
			b.items = append(b.items, next)
		case isItem:
		case b.parts[key.Str] == nil && grow:
			next = &branch{name: strings.TrimPrefix(b.name+"."+key.Str, "."), column: -1}
			if b.parts == nil {
				b.parts = map[string]*branch{}
			}
			b.parts[strings.Clone(key.Str)] = next
		default:
			next = b.parts[key.Str]
		}
		if k++; next != nil {
			next.walk(part, grow, visit)
		}
		return true
	})
}

func (j jsonLines) read(f *io.SectionReader, s *scan) error {
	source, broken := plainText(f), 0
	// A broken line waits for the next, since it is only torn if it is the last.
	endBroken := func(torn bool) error {
		if s.line, broken = broken, 0; s.line == 0 {
			return nil
		}
		s.row.Torn, s.row.Err = torn, fmt.Errorf("%s is not one whole JSON object", s.row.Where())
		return s.endRow()
	}
	err := eachLine(source, func(line int, text string, whole bool) error {
		if err := endBroken(false); err != nil || !whole {
			broken = line
			return err
		}
		j.root.walk(gjson.Parse(text), false, func(b *branch, value gjson.Result) {
			switch {
			case b.column < 0 || s.cells[b.column] == nil:
			case value.Type == gjson.String:
				s.cells[b.column].setText(value.Str)
			default:
				s.cells[b.column].setText(value.Raw)
			}
		})
		return s.endLine(line)
	})
	if err == nil {
		err = endBroken(true)
	}
	if err != nil {
		return err
	}
	return source.finish(s)
}
