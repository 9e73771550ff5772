package run

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/scenarios"
)

// pipedCopy begins the name of the copy of a pipe that is followed.
const pipedCopy = "inputs/piped-"

// followed is the files of a learner that is followed.
type followed struct {
	patterns []string
	pipes    int          // among them
	ended    atomic.Int32 // of those
	failed   atomic.Pointer[error]
}

// find takes the names that the learner was given. It begins to copy any pipe into the folder, and has the learner read the copy.
func (f *followed) find(learner *scenarios.Role, dir folder.Folder, resuming bool) error {
	for _, option := range learner.Plugin.Options {
		names, _ := learner.Options[option.Name].([]string)
		for i := 0; i < len(names) && option.Type == "files"; i++ {
			if info, err := os.Stat(names[i]); err == nil && (names[i] == "/dev/stdin" || info.Mode()&fs.ModeNamedPipe != 0) && !resuming {
				file, err := dir.Append(fmt.Sprint(pipedCopy, f.pipes))
				if err != nil {
					return err
				}
				f.pipes++
				go func(pipe string) {
					defer f.ended.Add(1)
					defer file.Close()
					if err := copyFile(file, pipe); err != nil {
						f.failed.Store(&err)
					}
				}(names[i])
				names[i], _ = filepath.Abs(file.Name())
			}
			f.patterns = append(f.patterns, names[i])
		}
	}
	return nil
}

// closed reports whether nothing more can come, since all the files are pipes that have ended.
func (f *followed) closed() bool { return f.pipes > 0 && int(f.ended.Load()) == len(f.patterns) }

// state returns a text that changes whenever the files do.
func (f *followed) state() string {
	var text strings.Builder
	paths, _ := table.Files(f.patterns...)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&text, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return text.String()
}

// trim cuts the copies of pipes down to the columns that were used. Nothing more is read from the pipes after that.
func (f *followed) trim(dir folder.Folder) error {
	var rec record.Record
	err := dir.ReadJSON(record.File, &rec)
	for k := 0; k < f.pipes && err == nil; k++ {
		_, err = keepColumns(dir, fmt.Sprint(pipedCopy, k), rec.Learner.Declared().Used)
	}
	return err
}

// failure returns the error that ended the copying of a pipe, if any did.
func (f *followed) failure() error {
	if err := f.failed.Load(); err != nil {
		return fmt.Errorf("the log could not be copied, so the fit lacks its end: %w", *err)
	}
	return nil
}

// A mark is a file's size and its first bytes. A file that only grows keeps the latter.
type mark struct {
	size int64
	head string
}

type marks map[string]mark

func markOf(path string) (m mark) {
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		head, _ := io.ReadAll(io.LimitReader(file, 1024))
		m.head = string(head)
		m.size, _ = file.Seek(0, io.SeekEnd)
	}
	return m
}

func (f *followed) marks() marks {
	all := marks{}
	paths, _ := table.Files(f.patterns...)
	for _, path := range paths {
		all[path] = markOf(path)
	}
	return all
}

// rewritten returns a file that has done more than grow, or "".
func (m marks) rewritten() string {
	for _, path := range slices.Sorted(maps.Keys(m)) {
		if now := markOf(path); now.size < m[path].size || !strings.HasPrefix(now.head, m[path].head) {
			return path
		}
	}
	return ""
}
