package run

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/scenarios"
)

// trim cuts the folder's copies down to the columns that are used, since a folder may be passed on.
// The learner must have started, to say which of its own those are. After an interruption it can be done again.
func (o *runner) trim(ctx context.Context, f folder.Folder, m *manifest, s *scenarios.Scenario, learner plugin.Traits) error {
	was := slices.Clone(m.Inputs)
	foreign := slices.ContainsFunc(m.Plugins, func(p host.Plugin) bool { return !p.Builtin && p.Kind != "estimator" && p.Kind != "passive" })
	err := o.eachInput(ctx, m.Inputs, "trimming the copies", func(in *input) (err error) {
		used, whole := s.Unused.Columns[in.Key], in.Whole
		if in.Whole = false; strings.HasPrefix(in.Key, "learner.") {
			used = learner.Used
		} else if foreign { // it is given the tables, and may read any column
			used = nil
		}
		if whole && used != nil {
			if in.Path, err = keepColumns(f, in.Path, used); err == nil {
				in.SHA256, err = folder.Hash(f.Path(in.Path))
			}
		}
		return err
	})
	if err != nil || slices.Equal(was, m.Inputs) {
		return err
	}
	m.Notes, m.Before, m.Scenario = slices.Concat(s.Unused.Notes, learner.Notes), m.Scenario, m.text(*s)
	if err := m.write(f); err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, in := range m.Inputs {
		kept[in.Path] = true
	}
	return o.eachInput(context.WithoutCancel(ctx), was, "removing the whole copies", func(in *input) error {
		if kept[in.Path] {
			return nil
		}
		return os.Remove(f.Path(in.Path))
	})
}

// keepColumns writes some columns of a table as CSV, unless it has no others, and returns the name of the file to keep.
func keepColumns(f folder.Folder, name string, used []string) (string, error) {
	t, columns := openWith(f.Path(name), used)
	if t == nil || t.Settings != nil || len(columns) == len(t.Names) { // a recording's rows hold settings that no column does
		return name, nil
	}
	if extension := filepath.Ext(name); extension != "" && !strings.EqualFold(extension, ".csv") {
		name += ".csv"
	}
	return name, f.Write(name, func(w io.Writer) error { return t.WriteCSV(w, columns) })
}

// openWith opens a file in the way that shows the most of some columns, and returns those in the file's order.
func openWith(path string, names []string) (best *table.Table, columns []int) {
	asLog := func(path string) (*table.Table, error) { return table.OpenLog(path, names...) }
	for _, open := range []func(string) (*table.Table, error){table.Open, asLog, table.OpenCheckpoint} {
		t, err := open(path)
		if err != nil {
			continue
		}
		var found []int
		for _, name := range names {
			if i, err := t.Find(name); err == nil {
				found = append(found, i)
			}
		}
		if len(found) > len(columns) {
			best, columns = t, slices.Compact(slices.Sorted(slices.Values(found)))
		}
		if len(found) == len(names) {
			break
		}
	}
	return best, columns
}
