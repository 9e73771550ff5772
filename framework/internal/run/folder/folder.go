// Package folder keeps run and sweep folders. One process at a time works in a folder, and its
// files appear whole or not at all.
package folder

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockName = ".lock"
	// Partial begins the name of a file that is still being written.
	Partial = ".partial-"
)

// A Refusal is a folder that cannot be used as was asked.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refuse returns a [Refusal].
func Refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// A Folder is a path. Its methods take names with slashes, relative to it.
type Folder string

// Create takes an empty or new folder. If path is empty, it makes a new one under runs/.
func Create(path, name string) (f Folder, unlock func(), err error) {
	if path == "" {
		if path, err = fresh(name); err != nil {
			return "", nil, err
		}
	}
	f = Folder(path)
	if err := os.MkdirAll(path, 0o777); err != nil {
		return "", nil, Refuse("cannot use --out: %v", err)
	}
	// Look before locking, to leave a stranger's folder untouched, and after, to be sure.
	if f.Empty() {
		if unlock, err = f.Lock(); err != nil || f.Empty() {
			return f, unlock, err
		}
		unlock()
	}
	return "", nil, Refuse("%s is not empty; choose another --out, or continue what is there with: qsim resume %s", path, path)
}

func fresh(name string) (string, error) {
	if err := os.MkdirAll("runs", 0o777); err != nil {
		return "", err
	}
	base := filepath.Join("runs", name+time.Now().Format("-20060102-150405"))
	for path, n := base, 2; ; path, n = fmt.Sprintf("%s-%d", base, n), n+1 {
		if err := os.Mkdir(path, 0o777); !errors.Is(err, fs.ErrExist) {
			return path, err
		}
	}
}

// Empty reports whether the folder holds nothing but what a killed start may leave.
func (f Folder) Empty() bool {
	entries, _ := os.ReadDir(string(f))
	return !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != lockName && !strings.HasPrefix(e.Name(), Partial) })
}

// Lock claims the folder until unlock is called or the process ends, and clears away the files
// that a killed process was writing.
func (f Folder) Lock() (unlock func(), err error) {
	if unlock, err = f.claim((*flock.Flock).TryLock); err != nil {
		return nil, err
	}
	for _, pattern := range []string{Partial + "*", "*/" + Partial + "*"} {
		stale, _ := fs.Glob(os.DirFS(string(f)), pattern)
		for _, name := range stale {
			os.Remove(f.Path(name))
		}
	}
	return unlock, nil
}

// Share claims the folder together with the other tasks of a job array.
func (f Folder) Share() (unlock func(), err error) { return f.claim((*flock.Flock).TryRLock) }

func (f Folder) claim(try func(*flock.Flock) (bool, error)) (unlock func(), err error) {
	lock := flock.New(f.Path(lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	if ok, err := try(lock); noLocks(err) {
		return func() {}, nil
	} else if err != nil {
		return nil, err
	} else if !ok {
		return nil, Refuse("another qsim is at work in %s", f)
	}
	return func() { lock.Unlock() }, nil
}

// noLocks reports whether an error says that the file system has no locks, as some on clusters do not.
func noLocks(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK)
}

// Guarded reports whether a claim on the folder keeps others out.
func (f Folder) Guarded() bool {
	probe := flock.New(f.Path(lockName))
	defer probe.Unlock()
	_, err := probe.TryRLock()
	return !noLocks(err)
}

// Path returns the path of a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Has reports whether a file is there.
func (f Folder) Has(name string) bool {
	_, err := os.Stat(f.Path(name))
	return err == nil
}

// Append opens a file that grows as a run goes on.
func (f Folder) Append(name string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(f.Path(name)), 0o777); err != nil {
		return nil, err
	}
	return os.OpenFile(f.Path(name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
}

// Write replaces a file with what fill writes. If that fails, the old file stays.
func (f Folder) Write(name string, fill func(io.Writer) error) error {
	partial := filepath.Join(filepath.Dir(name), Partial+filepath.Base(name))
	os.Remove(f.Path(partial))
	file, err := f.Append(partial)
	if err == nil {
		w := bufio.NewWriterSize(file, 1<<16)
		if err = cmp.Or(fill(w), w.Flush(), file.Sync(), file.Close()); err == nil {
			err = os.Rename(file.Name(), f.Path(name))
		}
	}
	if err != nil {
		os.Remove(f.Path(partial))
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			err = e.Err
		}
		return fmt.Errorf("cannot write %s: %w", f.Path(name), err)
	}
	return nil
}

// WriteBytes is Write for contents that are at hand.
func (f Folder) WriteBytes(name string, data []byte) error {
	return f.Write(name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteJSON is Write for a value.
func (f Folder) WriteJSON(name string, v any) error {
	return f.Write(name, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", " ")
		return encoder.Encode(v)
	})
}

// ReadJSON reads what WriteJSON wrote.
func (f Folder) ReadJSON(name string, v any) error {
	data, err := os.ReadFile(f.Path(name))
	if err == nil {
		if err = json.Unmarshal(data, v); err != nil {
			return Refuse("%s is damaged: %v", f.Path(name), err)
		}
	}
	return err
}

// MoveInto moves the folder's files into another, over any that have their names.
func (f Folder) MoveInto(other Folder) error {
	return fs.WalkDir(os.DirFS(string(f)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return cmp.Or(err, os.MkdirAll(other.Path(name), 0o777))
		}
		return os.Rename(f.Path(name), other.Path(name))
	})
}

// Hash returns a file's SHA-256.
func Hash(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	h := sha256.New()
	_, err = io.Copy(h, file)
	return hex.EncodeToString(h.Sum(nil)), err
}

// Discard removes what a refused run has written and, unless it is to be kept, the folder.
func (f Folder) Discard(keep bool) {
	entries, _ := os.ReadDir(string(f))
	for _, e := range entries {
		os.RemoveAll(f.Path(e.Name()))
	}
	if !keep {
		os.Remove(string(f))
	}
}
