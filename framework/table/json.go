package table

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/jsonlite"
)

// jsonRows is a file with an object on each line, or with one array of objects.
type jsonRows struct {
	tree    *tree
	inArray bool
}

var errNotJSON = errors.New("is not one whole JSON object")

// A jsonWalk visits the plain values of some JSON. It works on the library's tokens, since no strict
// parser takes the NaN and Infinity that Python writes. Here those are numbers like any other.
type jsonWalk struct {
	tokens *jsonlite.Tokenizer
	visit  func(place *branch, text string)
}

func (w jsonWalk) next() string {
	token, _ := w.tokens.Next()
	return token
}

// value walks the value that begins with a token.
func (w jsonWalk) value(token string, place *branch) error {
	switch {
	case place.tree.err != nil:
		return place.tree.err
	case token == "{":
		return w.members("}", func(_ int, token string) error {
			key, err := jsonlite.Unquote(token)
			if err != nil || w.next() != ":" {
				return errNotJSON
			}
			return w.value(w.next(), place.part(key))
		})
	case token == "[":
		return w.members("]", func(k int, token string) error { return w.value(token, place.item(k)) })
	case token == "" || strings.Contains(",:]}", token):
		return errNotJSON
	case token[0] == '"':
		text, err := jsonlite.Unquote(token)
		if err != nil {
			return errNotJSON
		}
		w.visit(place, text)
	case token != "null":
		w.visit(place, token)
	}
	return nil
}

// members gives the first token of each member of an object or an array to a function, which walks that member.
func (w jsonWalk) members(end string, member func(k int, token string) error) error {
	token := w.next()
	for k := 0; token != end; k++ {
		if err := member(k, token); err != nil {
			return err
		}
		if token = w.next(); token == "," {
			token = w.next()
		} else if token != end {
			return errNotJSON
		}
	}
	return nil
}

// eachRow walks the rows. After each it calls end, with the row's line, and whether it was a whole object.
func (j jsonRows) eachRow(source *text, visit func(*branch, string), end func(line int, whole bool) error) error {
	if j.inArray {
		return j.eachInArray(source, visit, end)
	}
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, 2*maxLine)
	for line := 1; lines.Scan() && lines.Err() == nil; line++ {
		w := jsonWalk{jsonlite.Tokenize(lines.Text()), visit}
		token := w.next()
		if token == "" {
			continue
		}
		source.endRow()
		whole := token == "{" && w.value(token, j.tree.root) == nil && w.next() == ""
		if err := cmp.Or(j.tree.err, end(line, whole)); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (j jsonRows) eachInArray(source *text, visit func(*branch, string), end func(line int, whole bool) error) error {
	var all strings.Builder
	if j.tree.fixed { // until then, its start is enough
		source.room = maxJSONArray
	}
	_, cut := io.Copy(&all, source)
	if cut == errLongLine && j.tree.fixed {
		return fmt.Errorf("the JSON array is above the limit of %d MiB; write one object on each line", maxJSONArray>>20)
	} else if cut != nil && cut != errLongLine {
		return cut
	}
	w, rows := jsonWalk{jsonlite.Tokenize(all.String()), visit}, 0
	w.next()
	err := w.members("]", func(_ int, token string) error {
		if token != "{" {
			return errNotJSON
		} else if err := w.value(token, j.tree.root); err != nil {
			return err
		}
		rows++
		return end(0, true)
	})
	if err == errNotJSON && cut != nil && rows > 0 {
		return nil
	} else if err == errNotJSON || err == nil && w.next() != "" {
		return fmt.Errorf("row %d of the JSON array %w: the file is damaged, or %w", rows+1, errNotJSON, ErrUnfinished)
	}
	return err
}

// openJSON takes the columns from the first rows.
func (t *Table) openJSON(f *io.SectionReader, inArray bool) error {
	const fewest, enough, enoughCells, enoughLines = 50, 2000, 200_000, 100_000
	j, rows := jsonRows{newTree(), inArray}, 0
	var places []*branch // of one row, which count only if it is whole
	err := j.eachRow(plainText(f), func(place *branch, _ string) { places = append(places, place) }, func(line int, whole bool) error {
		for i := 0; whole && i < len(places); i++ {
			places[i].filled = true
		}
		places, rows = places[:0], rows+1
		if rows >= enough || rows >= fewest && rows*j.tree.places > enoughCells || line > enoughLines {
			return io.EOF
		}
		return nil
	})
	t.format, t.Names, t.rows = j, j.tree.fix(), rows
	if err != nil && err != io.EOF {
		return err
	} else if t.Names == nil {
		return fmt.Errorf("%w, since no line is a whole JSON object; write one object on each line, or an array of them", ErrNoRows)
	}
	return nil
}

func (j jsonRows) read(f *io.SectionReader, s *scan) error {
	type value struct {
		place *branch
		text  string
	}
	var values []value // of one row
	var fault error    // of the scan's own, which names the file already
	source, broken := plainText(f), 0
	// A broken line waits for the next, since it is only torn if it is the last.
	endBroken := func(torn bool) error {
		if s.line, broken = broken, 0; s.line == 0 {
			return nil
		}
		s.row.Torn, s.row.Err = torn, fmt.Errorf("%s %w", s.row.Where(), errNotJSON)
		return s.endRow()
	}
	err := j.eachRow(source, func(place *branch, text string) { values = append(values, value{place, text}) }, func(line int, whole bool) error {
		row := values
		values = values[:0]
		if fault = endBroken(false); fault != nil || !whole {
			broken = line
			return fault
		}
		s.line = line
		for _, v := range row {
			if c := s.cellOf(v.place); c != nil {
				c.setText(v.text)
			}
		}
		fault = s.endLine(line)
		return fault
	})
	if fault != nil {
		return fault
	} else if err != nil {
		return fmt.Errorf("%s: %w", s.table.Path, err)
	}
	return cmp.Or(source.finish(s), endBroken(true))
}
