package trainlog

import (
	"fmt"
	"os"
	"slices"
	"unsafe"
)

// bufferNumbers is how many numbers are read or written at once.
const bufferNumbers = 1 << 16

// A Spool holds records of one width in a temporary file, which goes when the process does.
type Spool struct {
	file         *os.File
	width, count int
	pending      []float64 // the last records, until they are written
	err          error
}

// NewSpool returns an empty one.
func NewSpool(width int) (*Spool, error) {
	file, err := os.CreateTemp("", "qsim-log")
	if err != nil {
		return nil, err
	}
	return &Spool{file: file, width: width}, os.Remove(file.Name())
}

// Len returns the number of records.
func (s *Spool) Len() int { return s.count }

// Width returns how many numbers each has.
func (s *Spool) Width() int { return s.width }

func bytesOf(numbers []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), 8*len(numbers))
}

// Add appends a record. Any error waits for flush.
func (s *Spool) Add(numbers []float64) {
	s.pending, s.count = append(s.pending, numbers...), s.count+1
	if len(s.pending) >= bufferNumbers {
		s.Flush()
	}
}

// Flush makes all the records ready to be read.
func (s *Spool) Flush() error {
	s.write(s.count-len(s.pending)/s.width, s.pending)
	s.pending = s.pending[:0]
	return s.err
}

// write puts records at a place.
func (s *Spool) write(at int, numbers []float64) {
	if _, err := s.file.WriteAt(bytesOf(numbers), int64(8*at*s.width)); err != nil && s.err == nil {
		s.err = fmt.Errorf("the log's rows need room in the temporary folder: %w; set TMPDIR to one that has it", err)
	}
}

// Read returns n records, in a buffer that it may reuse. It is safe for concurrent use.
func (s *Spool) Read(buffer []float64, from, n int) ([]float64, error) {
	buffer = slices.Grow(buffer[:0], n*s.width)[:n*s.width]
	_, err := s.file.ReadAt(bytesOf(buffer), int64(8*from*s.width))
	return buffer, err
}

func (s *Spool) close() { s.file.Close() }
