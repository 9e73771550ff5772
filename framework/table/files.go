package table

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxFiles is the most files that one set may have.
const maxFiles = 20_000

// tableName matches the files that are taken from a folder.
var tableName = regexp.MustCompile(`(?i)\.((csv|tsv|jsonl|ndjson)(\.gz)?|parquet|npy|npz|safetensors|qlog)$`)

// Files returns the files that some names stand for, each once, ordered by name and by the numbers in it.
// A name is a file, or a folder of tables at any depth, or else a glob in which ** passes through folders.
// If a name stands for nothing, the error wraps [fs.ErrNotExist], and the other names' files are still returned.
func Files(names ...string) (files []string, missing error) {
	for _, name := range names {
		matches, before := []string{name}, len(files)
		if _, err := os.Stat(name); err != nil {
			if matches = glob(name); matches == nil && !strings.ContainsAny(name, "*?[{") {
				missing = cmp.Or(missing, err)
			}
		}
		for _, match := range matches {
			if match == name || !strings.HasPrefix(filepath.Base(match), ".") {
				files = append(files, filesWithin(match)...)
			}
		}
		if len(files) == before {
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
	return string(n) + " matches no file, and is no folder of .csv, .tsv, .jsonl, .parquet, .npy, .npz, .safetensors or .qlog files"
}
func (noTables) Unwrap() error { return fs.ErrNotExist }

// filesWithin returns a file itself, or the tables in a folder that are not hidden.
func filesWithin(path string) (files []string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() && tableName.MatchString(name):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files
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
