package scenarios

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/qsim-project/qsim/framework/table"
)

// A name such as /dev/stdin means another file in each process.
var ownStream = regexp.MustCompile(`^/(dev/stdin$|dev/fd/|proc/self/fd/)`)

// locate returns the path that a name in the scenario stands for.
func (s section) locate(key, name string) string {
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(s.Dir, name)
		if found, _ := table.Files(path); found == nil && s.source.wasSet(s.key(key)) {
			path = filepath.Join(s.WorkDir, name)
		}
	}
	if info, err := os.Stat(path); err == nil && s.Spool != nil && !s.followed() && (info.Mode()&fs.ModeNamedPipe != 0 || ownStream.MatchString(path)) {
		path, err = s.Spool(path)
		s.check(key, err)
	}
	return path
}

// file finds a file, and notes that the scenario reads it.
func (s section) file(key, name string) string {
	path := s.checkFile(key, s.locate(key, name))
	s.files[strings.Join(s.key(key), ".")] = path
	return path
}

// checkFile returns a file's absolute path. One that only plugins read may be gone once they have finished.
func (s section) checkFile(key, path string) string {
	if info, err := os.Stat(path); err != nil && !(s.Finished && s.path[0] != "data" && s.path[0] != "problem") {
		s.failf(key, "cannot read the file: %v; a path is relative to the scenario", err)
	} else if err == nil && !info.Mode().IsRegular() {
		s.failf(key, "%s is not a plain file", path)
	}
	path, err := filepath.Abs(path)
	s.check(key, err)
	return path
}

// fileSet finds the files that some names, folders and globs stand for. It notes each under a key of its own.
func (s section) fileSet(key string, names []string) []string {
	var paths []string
	for _, name := range names {
		paths = append(paths, s.locate(key, name))
	}
	if s.followed() {
		for i := range paths {
			paths[i], _ = filepath.Abs(paths[i])
		}
		return paths
	}
	if !s.Finished { // by then, each file is named
		var err error
		if paths, err = table.Files(paths...); errors.Is(err, fs.ErrNotExist) {
			s.failf(key, "cannot read the file: %v; a path is relative to the scenario", err)
		}
		s.check(key, err)
	}
	for i := range paths {
		paths[i] = s.checkFile(key, paths[i])
		s.files[memberKey(strings.Join(s.key(key), "."), i)] = paths[i]
	}
	return paths
}

func (s section) followed() bool { return s.Follow && s.path[0] == "learner" }

// memberKey returns the key in [Scenario.Files] of the i-th file of a set.
func memberKey(key string, i int) string {
	if i == 0 {
		return key
	}
	return fmt.Sprintf("%s[%d]", key, i)
}

// filesUnder returns the one file under a key, or a list of the several.
func (s *Scenario) filesUnder(key string) any {
	var paths []string
	for i := 0; s.Files[memberKey(key, i)] != ""; i++ {
		paths = append(paths, s.Files[memberKey(key, i)])
	}
	if len(paths) == 1 {
		return paths[0]
	}
	return paths
}
