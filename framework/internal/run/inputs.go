package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/scenarios"
)

// A plugin's files are recorded by their paths and hashes, and not copied, if together they are above this size.
const largestCopy = 32 << 20

// fleeting begins the name of a temporary folder for a pipe's contents, a built-in's tables or Python's arrays.
// Those are copied at any size, since they will be gone.
const fleeting = "qsim-input"

// An input is a file that a scenario reads.
type input struct {
	Key    string `json:"key"`
	Path   string `json:"path"`             // absolute, or within the folder
	Source string `json:"source,omitempty"` // until the copy is safely made
	Whole  bool   `json:"whole,omitempty"`  // the copy has yet to be trimmed
	SHA256 string `json:"sha256"`
}

// set returns the key that the input shares with the others of its set.
func (in input) set() string {
	key, _, _ := strings.Cut(in.Key, "[")
	return key
}

func (m *manifest) addInputs(ctx context.Context, s *scenarios.Scenario) error {
	known := map[[2]string]bool{}
	for _, in := range m.Inputs {
		known[[2]string{in.Key, in.Path}] = true
	}
	for _, key := range slices.Sorted(maps.Keys(s.Files)) {
		if path := s.Files[key]; !known[[2]string{key, path}] {
			hash, err := folder.Hash(path)
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return err
			}
			m.Inputs = append(m.Inputs, input{Key: key, Path: path, SHA256: hash})
		}
	}
	return nil
}

// planCopies gives each input that is to be copied its place in the folder.
// The files of a set keep their places beside each other, since their names tell runs and steps apart.
func (m *manifest) planCopies() {
	sizes, counts, roots := map[string]int64{}, map[string]int{}, map[string]string{}
	for _, in := range m.Inputs {
		counts[in.set()]++
		if info, err := os.Stat(in.Path); err == nil {
			sizes[in.set()] += info.Size()
		}
		root := cmp.Or(roots[in.set()], filepath.Dir(in.Path))
		for within(root, in.Path) == "" {
			root = filepath.Dir(root)
		}
		roots[in.set()] = root
	}
	taken := map[string]bool{}
	for i, in := range m.Inputs {
		ofPlugin := !strings.HasPrefix(in.Key, "data.") && !strings.HasPrefix(in.Key, "problem.")
		if ofPlugin && sizes[in.set()] > largestCopy && !strings.Contains(in.Path, "/"+fleeting) {
			continue
		}
		name := "inputs/" + within(roots[in.set()], in.Path)
		if counts[in.set()] > 1 {
			name = "inputs/" + in.set() + "/" + within(roots[in.set()], in.Path)
		}
		if taken[strings.ToLower(name)] {
			name = fmt.Sprintf("inputs/%d/%s", i, filepath.Base(in.Path))
		}
		m.Inputs[i].Source, m.Inputs[i].Path, m.Inputs[i].Whole = in.Path, name, true
		taken[strings.ToLower(name)], taken[strings.ToLower(name)+".csv"] = true, true
	}
}

// eachInput works on many inputs at once, since most of the time goes in waiting for the disk.
func (o *runner) eachInput(ctx context.Context, inputs []input, task string, do func(*input) error) error {
	const atOnce, many = 16, 100
	var mu sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range inputs {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			err := do(&inputs[i])
			mu.Lock()
			defer mu.Unlock()
			if done++; len(inputs) >= many {
				o.Progress(task, done, len(inputs))
			}
			return err
		})
	}
	return group.Wait()
}

// copyInto makes the input's copy, unless that is there.
func (in *input) copyInto(f folder.Folder) error {
	if in.Source != "" && !f.Has(in.Path) {
		if err := f.Write(in.Path, func(w io.Writer) error { return copyFile(w, in.Source) }); err != nil {
			return err
		}
	}
	in.Source = ""
	return nil
}

// copies returns how many of the inputs the folder holds.
func (m *manifest) copies(f folder.Folder) (n int) {
	for _, in := range m.Inputs {
		if !filepath.IsAbs(in.Path) {
			n++
		}
	}
	piped, _ := fs.Glob(os.DirFS(string(f)), pipedCopy+"*")
	return n + len(piped)
}

// within returns a path as seen from a folder, or "" if it is not inside.
func within(dir, path string) string {
	if inside, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(inside) {
		return inside
	}
	return ""
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
