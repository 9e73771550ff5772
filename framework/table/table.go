// Package table is qsim's one reader of tables: CSV, TSV, JSON lines, Parquet, and NumPy's and
// safetensors' arrays. It takes them as people save them: with semicolons, decimal commas, comments,
// titles, blank rows and unnamed index columns. An array or an object gives a column for each of its parts.
package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Table is a file whose layout is known. Its cells stay on disk until Read or Scan asks for them.
type Table struct {
	Path string
	// Names are the columns' names. Without a header they are x0, x1, ….
	Names []string
	// Progress, if set, is called now and then during a long Read.
	Progress func()
	// Notes say what was left out, or could have been read in another way. Show them to the user.
	Notes []string

	// Settings are those of the optimiser, as keys of [learner], if the file is a recorder's.
	Settings map[string]any
	Groups   Groups

	// Checkpoint says that all the file's arrays were taken for one row.
	Checkpoint bool
	// Stride is how far apart the first rows are in an index that has no name, as pandas saves one. It is 0 without one.
	Stride int

	rows   int    // as far as opening it has shown
	piped  []byte // all that a pipe held
	format format
	lines  []jump
	byFold map[string][]int // the columns, by their names without case or separators
}

// A format puts each row of a file into a scan's cells, and then ends the row.
type format interface {
	read(f *io.SectionReader, s *scan) error
}

// Open finds the layout and the column names of a file.
// Beside an error, it may return a table that can only be asked for the names which it had found.
func Open(path string) (*Table, error) { return open(path, false) }

// OpenCheckpoint opens a .npz or .safetensors file as one row, which holds all the numbers of all its arrays.
// A file with a whole array of steps is a log all the same.
func OpenCheckpoint(path string) (*Table, error) { return open(path, true) }

func open(path string, checkpoint bool) (*Table, error) {
	t := &Table{Path: path, Checkpoint: checkpoint}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe can be read only once
		if t.piped, err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	err := t.withContents(func(f *io.SectionReader) error {
		if err := t.openFormat(f); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	return t, cmp.Or(err, t.indexNames())
}

func (t *Table) indexNames() error {
	t.byFold = map[string][]int{}
	for i, name := range t.Names {
		if len(name) > maxName {
			return fmt.Errorf("%s: %w", t.Path, errLongName)
		}
		folded := fold(name)
		if slices.ContainsFunc(t.byFold[folded], func(k int) bool { return t.Names[k] == name }) {
			return fmt.Errorf("%s: two columns are named %q", t.Path, name)
		}
		t.byFold[folded] = append(t.byFold[folded], i)
	}
	if len(t.Names) > maxColumns {
		return fmt.Errorf("%s: %w", t.Path, errTooWide)
	}
	return nil
}

var (
	// ErrNoRows is the cause if a file is empty, or has only a header.
	ErrNoRows = errors.New("there is no row of numbers")
	// ErrUnfinished is the cause if a file lacks the end without which none of it can be read.
	ErrUnfinished = errors.New("its writer has not closed it")
)

// withContents opens the file for one use.
func (t *Table) withContents(use func(*io.SectionReader) error) error {
	if t.piped != nil {
		return use(io.NewSectionReader(bytes.NewReader(t.piped), 0, int64(len(t.piped))))
	}
	f, err := os.Open(t.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(f, 0, info.Size()))
}

// otherFormats names, by their first bytes, the files that people take for tables and qsim does not read.
var otherFormats = map[string]string{
	"\xd0\xcf\x11\xe0": "an Excel workbook", "\x89HDF": "an HDF5 file", "ARROW1": "a Feather file", "\x80\x04": "a pickle", "\x80\x05": "a pickle",
}

var errTorch = errors.New("this is a PyTorch file, which only Python can read: give it to qsim.fit there, or save its weights as .safetensors")

// torchName matches the files that torch.save writes.
var torchName = regexp.MustCompile(`(?i)\.(pt|pth|ckpt)$`)

// jsonStart matches an object, an array of them, or an object below some other line.
var jsonStart = regexp.MustCompile(`^\s*(\[)?\s*\{|\n\{"\w+":`)

const readable = "save the table as CSV, TSV, JSON lines, Parquet, .npy or .npz"

func (t *Table) openFormat(f *io.SectionReader) error {
	start := make([]byte, 256)
	n, _ := io.ReadFull(plainText(f), start)
	lead := make([]byte, 8)
	f.ReadAt(lead, 0)
	for magic, format := range otherFormats {
		if bytes.HasPrefix(lead, []byte(magic)) {
			return fmt.Errorf("this is %s; %s", format, readable)
		}
	}
	switch extension := strings.ToLower(filepath.Ext(t.Path)); {
	case bytes.HasPrefix(lead, []byte(npyMagic)) || extension == ".npy":
		return t.openNPY(f)
	case torchName.MatchString(t.Path) && (bytes.HasPrefix(lead, []byte("PK")) || lead[0] == 0x80):
		return errTorch
	case bytes.HasPrefix(lead, []byte("PK\x03\x04")):
		return t.openNPZ(f)
	case bytes.HasPrefix(lead, []byte("qsim-log")):
		return t.openRecording(f)
	case extension == ".safetensors":
		return t.openSafetensors(f)
	case bytes.HasPrefix(lead, []byte("PAR1")):
		return t.openParquet(f)
	}
	if parts := jsonStart.FindSubmatch(start[:n]); parts != nil {
		return t.openJSON(f, parts[1] != nil)
	}
	return t.openText(f)
}

// note adds a sentence about the file to Notes, once.
func (t *Table) note(format string, args ...any) {
	if text := filepath.Base(t.Path) + ": " + fmt.Sprintf(format, args...); !slices.Contains(t.Notes, text) {
		t.Notes = append(t.Notes, text)
	}
}
