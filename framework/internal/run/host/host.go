// Package host finds plugins, runs each in a process of its own, and turns whatever goes wrong
// with one into an error that names it.
package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/spell"
)

// ServeCommand is the argument with which qsim starts itself to serve the built-in plugins.
const ServeCommand = "serve-plugins"

// The default limits on a plugin's silence.
const (
	DefaultStartTimeout = 30 * time.Second
	DefaultTimeout      = 60 * time.Second
)

// A Host knows where plugins are. It is safe for concurrent use.
type Host struct {
	Self         string          // the qsim executable
	Served       []plugin.Plugin // by Self; if nil, it is asked
	Dirs         []string        // searched before QSIM_PLUGIN_PATH and PATH
	StartTimeout time.Duration
	Timeout      time.Duration

	mu        sync.Mutex
	described map[string][]*Plugin // by path
}

// A Plugin is one learner, sampler or estimator that an executable serves. Run folders hold it as JSON.
type Plugin struct {
	plugin.Description
	Path         string `json:"path,omitempty"`
	SHA256       string `json:"sha256"` // in a folder, once Hash has given it
	Builtin      bool   `json:"builtin"`
	SharedMemory bool   `json:"-"`
	Queues       bool   `json:"-"`
	JointLaws    bool   `json:"-"`

	// Hash returns the executable's SHA-256, which is worked out while plugins start.
	Hash func() (string, error) `json:"-"`
}

// Roles returns the parts that a plugin can play.
func Roles() []string { return []string{"learner", "sampler", "estimator"} }

// Role returns one of the [Roles].
func (p *Plugin) Role() string {
	if p.Kind == "passive" || p.Kind == "active" {
		return "sampler"
	}
	return p.Kind
}

type missing string

func (m missing) Error() string { return string(m) }
func (missing) Unwrap() error   { return fs.ErrNotExist }

// Builtin returns the plugins that qsim itself serves.
func (h *Host) Builtin(ctx context.Context) ([]*Plugin, error) {
	return h.describe(ctx, &Plugin{Path: h.Self, Builtin: true})
}

// Describe returns the plugins that an executable serves.
func (h *Host) Describe(ctx context.Context, path string) ([]*Plugin, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return h.describe(ctx, &Plugin{Path: path})
}

// Find returns the plugin of a role and a name. If there is none, the error wraps [fs.ErrNotExist].
func (h *Host) Find(ctx context.Context, role, name string) (*Plugin, error) {
	candidates, err := h.Builtin(ctx)
	if err != nil {
		return nil, err
	}
	var known []string
	for _, p := range candidates {
		if p.Role() == role && p.Name == name {
			return p, nil
		} else if p.Role() == role {
			known = append(known, p.Name)
		}
	}
	prefix := "qsim-" + role + "-"
	for _, path := range h.Executables() {
		other, ok := strings.CutPrefix(filepath.Base(path), prefix)
		if ok && other != name {
			known = append(known, other)
		} else if ok {
			if candidates, err = h.Describe(ctx, path); err != nil {
				return nil, err
			}
			if i := slices.IndexFunc(candidates, func(p *Plugin) bool { return p.Role() == role && p.Name == name }); i >= 0 {
				return candidates[i], nil
			}
			var served []string
			for _, p := range candidates {
				served = append(served, p.Role()+" "+p.Name)
			}
			return nil, fmt.Errorf("%s serves no %s named %q, but %q; give the plugin and its file one name", path, role, name, served)
		}
	}
	if i := slices.IndexFunc(known, func(other string) bool { return strings.EqualFold(other, name) }); i >= 0 {
		return h.Find(ctx, role, known[i])
	}
	return nil, missing(fmt.Sprintf("there is no %s %q: it is not built in, and no %s%s is in --plugin-dir, QSIM_PLUGIN_PATH or PATH%s",
		role, name, prefix, name, spell.Suggest(name, known)))
}

