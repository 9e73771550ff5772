package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"
)

// An array is the shape of a .npy file. One axis is a column, two are (row, column), and three
// are (run, step, column), for which the table gains the columns run and step.
type array struct {
	runs, steps, columns int
	hasRuns, fortran     bool
}

func (t *Table) openArray(f *os.File) error {
	h, err := header(f)
	if err != nil {
		return fmt.Errorf("not a .npy file: %w", err)
	}
	shape := h.Descr.Shape
	a := &array{runs: 1, columns: 1, fortran: h.Descr.Fortran}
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
	t.array, t.Names = a, numbered(a.columns)
	if a.hasRuns {
		t.Names = append(t.Names, "run", "step")
	}
	return nil
}

// header reads up to the first number. npyio panics on a header that is cut short.
func header(f io.Reader) (h npy.Header, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("its header is damaged")
		}
	}()
	r, err := npy.NewReader(f)
	if err != nil {
		return h, err
	}
	return r.Header, nil
}

// widened reads n numbers. Unlike npyio, it notices a file that ends early.
func widened[T float32 | float64 | int32 | int64](f io.Reader, n int) ([]float64, error) {
	var wide []float64
	chunk := make([]T, 1<<14)
	for len(wide) < n {
		chunk = chunk[:min(len(chunk), n-len(wide))]
		if err := binary.Read(f, binary.LittleEndian, chunk); err != nil {
			return nil, fmt.Errorf("the file ends before its %d numbers do: %w", n, err)
		}
		for _, v := range chunk {
			wide = append(wide, float64(v))
		}
	}
	return wide, nil
}

func readNumbers(path string, n int) ([]float64, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	h, err := header(f)
	if err != nil {
		return nil, err
	}
	read := map[string]func(io.Reader, int) ([]float64, error){
		"<f8": widened[float64], "<f4": widened[float32], "<i8": widened[int64], "<i4": widened[int32],
	}[strings.Trim(h.Descr.Type, "'")]
	if read == nil {
		return nil, fmt.Errorf("the array holds %s; save it as float64", h.Descr.Type)
	}
	return read(f, n)
}

func (t *Table) readArray(readers []*cells) error {
	a := t.array
	data, err := readNumbers(t.Path, a.runs*a.steps*a.columns)
	if err != nil {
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
					c.addNumber(data[(i*a.steps+step)*a.runs+run])
				default:
					c.addNumber(data[(run*a.steps+step)*a.columns+i])
				}
			}
		}
	}
	return nil
}
