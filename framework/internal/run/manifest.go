package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/analysis"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/run/legacy"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/scenarios"
)

const (
	manifestFile = "run.json"
	scenarioFile = "scenario.toml"
	resultFile   = "result.json"
)

// A manifest is what a run or a sweep was started from, and with.
type manifest struct {
	Format  int      `json:"format"`
	Version string   `json:"version"`
	Command []string `json:"command,omitempty"`
	// Scenario is the text of scenario.toml, and Before is what that file held until this was written.
	Scenario    string         `json:"scenario"`
	Before      string         `json:"scenario_before,omitempty"`
	Inputs      []input        `json:"inputs"`
	Plugins     []host.Plugin  `json:"plugins"`
	PluginDirs  []string       `json:"plugin_dirs"`
	SamplesOnly bool           `json:"samples_only"`
	SaveStream  bool           `json:"save_stream"`
	Follow      bool           `json:"follow,omitempty"`
	Idle        time.Duration  `json:"idle,omitempty"`
	Notes       []string       `json:"notes,omitempty"` // on the tables as they were before they were trimmed
	Chosen      map[string]any `json:"chosen,omitempty"`
}

// newManifest notes a scenario's plugins and files. It is the first thing written into a folder, and
// all else can be made from it, so a run can be resumed however early it was killed.
func (o *runner) newManifest(ctx context.Context, s *scenarios.Scenario) (*manifest, error) {
	m := &manifest{Format: record.Format, Version: Version(), Command: bareCommand(o.Command), SamplesOnly: o.SamplesOnly, SaveStream: o.SaveStream}
	m.Follow, m.Idle = o.Follow, o.Idle
	for _, dir := range o.PluginDirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		m.PluginDirs = append(m.PluginDirs, dir)
	}
	return m, m.add(ctx, o.host, s)
}

func (m *manifest) add(ctx context.Context, h *host.Host, s *scenarios.Scenario) error {
	for _, role := range slices.Concat([]*scenarios.Role{s.Learner}, s.Samplers, s.Estimators) {
		if role == nil {
			continue
		}
		kind, _, _ := strings.Cut(role.Key(), ".")
		p, err := h.Find(ctx, kind, role.Plugin.Name)
		if err != nil {
			return err
		}
		noted := *p
		if p.Builtin {
			noted.Path, noted.Version = "", Version()
		}
		if _, err := m.describe(kind, p.Name); err != nil {
			m.Plugins = append(m.Plugins, noted)
		}
	}
	return m.addInputs(ctx, s)
}

// text returns the scenario as its folder holds it.
func (m *manifest) text(s scenarios.Scenario) string {
	s.Files = map[string]string{}
	for _, in := range m.Inputs {
		s.Files[in.Key] = in.Path
	}
	return s.TOML()
}

// note takes in the settings that have been chosen, and reports whether any is new.
func (m *manifest) note(settled *scenarios.Scenario, chosen map[string]any) bool {
	for key, value := range chosen {
		chosen[key] = analysis.Shown(value)
	}
	maps.Copy(chosen, m.Chosen)
	text := m.text(*settled)
	if text == m.Scenario && len(chosen) == len(m.Chosen) {
		return false
	}
	m.Before, m.Scenario, m.Chosen = m.Scenario, text, chosen
	return true
}

// write writes a run's manifest, and then the files that it implies.
func (m *manifest) write(f folder.Folder) error {
	if err := f.WriteJSON(manifestFile, m); err != nil {
		return err
	}
	return m.settle(f)
}

func (m *manifest) describe(role, name string) (plugin.Description, error) {
	for _, p := range m.Plugins {
		if p.Role() != role || p.Name != name {
			continue
		}
		if m.Format == 1 {
			return legacy.Describe(p.Description, p.Builtin), nil
		}
		return p.Description, nil
	}
	return plugin.Description{}, fmt.Errorf("the %s %s took no part in this run: %w", role, name, fs.ErrNotExist)
}

func readManifest(f folder.Folder, name string, into any, m *manifest) error {
	err := f.ReadJSON(name, into)
	switch info, _ := os.Stat(string(f)); {
	case errors.Is(err, fs.ErrNotExist) && info != nil && f.Empty():
		return folder.Refuse("%s holds no run or sweep: if one was started there, it was killed before it wrote %s; start it again with --out %[1]s", f, manifestFile)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return folder.Refuse("%s holds no run or sweep", f)
	case m.Format > record.Format:
		return folder.Refuse("%s has format %d, but this qsim reads up to %d; upgrade qsim", f, m.Format, record.Format)
	}
	return err
}

// settle writes the files that the manifest implies, where they are not there yet.
func (m *manifest) settle(f folder.Folder) error {
	for i := range m.Inputs {
		if err := m.Inputs[i].copyInto(f); err != nil {
			return err
		}
	}
	switch text, err := os.ReadFile(f.Path(scenarioFile)); {
	case string(text) == m.Scenario:
		return nil
	case err == nil && string(text) != m.Before:
		return folder.Refuse("cannot resume: the scenario %s has changed since the start; run it afresh", f.Path(scenarioFile))
	}
	return f.WriteBytes(scenarioFile, []byte(m.Scenario))
}

// reopen refuses a folder if anything that decides the samples has changed.
func (m *manifest) reopen(ctx context.Context, f folder.Folder, h *host.Host) error {
	if m.Scenario == "" {
		return folder.Refuse("%s holds no run or sweep", f)
	}
	if err := m.settle(f); err != nil {
		return err
	}
	for _, in := range m.Inputs {
		if !filepath.IsAbs(in.Path) {
			in.Path = f.Path(in.Path)
		}
		if hash, err := folder.Hash(in.Path); err != nil || hash != in.SHA256 && !in.Whole { // trimming may have been cut short
			return folder.Refuse("cannot resume: the data in %s has changed or gone since the start", in.Path)
		}
	}
	return m.identify(ctx, h)
}

// identify notes each plugin's hash. On resuming, it refuses a plugin that has gone or changed.
// A run's first manifest has none, since nothing depends on them until there is a checkpoint.
func (m *manifest) identify(ctx context.Context, h *host.Host) error {
	for i, was := range m.Plugins {
		now, err := h.Find(ctx, was.Role(), was.Name)
		if errors.Is(err, fs.ErrNotExist) {
			return folder.Refuse("cannot resume: %v", err)
		} else if err != nil {
			return err
		}
		if m.Plugins[i].SHA256, err = now.Hash(); err != nil {
			return err
		}
		if was.SHA256 == "" && now.Builtin {
			m.Plugins[i].Version = Version()
		}
		if was.SHA256 != "" && was.SHA256 != m.Plugins[i].SHA256 || !now.Builtin && now.Version != was.Version {
			return folder.Refuse(
				"cannot resume: the plugin %s (%s) has changed since the start; put back the old one, or run afresh",
				was.Name,
				now.Path,
			)
		}
	}
	return nil
}
