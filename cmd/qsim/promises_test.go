package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/qsim-project/qsim/plugins"
	"github.com/qsim-project/qsim/plugins/python"
)

// sources parses the module's Go files, less tests, by their packages' paths within it.
func sources() map[string][]*ast.File {
	all := map[string][]*ast.File{}
	fs.WalkDir(os.DirFS(checkout()), ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() && slices.Contains([]string{"plugins/examples", "framework/internal/tools", ".git", ".ci", "runs"}, path) {
			return fs.SkipDir
		} else if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			all[filepath.Dir(path)] = append(all[filepath.Dir(path)], must(parser.ParseFile(token.NewFileSet(), filepath.Join(checkout(), path), nil, 0)))
		}
		return nil
	})
	return all
}

func TestImportsPointDown(t *testing.T) {
	layers := []string{
		"cmd.*", "reports", "framework|framework/plugin/plugintest", "framework/internal/run", "framework/internal/run/(analysis|certify|legacy|sweep|slurm)",
		"framework/internal/study.*", "framework/internal/run/(engine|host|record|folder)", "scenarios.*",
		"framework/internal/numeric/(bound|cores|density|fokkerplanck|mixing|reference|surface|wasserstein)", "plugins.*", "internal/(advantage|verdict|yardstick)", "framework/plugin",
		"framework/internal/wire", "framework/problem", "framework/internal/numeric/search", "internal/laplace", "dsl", "internal/(english|labels|linalg|markov|matrix|worlds)", "framework/table", "framework/(result|spell|vec|warning)",
		"framework/internal/numeric/poly",
	}
	layer := func(path string) int {
		if i := slices.IndexFunc(layers, func(l string) bool { return regexp.MustCompile("^(" + l + ")$").MatchString(path) }); i >= 0 {
			return i
		}
		t.Errorf("%s is in no layer", path)
		return 0
	}
	barred := func(dir, path string) bool {
		return strings.HasSuffix(dir, "/engine") && strings.Contains(path, "/numeric/") || strings.HasPrefix(dir, "plugins") && strings.HasPrefix(path, "framework/internal")
	}
	for dir, files := range sources() {
		for _, file := range files {
			for _, spec := range file.Imports {
				if path, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/qsim-project/qsim/"); ours && (layer(path) < layer(dir) || barred(dir, path)) {
					t.Errorf("%s imports %s", dir, path)
				}
			}
		}
	}
	if strings.Contains(string(must(os.ReadFile(checkout()+"/go.mod"))), "replace") {
		t.Error("go install refuses a go.mod that has a replace")
	}
}

// A plugin is named by no code that runs it. Some words are both a plugin's name and a term of the scenario's.
func TestTheHostHoldsNoPluginsName(t *testing.T) {
	names := map[string]bool{}
	for _, p := range plugins.Builtin() {
		names[strconv.Quote(p.Name)] = p.Name != p.Needs && p.Name != p.Schema
	}
	host := regexp.MustCompile(`^(cmd/qsim|framework|reports|scenarios)(/|$)`)
	for dir, files := range sources() {
		if !host.MatchString(dir) || strings.HasSuffix(dir, "/legacy") {
			continue
		}
		for _, file := range files {
			ast.Inspect(file, func(n ast.Node) bool {
				if text, ok := n.(*ast.BasicLit); ok && names[text.Value] {
					t.Errorf("%s holds the name %s", dir, text.Value)
				}
				return true
			})
		}
	}
}

var (
	codeSpan = regexp.MustCompile("(?s)```.*?```|`[^`]+`")
	codeWord = regexp.MustCompile(`--[\w-]+|\w+`)
)

// shownWords returns the names that the manual of some sources shows as code, with those in the plugins
// that it has a reader start from: the scaffolds and the examples.
func shownWords(dir string) map[string]bool {
	shown, files := map[string]bool{}, os.DirFS(dir)
	for _, root := range []string{"README.md", "docs", "cmd/qsim/internal/scaffold/templates", "plugins/examples"} {
		fs.WalkDir(files, root, func(path string, entry fs.DirEntry, _ error) error {
			if entry.IsDir() || entry.Name() == "CHANGELOG.md" || entry.Name() == "architecture.md" {
				return nil
			}
			text := string(must(fs.ReadFile(files, path)))
			if strings.HasSuffix(path, ".md") {
				text = strings.Join(codeSpan.FindAllString(text, -1), " ")
			}
			for _, word := range codeWord.FindAllString(text, -1) {
				shown[word] = true
			}
			return nil
		})
	}
	return shown
}

// jsonFields visits each JSON field of a file's exported types.
func jsonFields(file *ast.File, visit func(owner, name, kind string)) {
	ast.FileExports(file)
	ast.Inspect(file, func(n ast.Node) bool {
		if spec, ok := n.(*ast.TypeSpec); ok {
			if s, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range s.Fields.List {
					if field.Tag == nil {
						continue
					}
					name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
					if name != "" && name != "-" {
						visit(spec.Name.Name, name, types.ExprString(field.Type))
					}
				}
			}
		}
		return true
	})
}

