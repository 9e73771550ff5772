package folder

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/vec"
)

// WriteArray writes numbers as a .npy file of the given shape, which npyio cannot do for a flat slice.
func (f Folder) WriteArray(name string, data []float64, shape ...int) error {
	header := "{'descr': '<f8', 'fortran_order': False, 'shape': ("
	for _, n := range shape {
		header += fmt.Sprintf("%d, ", n)
	}
	header += ")}"
	header += strings.Repeat(" ", 63-(len(header)+10)%64) + "\n"
	return f.Write(name, func(w io.Writer) error {
		w.Write(append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...))
		_, err := w.Write(wire.Bytes(data))
		return err
	})
}

// ReadArray reads what WriteArray wrote, which must have the given number of axes.
func (f Folder) ReadArray(name string, axes int) (data []float64, shape []int, err error) {
	file, err := os.Open(f.Path(name))
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	r, err := npy.NewReader(buffered)
	if err != nil || len(r.Header.Descr.Shape) != axes {
		return nil, nil, Refuse("%s is damaged", f.Path(name))
	}
	var sizes []int64
	for _, n := range r.Header.Descr.Shape {
		sizes = append(sizes, int64(n))
	}
	raw, err := io.ReadAll(buffered)
	if err == nil {
		data, err = wire.Decode(raw, sizes...)
	}
	if err != nil {
		return nil, nil, Refuse("%s is damaged: %v", f.Path(name), err)
	}
	return data, r.Header.Descr.Shape, nil
}

// WritePoints writes a CSV file with the header x0,x1,… and a row for each point, in full precision.
func (f Folder) WritePoints(name string, x vec.Block) error {
	return f.Write(name, func(w io.Writer) error {
		line := []byte(strings.Join(Numbered("x", x.Dim), ","))
		for j := range x.Len {
			w.Write(append(line, '\n'))
			line = AppendPoint(line[:0], x, j)[1:]
		}
		_, err := w.Write(append(line, '\n'))
		return err
	})
}

// AppendPoint appends each coordinate of point j, after a comma.
func AppendPoint(line []byte, x vec.Block, j int) []byte {
	for i := range x.Dim {
		line = strconv.AppendFloat(append(line, ','), x.Row(i)[j], 'g', -1, 64)
	}
	return line
}

// Numbered returns the names stem0, stem1, ….
func Numbered(stem string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = stem + strconv.Itoa(i)
	}
	return names
}
