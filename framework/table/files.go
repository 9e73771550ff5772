package table

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// tableName matches the files that are taken from a folder.
var tableName = regexp.MustCompile(`(?i)\.((csv|tsv|jsonl|ndjson)(\.gz)?|parquet|npy|npz|safetensors|qlog)$`)

// Files returns the files that some names stand for, each once, ordered by name and by the numbers in it.
// A name is a file, or a folder of tables at any depth, or else a glob in which ** passes through folders.
// If a name stands for nothing, the error wraps [fs.ErrNotExist], and the other names' files are still returned.
func Files(names ...string) (files []string, missing error) {
	for _, name := range names {
		matches := []string{name}
		if _, err := os.Stat(name); err != nil {
			if matches = glob(name); matches == nil && !strings.ContainsAny(name, "*?[{") {
				missing = cmp.Or(missing, err)
			}
		}
		found, err := filesWithin(slices.DeleteFunc(matches, func(match string) bool {
			return match != name && strings.HasPrefix(filepath.Base(match), ".")
		}))
		if files = append(files, found...); err != nil {
			return nil, err
		} else if found == nil {
			missing = cmp.Or(missing, error(noTables(name)))
		}
	}
	slices.SortFunc(files, compareNames)
	if files = slices.Compact(files); len(files) > maxFiles {
		return nil, fmt.Errorf("there are %d files, above the limit of %d", len(files), maxFiles)
	}
	return files, missing
}

// glob takes the folders of a pattern that exist for plain names, whatever marks they hold.
func glob(pattern string) (matches []string) {
	base := filepath.Dir(pattern)
	for _, err := os.Stat(base); err != nil && base != filepath.Dir(base); _, err = os.Stat(base) {
		base = filepath.Dir(base)
	}
	rest, _ := filepath.Rel(base, pattern)
	found, _ := doublestar.Glob(os.DirFS(base), rest)
	for _, name := range found {
		matches = append(matches, filepath.Join(base, name))
	}
	return matches
}

type noTables string

func (n noTables) Error() string {
	if found, _ := doublestar.Glob(os.DirFS(string(n)), "**/*.{pt,pth,ckpt}", doublestar.WithNoFollow()); found != nil {
		return fmt.Sprintf("%s: %v", filepath.Join(string(n), found[0]), errTorch)
	}
	return string(n) + " matches no file, and is no folder of .csv, .tsv, .jsonl, .parquet, .npy, .npz, .safetensors or .qlog files"
}
func (noTables) Unwrap() error { return fs.ErrNotExist }

// A search collects files, each under one name. Links wait until all else has been found,
// so that one such as "latest" adds nothing, and a loop of them ends.
type search struct {
	files []string
	seen  map[string]bool // by real path
	links []string
	err   error
}

// add takes a file itself, or the tables in a folder that are not hidden.
func (s *search) add(path, real string, isDir bool) {
	if s.seen[real] {
		return
	} else if s.seen[real] = true; !isDir {
		s.files = append(s.files, path)
		return
	}
	entries, err := os.ReadDir(path)
	if !errors.Is(err, fs.ErrNotExist) { // a trainer may remove its old checkpoints at any time
		s.err = cmp.Or(s.err, err)
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."):
		case entry.Type() == fs.ModeSymlink:
			if info, err := os.Stat(filepath.Join(path, name)); err == nil && info.IsDir() || tableName.MatchString(name) {
				s.links = append(s.links, filepath.Join(path, name))
			}
		case entry.IsDir() || tableName.MatchString(name):
			s.add(filepath.Join(path, name), filepath.Join(real, name), entry.IsDir())
		}
	}
}

// follow adds whatever a path leads to.
func (s *search) follow(path string) {
	real, _ := filepath.EvalSymlinks(path) // of a pipe, or of a broken link, there is none
	real, _ = filepath.Abs(cmp.Or(real, path))
	info, err := os.Stat(path)
	s.add(path, real, err == nil && info.IsDir())
}

// filesWithin returns the files that some paths stand for.
func filesWithin(paths []string) ([]string, error) {
	s := &search{seen: map[string]bool{}}
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSymlink {
			s.links = append(s.links, path)
		} else {
			s.follow(path)
		}
	}
	for k := 0; k < len(s.links); k++ {
		s.follow(s.links[k])
	}
	return s.files, s.err
}

// compareNames orders names as people do, with step-9 before step-10.
func compareNames(a, b string) int {
	return cmp.Or(cmp.Compare(padded(a), padded(b)), cmp.Compare(a, b))
}

// padded gives every number in a name one length.
func padded(name string) string {
	var out strings.Builder
	for name != "" {
		digits := len(name) - len(strings.TrimLeft(name, "0123456789"))
		if digits > 0 {
			out.WriteString("00000000000000000000"[min(20, digits):])
		}
		out.WriteString(name[:max(1, digits)])
		name = name[max(1, digits):]
	}
	return out.String()
}
