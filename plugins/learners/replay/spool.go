package replay

import (
	"fmt"
	"os"
	"slices"
	"unsafe"
)

// bufferNumbers is how many numbers are read or written at once.
const bufferNumbers = 1 << 16

// A spool holds records of one width in a temporary file, which goes when the process does.
type spool struct {
	file         *os.File
	width, count int
	pending      []float64 // the last records, until they are written
	err          error
}

func newSpool(width int) (*spool, error) {
	file, err := os.CreateTemp("", "qsim-log")
	if err != nil {
		return nil, err
	}
	return &spool{file: file, width: width}, os.Remove(file.Name())
}

func bytesOf(numbers []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), 8*len(numbers))
}

// add appends a record. Any error waits for flush.
func (s *spool) add(numbers []float64) {
	s.pending, s.count = append(s.pending, numbers...), s.count+1
	if len(s.pending) >= bufferNumbers {
		s.flush()
	}
}

// flush makes all the records ready to be read.
func (s *spool) flush() error {
	s.write(s.count-len(s.pending)/s.width, s.pending)
	s.pending = s.pending[:0]
	return s.err
}

// write puts records at a place.
func (s *spool) write(at int, numbers []float64) {
	if _, err := s.file.WriteAt(bytesOf(numbers), int64(8*at*s.width)); err != nil && s.err == nil {
		s.err = fmt.Errorf("the log's rows need room in the temporary folder: %w; set TMPDIR to one that has it", err)
	}
}

// read returns n records, in a buffer that it may reuse. It is safe for concurrent use.
func (s *spool) read(buffer []float64, from, n int) ([]float64, error) {
	buffer = slices.Grow(buffer[:0], n*s.width)[:n*s.width]
	_, err := s.file.ReadAt(bytesOf(buffer), int64(8*from*s.width))
	return buffer, err
}

func (s *spool) close() { s.file.Close() }
