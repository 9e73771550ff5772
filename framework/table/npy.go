package table

import (
	"archive/zip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const npyMagic = "\x93NUMPY"

// The header is a Python dict, whose keys may come in any order.
var (
	npyType    = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([^'"]*)['"]`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\sL,]*)\)`)
)

// readHeader reads up to an array's numbers, and returns the header's text and how many bytes came before them.
func readHeader(r io.Reader) (text string, end int64, err error) {
	var lead [12]byte
	if _, err := io.ReadFull(r, lead[:10]); err != nil || string(lead[:6]) != npyMagic {
		return "", 0, errors.New("not a .npy file")
	}
	switch end = 10; lead[6] {
	case 1:
	case 2, 3:
		io.ReadFull(r, lead[10:])
		end = 12
	default:
		return "", 0, fmt.Errorf("the file has version %d of NumPy's format, and qsim reads up to 3", lead[6])
	}
	header := make([]byte, min(binary.LittleEndian.Uint32(lead[8:]), 1<<20))
	if _, err := io.ReadFull(r, header); err != nil {
		return "", 0, errors.New("not a .npy file: its header is cut short")
	}
	return string(header), end + int64(len(header)), nil
}

// A notNumbers is the error for an array of something else.
type notNumbers struct{ error }

// readArray describes the .npy file, of some size, that open gives.
func readArray(f *io.SectionReader, size int64, open func(*io.SectionReader) (io.Reader, error)) (*array, error) {
	r, err := open(f)
	if err != nil {
		return nil, err
	}
	header, start, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	kind, order, axes := npyType.FindStringSubmatch(header), npyFortran.FindStringSubmatch(header), npyShape.FindStringSubmatch(header)
	if order == nil || axes == nil {
		return nil, errors.New("not a .npy file: its header is damaged")
	} else if kind == nil {
		return nil, notNumbers{errors.New("the array holds records; save it as float64, with a column for each field")}
	}
	a := &array{fortran: order[1] == "True", open: open, start: start}
	if a.numberType, err = parseNumberType(kind[1]); err != nil {
		return nil, notNumbers{err}
	}
	for _, digits := range strings.FieldsFunc(axes[1], func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits) // one that overflows is more than any file holds
		a.shape = append(a.shape, n)
	}
	return a, a.checkSize(size - start)
}

func wholeFile(f *io.SectionReader) (io.Reader, error) {
	return io.NewSectionReader(f, 0, f.Size()), nil
}

// openNPY takes one axis for a column, two for (row, column), and three for (run, step, column).
func (t *Table) openNPY(f *io.SectionReader) error {
	a, err := readArray(f, f.Size(), wholeFile)
	if err != nil {
		return err
	}
	if len(a.shape) < 1 || len(a.shape) > 3 || slices.Min(a.shape) < 1 {
		return fmt.Errorf("the array's shape is %v, where (row, column) or (run, step, column) is needed", a.shape)
	}
	return t.useArrays([]*array{a}, a.shape[:max(1, len(a.shape)-1)])
}

func (t *Table) openNPZ(f *io.SectionReader) error {
	archive, err := zip.NewReader(f, f.Size())
	if err != nil {
		return fmt.Errorf("this zip archive cannot be read: it is damaged, or %w (%v)", ErrUnfinished, err)
	}
	var all []*array
	for i, member := range archive.File {
		name, isArray := strings.CutSuffix(member.Name, ".npy")
		if strings.HasSuffix(name, "/data.pkl") {
			return errTorch
		} else if !isArray {
			return errors.New("this is a zip archive, such as .xlsx, and no .npz; " + readable)
		}
		a, err := readArray(f, int64(member.UncompressedSize64), func(f *io.SectionReader) (io.Reader, error) {
			archive, err := zip.NewReader(f, f.Size())
			if err != nil || i >= len(archive.File) {
				return nil, errors.New("the file has changed")
			}
			return archive.File[i].Open()
		})
		if _, other := err.(notNumbers); other {
			t.note("the array %q does not hold numbers, and is left out", name)
			continue
		} else if err != nil {
			return fmt.Errorf("the array %q: %w", name, err)
		}
		a.name, all = name, append(all, a)
	}
	return t.useNamed(all)
}
