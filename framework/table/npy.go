package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An array is the shape of a .npy file. One axis is a column, two are (row, column), and three
// are (run, step, column), for which the table gains the columns run and step.
type array struct {
	runs, steps, columns int
	hasRuns, fortran     bool
	numberType
	start int64 // of the numbers, in the file
}

const npyMagic = "\x93NUMPY"

// The header is a Python dict, whose keys may come in any order.
var (
	npyType    = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([^'"]*)['"]`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\sL,]*)\)`)
)

// readHeader returns the header's text, and where it ends.
func readHeader(f io.ReaderAt) (text string, end int64, err error) {
	var lead [12]byte
	if _, err := f.ReadAt(lead[:], 0); err != nil || string(lead[:6]) != npyMagic {
		return "", 0, errors.New("not a .npy file")
	}
	start, length := int64(12), binary.LittleEndian.Uint32(lead[8:])
	switch version := lead[6]; version {
	case 1:
		start, length = 10, length&0xffff
	case 2, 3:
	default:
		return "", 0, fmt.Errorf("the file has version %d of NumPy's format, and qsim reads up to 3", version)
	}
	header := make([]byte, min(length, 1<<20))
	if _, err := f.ReadAt(header, start); err != nil {
		return "", 0, errors.New("not a .npy file: its header is cut short")
	}
	return string(header), start + int64(length), nil
}

func (t *Table) openArray(f *io.SectionReader) error {
	header, start, err := readHeader(f)
	if err != nil {
		return err
	}
	kind, order, axes := npyType.FindStringSubmatch(header), npyFortran.FindStringSubmatch(header), npyShape.FindStringSubmatch(header)
	if order == nil || axes == nil {
		return errors.New("not a .npy file: its header is damaged")
	} else if kind == nil {
		return errors.New("the array holds records; save it as float64, with a column for each field")
	}
	a := &array{runs: 1, columns: 1, fortran: order[1] == "True", start: start}
	if a.numberType, err = parseNumberType(kind[1]); err != nil {
		return err
	}
	var shape []int
	for _, digits := range strings.FieldsFunc(axes[1], func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits) // one that overflows is past the limit
		shape = append(shape, n)
	}
	switch len(shape) {
	case 1:
		a.steps = shape[0]
	case 2:
		a.steps, a.columns = shape[0], shape[1]
	case 3:
		a.runs, a.steps, a.columns, a.hasRuns = shape[0], shape[1], shape[2], true
	}
	if a.steps < 1 || slices.Min(shape) < 1 {
		return fmt.Errorf("the array's shape is %v, where (row, column) or (run, step, column) is needed", shape)
	}
	if a.columns > maxColumns || float64(a.runs)*float64(a.steps)*float64(a.columns) > maxCells {
		return fmt.Errorf("the shape %v is past the limit of %d columns or %d cells", shape, maxColumns, maxCells)
	}
	if want, got := int64(a.runs*a.steps*a.columns*a.size), f.Size()-start; got < want {
		return fmt.Errorf("the file ends before its numbers do: the shape %v takes %d bytes, and there are %d", shape, want, got)
	} else if got > want {
		return fmt.Errorf("%d bytes follow the array of shape %v; save one array to a file", got-want, shape)
	}
	t.array, t.Names = a, numbered(a.columns)
	if a.hasRuns {
		t.Names = append(t.Names, "run", "step")
	}
	return nil
}

func (t *Table) readArray(f *io.SectionReader, readers []*cells) error {
	a := t.array
	data := make([]byte, f.Size()-a.start)
	if _, err := f.ReadAt(data, a.start); err != nil {
		return fmt.Errorf("%s: %w", t.Path, err)
	}
	for i, c := range readers {
		if c == nil {
			continue
		}
		c.Values = make([]float64, 0, a.runs*a.steps)
		for run := range a.runs {
			for step := range a.steps {
				switch {
				case i >= a.columns:
					c.addNumber(float64([]int{run, step}[i-a.columns]))
				case a.fortran:
					c.addNumber(a.at(data, (i*a.steps+step)*a.runs+run))
				default:
					c.addNumber(a.at(data, (run*a.steps+step)*a.columns+i))
				}
			}
		}
	}
	return nil
}
