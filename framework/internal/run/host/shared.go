package host

import (
	"fmt"
	"os"
	"syscall"

	"github.com/qsim-project/qsim/framework/internal/wire"
)

// Shared is memory that the host and its plugins all map. It has no name, so other users cannot
// open it, and it goes when its last user does.
type Shared struct {
	file    *os.File
	mapping []byte
}

// NewShared returns memory that plugins can inherit before its size is known.
func NewShared() (*Shared, error) {
	file, err := memoryFile()
	return &Shared{file: file}, err
}

// Map makes room for n numbers, once.
func (s *Shared) Map(n int) ([]float64, error) {
	err := s.file.Truncate(int64(8 * n))
	if err == nil {
		s.mapping, err = syscall.Mmap(int(s.file.Fd()), 0, 8*n, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	}
	if err != nil {
		return nil, fmt.Errorf("shared memory: %w", err)
	}
	return wire.View(s.mapping), nil
}

// Close releases the memory.
func (s *Shared) Close() {
	if s.mapping != nil {
		syscall.Munmap(s.mapping)
	}
	s.file.Close()
}

func namelessFile() (*os.File, error) {
	f, err := os.CreateTemp("", "qsim")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}