var (
	pythonExports = regexp.MustCompile(`(?s)__all__ = \[(.*?)\]`)
	pythonName    = regexp.MustCompile(`(?m)^class (\w+)(\(\w+\))?:|^(    )?def ([a-z]\w*)\(\s*((?s:.*?))\s*\) ->|^    ([a-z]\w*): [^\n,]*(?:, \w+\]+)?(?: = .*)?$`)
)

// pythonKitNames lists the kit's exports, with the methods and attributes of its classes.
func pythonKitNames(add func(name, line string)) {
	read := func(name string) string { return string(must(fs.ReadFile(python.Kit(), "qsim_plugin/"+name+".py"))) }
	exports := regexp.MustCompile(`\w+`).FindAllString(pythonExports.FindStringSubmatch(read("__init__"))[1], -1)
	for _, name := range exports {
		add(name, name+" is exported")
	}
	exports = append(exports, "Plugin") // the base of the others
	class := ""
	for _, m := range pythonName.FindAllStringSubmatch(read("base")+read("options")+read("server"), -1) {
		parameters := strings.Join(strings.Fields(m[5]), " ")
		switch {
		case m[1] != "":
			class = m[1]
			if slices.Contains(exports, class) {
				add(class, "class "+class+m[2])
			}
		case m[4] != "" && m[3] == "":
			class = ""
			if slices.Contains(exports, m[4]) {
				add(m[4], m[4]+"("+parameters+")")
			}
		case !slices.Contains(exports, class):
		case m[4] != "":
			add(m[4], class+"."+m[4]+"("+parameters+")")
		default:
			add(m[6], class+"."+m[6])
		}
	}
}

// promises lists what a release would promise, apart from Go's names: the stored formats, the protocol,
// and whatever else is shown.
func promises(shown func(name string) bool) (lines []string) {
	adder := func(prefix string) func(...any) {
		return func(words ...any) { lines = append(lines, prefix+" "+strings.TrimSpace(fmt.Sprintln(words...))) }
	}
	for dir, files := range sources() {
		if strings.Contains(dir, "internal") || strings.HasPrefix(dir, "cmd") {
			continue
		}
		for _, file := range files {
			jsonFields(file, func(owner, name, kind string) {
				// A folder's traits only steer its analysis, so it opens whole without one that no page shows.
				if owner != "Traits" && owner != "Reading" || dir != "framework/plugin" || shown(name) {
					adder(dir)(owner+"."+name, kind)
				}
			})
		}
	}
	pythonKitNames(func(name, line string) {
		if shown(name) {
			adder("python")(line)
		}
	})
	protocol, add := &descriptorpb.FileDescriptorProto{}, adder("protocol")
	proto.Unmarshal(must(fs.ReadFile(python.Kit(), "qsim_plugin/protocol.binpb")), protocol)
	for _, m := range protocol.MessageType {
		for _, f := range m.Field {
			add(m.GetName()+"."+f.GetName(), f.GetNumber(), f.GetLabel(), f.GetType(), f.OneofIndex != nil, f.GetTypeName())
		}
	}
	for _, m := range protocol.Service[0].Method {
		add(protocol.GetPackage(), protocol.Service[0].GetName(), m.GetName(), m.GetInputType(), m.GetOutputType(), m.GetServerStreaming())
	}
	var walk func(*cobra.Command)
	walk = func(c *cobra.Command) {
		adder(c.CommandPath())("is a command")
		c.InheritedFlags() // which adds them to Flags
		c.Flags().VisitAll(func(f *pflag.Flag) {
			if shown("--" + f.Name) {
				adder(c.CommandPath())("--"+f.Name, f.Value.Type())
			}
		})
		for _, sub := range c.Commands() {
			walk(sub)
		}
	}
	walk((&app{}).root())
	for _, match := range regexp.MustCompile("(?m)^<!-- ((?:keys|plugin):.*) -->|^\\| `(\\w+)` \\|").FindAllStringSubmatch(string(must(os.ReadFile(checkout()+"/docs/scenarios.md"))), -1) {
		if match[1] != "" {
			add = adder("scenario " + match[1])
		} else {
			add(match[2])
		}
	}
	return lines
}

// The list of promises is that of the last release. QSIM_RELEASE=1 writes it anew, for the next.
func TestPromisesAreKept(t *testing.T) {
	const path = "testdata/promises.txt"
	offered := promises(func(string) bool { return true })
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		if !slices.Contains(offered, strings.TrimSpace(line)) {
			t.Errorf("this was promised, and has changed or gone: %s", line)
		}
	}
	if os.Getenv("QSIM_RELEASE") != "" && !t.Failed() {
		shown := shownWords(checkout())
		made := promises(func(name string) bool { return shown[name] })
		slices.Sort(made)
		os.WriteFile(path, []byte(strings.Join(slices.Compact(made), "\n")+"\n"), 0o644)
	}
}