// Executables lists the files that are named like plugins. Of two with one name, the first wins.
func (h *Host) Executables() (paths []string) {
	system := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	seen := map[string]bool{}
	for _, dir := range slices.Concat(h.Dirs, filepath.SplitList(os.Getenv("QSIM_PLUGIN_PATH")), system) {
		entries, _ := os.ReadDir(dir) // a search path may name folders that are not there
		for _, e := range entries {
			name := e.Name()
			named := slices.ContainsFunc(Roles(), func(role string) bool { return strings.HasPrefix(name, "qsim-"+role+"-") })
			if named && !e.IsDir() && !seen[name] {
				seen[name], paths = true, append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}

func (h *Host) describe(ctx context.Context, file *Plugin) ([]*Plugin, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if found, ok := h.described[file.Path]; ok {
		return found, nil
	}
	file.Hash = sync.OnceValues(func() (string, error) { return folder.Hash(file.Path) })
	go file.Hash()
	found, err := h.ask(ctx, file)
	if err != nil {
		return nil, err
	}
	if h.described == nil {
		h.described = map[string][]*Plugin{}
	}
	h.described[file.Path] = found
	return found, nil
}

// ask starts an executable to hear what it serves, unless that is known.
func (h *Host) ask(ctx context.Context, file *Plugin) (found []*Plugin, err error) {
	if file.Builtin && len(h.Served) > 0 {
		for _, served := range h.Served {
			one := *file
			one.Description, one.SharedMemory, one.Queues, one.JointLaws = served.Description, true, true, true
			found = append(found, &one)
		}
		return found, nil
	}
	p, err := h.Launch(ctx, file, "plugin "+file.Path, nil, nil)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	p.await(max(p.timeout, cmp.Or(h.StartTimeout, DefaultStartTimeout))) // slow imports may come now
	reply, err := p.client.Describe(ctx, &wire.DescribeRequest{})
	if err != nil {
		return nil, p.explain(err)
	}
	for _, d := range reply.Plugins {
		one := *file
		if err := one.decode(d); err != nil {
			return nil, p.Faultf("describes %q wrongly: %v", d.Name, err)
		}
		found = append(found, &one)
	}
	return found, nil
}

func (p *Plugin) decode(d *wire.Description) error {
	p.SharedMemory, p.Queues, p.JointLaws = d.SharedMemory, d.Queues, d.JointLaws
	p.Description = plugin.Description{
		Name:        d.Name,
		Kind:        d.Kind,
		Help:        d.Help,
		Version:     d.Version,
		Needs:       d.Needs,
		Repeatable:  d.Repeatable,
		Unbiased:    d.Unbiased,
		Dynamics:    d.Dynamics,
		Schema:      d.Schema,
		FollowsTime: d.FollowsTime,
		Anneals:     d.Anneals,
		Default:     d.IsDefault,
		FitLimit:    int(d.FitLimit),
	}
	if err := json.Unmarshal([]byte(cmp.Or(d.GivesJson, "null")), &p.Gives); err != nil {
		return fmt.Errorf("gives_json: %w", err)
	}
	if !slices.Contains([]string{"learner", "passive", "active", "estimator"}, d.Kind) {
		return errors.New(`the kind must be "learner", "passive", "active" or "estimator"`)
	}
	for _, o := range d.Options {
		option := plugin.Option{Name: o.Name, Type: o.Type, Help: o.Help, Required: o.Required, Range: o.Range, Choices: o.Choices, HoldsSteps: o.HoldsSteps}
		if o.DefaultJson != "" {
			err := json.Unmarshal([]byte(o.DefaultJson), &option.Default)
			if err == nil {
				_, err = option.Check(option.Default)
			}
			if err != nil {
				return fmt.Errorf("the default of %s: %w", o.Name, err)
			}
		}
		p.Options = append(p.Options, option)
	}
	return nil
}
