// Package scaffold writes a new plugin's project.
package scaffold

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/plugins"
	"github.com/qsim-project/qsim/plugins/python"
)

// A template's name ends in .tmpl, lest Go take it for code or a module. EXECUTABLE and MODULE in it stand for the project's.
//
//go:embed templates
var templates embed.FS

// A Project is a plugin to be written.
type Project struct {
	Name, Kind, Lang string
	Dir, SDK         string
	Version          string // of qsim
}

var name = regexp.MustCompile(`^[a-z][a-z0-9]*([-_][a-z0-9]+)*$`)

// Check refuses a project that could not work, and fills its defaults.
func (p *Project) Check() (err error) {
	p.Dir = cmp.Or(p.Dir, p.Name)
	switch entries, _ := os.ReadDir(p.Dir); {
	case !name.MatchString(p.Name):
		return fmt.Errorf("the name %q must be lower-case letters and digits, with - or _ between words", p.Name)
	case slices.ContainsFunc(plugins.Builtin(), func(b plugin.Plugin) bool { return b.Name == p.Name }):
		return fmt.Errorf("%s is the name of a built-in plugin; choose another", p.Name)
	case !slices.Contains([]string{"learner", "sampler", "estimator"}, p.Kind):
		return fmt.Errorf("--kind must be learner, sampler or estimator, not %q", p.Kind)
	case p.Lang != "go" && p.Lang != "python":
		return fmt.Errorf("--lang must be go or python, not %q", p.Lang)
	case len(entries) > 0:
		return fmt.Errorf("%s is not empty; choose another --dir", p.Dir)
	case p.SDK == "":
		return nil
	}
	if _, err := os.Stat(filepath.Join(p.SDK, "framework", "plugin", "plugin.go")); err != nil {
		return fmt.Errorf("--sdk %s is not a checkout of qsim", p.SDK)
	}
	p.SDK, err = filepath.Abs(p.SDK)
	return err
}

// Executable returns the name by which qsim finds the plugin.
func (p *Project) Executable() string { return "qsim-" + p.Kind + "-" + p.Name }

// Module returns the name of its Python module.
func (p *Project) Module() string { return strings.ReplaceAll(p.Name, "-", "_") + "_" + p.Kind }

// Write writes the project, and says what to do next.
func (p *Project) Write(w io.Writer) error {
	files := map[string][]byte{}
	for _, folder := range []string{"common", p.Lang, p.Lang + "-" + p.Kind} {
		names, _ := fs.Glob(templates, "templates/"+folder+"/*.tmpl")
		for _, name := range names {
			var text bytes.Buffer
			t, err := template.ParseFS(templates, name, "templates/"+p.Lang+"/steps.txt")
			if err != nil {
				return err
			}
			if err := t.Execute(&text, p); err != nil {
				return err
			}
			files[strings.NewReplacer("EXECUTABLE", p.Executable(), "MODULE", p.Module(), ".tmpl", "").Replace(path.Base(name))] = text.Bytes()
		}
	}
	err := os.MkdirAll(p.Dir, 0o777)
	if p.Lang == "go" && p.SDK != "" {
		err = errors.Join(err, p.borrowModules(files))
	}
	for name, text := range files {
		mode := fs.FileMode(0o666)
		if name == p.Executable() {
			mode = 0o777
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(p.Dir, name), text, mode))
	}
	if p.Lang == "python" {
		kit := python.Kit()
		if p.SDK != "" {
			kit = os.DirFS(filepath.Join(p.SDK, "plugins", "python"))
		}
		err = errors.Join(err, copyKit(filepath.Join(p.Dir, "kit"), kit))
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Wrote %s. In that folder:\n\n", p.Dir)
	return template.Must(template.ParseFS(templates, "templates/"+p.Lang+"/steps.txt")).Execute(w, p)
}

// borrowModules gives the project the checkout's own requirements, so that it builds as it stands.
func (p *Project) borrowModules(files map[string][]byte) error {
	mod, errMod := os.ReadFile(filepath.Join(p.SDK, "go.mod"))
	sum, errSum := os.ReadFile(filepath.Join(p.SDK, "go.sum"))
	if i := bytes.Index(mod, []byte("\nrequire")); i >= 0 {
		files["go.mod"], files["go.sum"] = append(files["go.mod"], mod[i:]...), sum
	}
	return cmp.Or(errMod, errSum)
}

// copyKit copies the Python kit's package, without whatever else has gathered beside it.
func copyKit(dir string, kit fs.FS) error {
	names, err := fs.Glob(kit, "qsim_plugin/*.*")
	err = errors.Join(err, os.MkdirAll(filepath.Join(dir, "qsim_plugin"), 0o777))
	for _, name := range append(names, "pyproject.toml") {
		text, errRead := fs.ReadFile(kit, name)
		err = errors.Join(err, errRead, os.WriteFile(filepath.Join(dir, name), text, 0o666))
	}
	return err
}

// Release returns the version of qsim to require, or "" if this build has none that Go could fetch.
func (p *Project) Release() string {
	if strings.HasPrefix(p.Version, "v") && !strings.Contains(p.Version, "+") {
		return p.Version
	}
	return ""
}
