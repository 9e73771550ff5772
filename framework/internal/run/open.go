package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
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
type source struct {
	path, shown, temp string
	spooled           map[string]string // the copy of each pipe that it names
}

func find(scenario string) (source, error) {
	if err := host.CheckTemp(); err != nil {
		return source{}, err
	}
	if info, err := os.Stat(scenario); err == nil && !info.IsDir() {
		return source{scenario, scenario, "", map[string]string{}}, nil
	}
	file := scenario + ".toml" // a missing NAME.toml is not taken for the built-in NAME
	if _, err := fs.Stat(scenarios.Builtin(), file); err != nil {
		names, _ := fs.Glob(scenarios.Builtin(), "*.toml")
		hint := strings.Replace(spell.Suggest(strings.TrimSuffix(filepath.Base(scenario), ".toml")+".toml", names), ".toml", "", 1)
		return source{}, badInput(fmt.Errorf("%s is neither a scenario's file nor the name of a built-in scenario%s", scenario, hint))
	}
	temp, err := os.MkdirTemp("", fleeting)
	if err == nil {
		err = os.CopyFS(temp, scenarios.Builtin())
	}
	return source{filepath.Join(temp, file), file, temp, map[string]string{}}, err
}

func (s source) close() {
	os.RemoveAll(s.temp)
	for _, path := range s.spooled {
		os.RemoveAll(filepath.Dir(path))
	}
}

// spool copies a pipe into a file, since a run hashes and copies its inputs before it reads them.
func (s source) spool(ctx context.Context, pipe string) (string, error) {
	if path, ok := s.spooled[pipe]; ok {
		return path, nil
	}
	dir, err := os.MkdirTemp("", fleeting)
	if err != nil {
		return "", err
	}
	s.spooled[pipe] = filepath.Join(dir, filepath.Base(pipe))
	done := make(chan error, 1)
	go func() {
		done <- folder.Folder(dir).Write(filepath.Base(pipe), func(w io.Writer) error { return copyFile(w, pipe) })
	}()
	select {
	case err = <-done:
		return s.spooled[pipe], err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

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
	builtin, err := o.host.Builtin(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range builtin {
		how.Builtin = append(how.Builtin, p.Description)
	}
	return scenarios.Load(path, how)
}

// open loads a scenario with the options' Sets. Its files last until the source is closed.
func (o *runner) open(ctx context.Context, scenario string) (*scenarios.Scenario, source, error) {
	s, src, err := o.read(ctx, scenario, true)
	if err == nil {
		err = o.checkParams(s, s.Unused.Params, nil)
	}
	return s, src, err
}

// checkParams is given the params that nothing uses, each with whether the file declares it.
// It refuses one that is undeclared or varied, and gives notice of the rest.
func (o *runner) checkParams(s *scenarios.Scenario, idle map[string]bool, varied []string) error {
	for _, name := range slices.Sorted(maps.Keys(idle)) {
		isVaried := func(key string) bool { return strings.ReplaceAll(key, `"`, "") == "params."+name }
		if !idle[name] || slices.ContainsFunc(varied, isVaried) {
			others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Problem.Spec.Params)), func(other string) bool { return other == name })
			return badInput(fmt.Errorf("params.%s: no formula or setting uses it, so changing it changes nothing%s", name, spell.Suggest(name, others)))
		}
		o.Notice("no formula or setting uses params." + name)
	}
	return nil
}

// read is open without the check of the params. A sweep reads its files for each cell, so it takes no pipes.
func (o *runner) read(ctx context.Context, scenario string, pipes bool) (*scenarios.Scenario, source, error) {
	src, err := find(scenario)
	if err != nil {
		return nil, src, err
	}
	how := scenarios.Options{Name: src.shown, Sets: o.Sets, Follow: o.Follow}
	if pipes {
		how.Spool = func(pipe string) (string, error) { return src.spool(ctx, pipe) }
	}
	s, err := o.load(ctx, src.path, how)
	if err != nil {
		return nil, src, cmp.Or(ctx.Err(), err)
	}
	o.notices(s.Unused.Notes)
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
	o.Progress("starting", 0, 2)
	defer o.Progress("starting", 2, 2)
	checked := make(chan error, 1)
	go func() { checked <- checkProblem(s) }()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-checked:
		if err != nil {
			return nil, s.Blame(nil, err)
		}
	}
	o.Progress("starting", 1, 2)
	e, err := engine.Start(ctx, s, engine.Config{
		Host: o.host, Folder: dir, Jobs: o.Jobs, Interval: o.CheckpointEvery, Batch: o.BatchSteps, Messages: o.NoSharedMemory,
		SaveStream: o.SaveStream, Follow: o.Follow, Prescribed: prescribed, Mathematics: mathematics{s.Columns()},
		Progress: o.Progress, Notice: o.Notice,
	})
	if err == nil && s.Learner != nil {
		o.notices(e.Learner().Declared().Notes)
	}
	if err != nil || dir != "" {
		return e, err
	}
	e.Close()
	return e, e.Failure()
}

// sayIfUnguarded gives notice of a folder whose file system has no locks.
func (o *runner) sayIfUnguarded(f folder.Folder) {
	if !f.Guarded() {
		o.Notice(fmt.Sprintf("the file system of %s has no locks, so it is unguarded: do not start another qsim in it", f))
	}
}

var errNothing = errors.New("there is nothing to run; add an estimator such as [estimator.field], or a sampler such as [sampler.multikernel]")
