package table

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
)

// An array is one array of numbers within a file.
type array struct {
	name  string // empty if it is the file's only one
	shape []int
	numberType
	fortran bool // its first axis runs fastest
	// open returns a reader, on which the numbers begin after start bytes.
	open  func(*io.SectionReader) (io.Reader, error)
	start int64

	column  int     // of its first number
	width   int     // its numbers to a row
	follows [2]bool // which of the axes of rows it has
}

func product(shape []int) int {
	n := 1.0
	for _, length := range shape {
		n *= float64(length)
	}
	return int(min(n, 1<<56))
}

func (a *array) checkSize(got int64) error {
	if want := int64(product(a.shape) * a.size); got < want {
		return fmt.Errorf("the file ends before its numbers do: the shape %v takes %d bytes, and there are %d", a.shape, want, got)
	} else if got > want {
		return fmt.Errorf("%d bytes follow the array of shape %v; save one array to a file", got-want, a.shape)
	}
	return nil
}

// arrays are a table whose rows are counted by none, one or two of their first axes. With two, those
// are the run and the step, and the table gains columns for them.
type arrays struct {
	all     []*array
	rowAxes []int
	counts  [2]int // the columns that were gained, or −1
}

// useArrays gives each array its columns. One that lacks an axis of the rows is repeated along it.
func (t *Table) useArrays(all []*array, rowAxes []int) error {
	table := &arrays{rowAxes: rowAxes, counts: [2]int{-1, -1}}
	for _, a := range all {
		own, axes := a.shape, len(rowAxes)
		switch {
		case len(own) >= axes && slices.Equal(own[:axes], rowAxes):
			a.follows, own = [2]bool{true, true}, own[axes:]
		case axes == 2 && len(own) == 1 && slices.Contains(rowAxes, own[0]):
			a.follows, own = [2]bool{own[0] != rowAxes[1], own[0] == rowAxes[1]}, nil
		case product(own) != 1:
			t.note("the array %q has the shape %v, which does not begin with the rows' %v, and is left out", a.name, own, rowAxes)
			continue
		}
		a.column, a.width = len(t.Names), product(own)
		if a.column+a.width > maxColumns {
			return errTooWide
		} else if len(a.name) > maxName {
			return errLongName
		} else if len(own) > maxNesting {
			return errTooDeep
		} else if a.name == "" {
			t.Names = numbered(a.width)
		} else {
			t.Names = append(t.Names, indexed(a.name, own)...)
		}
		table.all = append(table.all, a)
	}
	for axis, name := range []string{"run", "step"} {
		counted := slices.ContainsFunc(table.all, func(a *array) bool {
			return a.width == 1 && (fold(a.name) == name || axis == 1 && a.follows[axis] && a.countsSteps())
		})
		if len(rowAxes) == 2 && !counted {
			table.counts[axis], t.Names = len(t.Names), append(t.Names, name)
		}
	}
	if t.format, t.rows = table, product(rowAxes); len(t.Names) == 0 {
		return errors.New("the arrays are empty")
	}
	return checkCells(float64(t.rows) * float64(len(t.Names)))
}

// countsSteps reports whether an array has a step's name, and more than the one step of a checkpoint.
func (a *array) countsSteps() bool {
	return product(a.shape) > 1 && slices.Contains(StepNames, fold(a.name)) && fold(a.name) != "epoch"
}

// useNamed takes the arrays of a .npz or .safetensors file. The largest decides which axes count the rows:
// with three it is (run, step, column), as a .npy file is, unless the others show it to be a matrix for each row.
func (t *Table) useNamed(all []*array) error {
	if all == nil {
		return errors.New("there is no array of numbers")
	}
	if t.Checkpoint = t.Checkpoint && !slices.ContainsFunc(all, (*array).countsSteps); t.Checkpoint {
		return t.useArrays(all, nil)
	}
	largest := slices.MaxFunc(all, func(a, b *array) int { return cmp.Compare(product(a.shape), product(b.shape)) }).shape
	countsRows := func(a *array) bool {
		return slices.Equal(a.shape, largest[:1]) && largest[0] != largest[1] && a.countsSteps() || len(a.shape) == 2 && biasName.MatchString(a.name)
	}
	if len(largest) == 3 && !slices.ContainsFunc(all, countsRows) {
		return t.useArrays(all, largest[:2])
	}
	return t.useArrays(all, largest[:min(1, len(largest))])
}

