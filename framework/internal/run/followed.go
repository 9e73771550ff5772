package run

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/scenarios"
)

// followed is the files of a learner that is followed.
type followed struct {
	patterns []string
	pipes    int          // among them
	ended    atomic.Int32 // of those
}

// find takes the names that the learner was given. It begins to copy any pipe into the folder, and has the learner read the copy.
func (f *followed) find(learner *scenarios.Role, dir folder.Folder, resuming bool) error {
	for _, option := range learner.Plugin.Options {
		names, _ := learner.Options[option.Name].([]string)
		for i := 0; i < len(names) && option.Type == "files"; i++ {
			if info, err := os.Stat(names[i]); err == nil && (names[i] == "/dev/stdin" || info.Mode()&fs.ModeNamedPipe != 0) && !resuming {
				file, err := dir.Append(fmt.Sprintf("inputs/piped-%d", f.pipes))
				if err != nil {
					return err
				}
				f.pipes++
				go func(pipe string) {
					defer f.ended.Add(1)
					defer file.Close()
					copyFile(file, pipe)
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
