package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/qsim-project/qsim/framework/internal/run/certify"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/internal/english"
)

// An Installed plugin is one that a scenario can name.
type Installed struct {
	plugin.Description
	Path string `json:"path"` // empty if it is built in
}

// Plugins returns the plugins of a name, or all if that is empty. Those that cannot describe
// themselves are then left out, with a notice.
func Plugins(ctx context.Context, name string, options Options) (all []Installed, err error) {
	o := newRunner(options)
	found, err := o.plugins(ctx, name)
	for _, p := range found {
		path := ""
		if !p.Builtin {
			path = p.Path
		}
		all = append(all, Installed{p.Description, path})
	}
	return all, err
}

func (o *runner) plugins(ctx context.Context, name string) (found []*host.Plugin, err error) {
	if name == "" {
		found, err = o.host.Builtin(ctx)
		for _, path := range o.host.Executables() {
			if served, err := o.host.Describe(ctx, path); err != nil {
				o.Notice(err.Error())
			} else {
				found = append(found, served...)
			}
		}
		return found, err
	}
	var missing []error
	for _, role := range host.Roles() {
		switch p, err := o.host.Find(ctx, role, name); {
		case err == nil:
			found = append(found, p)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		default:
			missing = append(missing, err)
		}
	}
	if found == nil {
		return nil, badInput(errors.Join(missing...))
	}
	return found, nil
}

// Certify tests the plugins in an executable, or the installed one of that name, and writes a line
// for each check. The options' Sets are the plugin's own options.
func Certify(ctx context.Context, w io.Writer, path string, options Options) (err error) {
	o := newRunner(options)
	var plugins []*host.Plugin
	if info, errStat := os.Stat(path); errStat == nil && !info.IsDir() {
		plugins, err = o.host.Describe(ctx, path)
	} else if strings.ContainsRune(path, filepath.Separator) || path == "" {
		return badInput(fmt.Errorf("%s is not a file; build the plugin first", path))
	} else {
		plugins, err = o.plugins(ctx, path)
	}
	if err == nil && plugins == nil {
		err = fmt.Errorf("%s describes no plugin; list each one in its reply to Describe", path)
	}
	if err != nil {
		return err
	}
	given := map[string]any{}
	for _, set := range o.Sets {
		if key, text, _ := strings.Cut(set, "="); toml.Unmarshal([]byte(set), &given) != nil {
			given[key] = text
		}
	}
	failed := 0
	for _, p := range plugins {
		fmt.Fprintf(w, "%s %s\n  ok       handshake\n", p.Role(), p.Name)
		for _, f := range certify.Run(ctx, o.host, p, given) {
			if o.Checked != nil {
				o.Checked(p.Name, f.Check, f.Status, f.Detail)
			}
			if f.Detail != "" {
				f.Check += ": " + strings.ReplaceAll(f.Detail, "\n", "\n           ")
			}
			fmt.Fprintf(w, "  %-8s %s\n", f.Status, f.Check)
			if f.Status == "failed" {
				failed++
			}
		}
		if want := "qsim-" + p.Role() + "-" + p.Name; len(plugins) == 1 && !p.Builtin && filepath.Base(p.Path) != want {
			fmt.Fprintf(w, "  note     a scenario finds it only in a file named %s\n", want)
		}
	}
	if failed > 0 && ctx.Err() == nil {
		return fmt.Errorf("%s failed", english.CountOf(failed, "check"))
	}
	return ctx.Err()
}