var biasName = regexp.MustCompile(`(?i)^b\d*$|bias`)

// HoldsIntegers reports whether a column comes from an array of integers or booleans.
func (t *Table) HoldsIntegers(column int) bool {
	own, ok := t.format.(*arrays)
	return ok && slices.ContainsFunc(own.all, func(a *array) bool {
		return a.column <= column && column < a.column+a.width && a.kind != 'f' && a.kind != 'B'
	})
}

// indexed names each number of an array, as in w[0][1].
func indexed(name string, shape []int) (names []string) {
	if len(shape) == 0 {
		return []string{name}
	}
	for i := 0; i < shape[0] && product(shape) > 0; i++ {
		names = append(names, indexed(fmt.Sprintf("%s[%d]", name, i), shape[1:])...)
	}
	return names
}

func (t *arrays) read(f *io.SectionReader, s *scan) error {
	runs, rows := 1, product(t.rowAxes)
	if len(t.rowAxes) == 2 {
		runs = t.rowAxes[0]
	}
	var feeds []func(run, step int) error
	for _, a := range t.all {
		if slices.ContainsFunc(s.cells[a.column:][:a.width], func(c *cells) bool { return c != nil }) {
			feed, err := a.feed(f, s.cells[a.column:][:a.width], rows/max(1, runs))
			if err != nil {
				return fmt.Errorf("%s: %w", s.table.Path, err)
			}
			feeds = append(feeds, feed)
		}
	}
	for row := range rows {
		at := [2]int{row / (rows / runs), row % (rows / runs)}
		for _, feed := range feeds {
			if err := feed(at[0], at[1]); err != nil {
				return fmt.Errorf("%s: %w", s.table.Path, err)
			}
		}
		for axis, column := range t.counts {
			if column >= 0 && s.cells[column] != nil {
				s.cells[column].setNumber(float64(at[axis]))
			}
		}
		s.row.Share = float64(row) / float64(rows)
		if err := s.endRow(); err != nil {
			return err
		}
	}
	return nil
}

// feed returns a function that puts the array's part of each row, in turn, into some cells.
// An array whose rows lie in order is read as it is needed. Any other is held whole.
func (a *array) feed(f *io.SectionReader, into []*cells, steps int) (func(run, step int) error, error) {
	opened, err := a.open(f)
	if err != nil {
		return nil, err
	}
	r := bufio.NewReaderSize(opened, 1<<14)
	if _, err := r.Discard(int(a.start)); err != nil {
		return nil, err
	}
	inOrder := !a.fortran && a.follows == [2]bool{true, true}
	data := make([]byte, a.width*a.size)
	if !inOrder {
		if data, err = io.ReadAll(io.LimitReader(r, int64(product(a.shape)*a.size))); len(data) < product(a.shape)*a.size {
			return nil, cmp.Or(err, io.ErrUnexpectedEOF)
		}
	}
	return func(run, step int) (err error) {
		row := 0
		switch {
		case inOrder:
			_, err = io.ReadFull(r, data)
		case a.follows[0] && a.follows[1]:
			row = run*steps + step
		case a.follows[0]:
			row = run
		case a.follows[1]:
			row = step
		}
		for i, c := range into {
			if c != nil {
				a.set(c, data, a.stored(row*a.width+i))
			}
		}
		return err
	}, nil
}

// stored returns where the k-th number lies, if they are counted with the last axis fastest.
func (a *array) stored(k int) (at int) {
	if !a.fortran {
		return k
	}
	for _, length := range slices.Backward(a.shape) {
		at, k = at*length+k%length, k/length
	}
	return at
}
