package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/run/engine"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/scenarios"
)

// A source is a scenario's file. A built-in is unpacked into a temporary folder.
type source struct{ path, shown, temp string }

func find(scenario string) (source, error) {
	if info, err := os.Stat(scenario); err == nil && !info.IsDir() {
		return source{path: scenario, shown: scenario}, nil
	}
	file := scenario + ".toml" // a missing NAME.toml is not taken for the built-in NAME
	if _, err := fs.Stat(scenarios.Builtin(), file); err != nil {
		names, _ := fs.Glob(scenarios.Builtin(), "*.toml")
		hint := strings.Replace(spell.Suggest(strings.TrimSuffix(filepath.Base(scenario), ".toml")+".toml", names), ".toml", "", 1)
		return source{}, badInput(fmt.Errorf("%s is neither a scenario's file nor the name of a built-in scenario%s", scenario, hint))
	}
	temp, err := os.MkdirTemp("", "qsim")
	if err == nil {
		err = os.CopyFS(temp, scenarios.Builtin())
	}
	return source{filepath.Join(temp, file), file, temp}, err
}

func (s source) close() { os.RemoveAll(s.temp) }

func (s source) name() string {
	return strings.TrimSuffix(filepath.Base(s.shown), filepath.Ext(s.shown))
}

func (o *runner) load(ctx context.Context, path string, how scenarios.Options) (*scenarios.Scenario, error) {
	how.Describe = func(role, name string) (plugin.Description, error) {
		p, err := o.host.Find(ctx, role, name)
		if err != nil {
			return plugin.Description{}, err
		}
		return p.Description, nil
	}
	return scenarios.Load(path, how)
}

// open loads a scenario with the options' Sets. Its files last until the source is closed.
func (o *runner) open(ctx context.Context, scenario string) (*scenarios.Scenario, source, error) {
	src, err := find(scenario)
	if err != nil {
		return nil, src, err
	}
	s, err := o.load(ctx, src.path, scenarios.Options{Name: src.shown, Sets: o.Sets})
	if err != nil {
		return nil, src, err
	}
	builtin, err := o.host.Builtin(ctx)
	for _, path := range o.host.Executables() {
		if slices.ContainsFunc(builtin, func(p *host.Plugin) bool { return filepath.Base(path) == "qsim-"+p.Role()+"-"+p.Name }) {
			o.Notice(path + " is ignored, since a built-in plugin has its name; rename it")
		}
	}
	return s, src, err
}

// start starts a scenario's plugins. Without a folder, they can only choose their settings.
func (o *runner) start(ctx context.Context, s *scenarios.Scenario, dir folder.Folder) (*engine.Engine, error) {
	s, prescribed, err := schedule(s)
	if err != nil {
		return nil, err
	}
	if err := checkProblem(s); err != nil {
		return nil, s.Blame(nil, err)
	}
	e, err := engine.Start(ctx, s, engine.Config{
		Host: o.host, Folder: dir, Jobs: o.Jobs, Interval: o.CheckpointEvery, Batch: o.BatchSteps, Messages: o.NoSharedMemory,
		SaveStream: o.SaveStream, Prescribed: prescribed, Mathematics: mathematics{s.Columns()},
		Progress: o.Progress, Notice: o.Notice,
	})
	if err != nil || dir != "" {
		return e, err
	}
	e.Close()
	return e, e.Failure()
}

var errNothing = errors.New("there is nothing to run; add an estimator such as [estimator.field], or a sampler such as [sampler.multikernel]")
