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
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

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
		"framework/internal/numeric/(bound|cores|density|fokkerplanck|mixing|reference|surface|wasserstein)", "plugins.*", "internal/advantage", "framework/plugin",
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

// jsonFields lists the JSON name of each field in a file. apidiff checks the Go names, but ignores tags.
func jsonFields(file *ast.File, add func(...any)) {
	ast.FileExports(file)
	ast.Inspect(file, func(n ast.Node) bool {
		if spec, ok := n.(*ast.TypeSpec); ok {
			if s, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range s.Fields.List {
					if field.Tag != nil && strings.HasPrefix(field.Tag.Value, "`json:") {
						add(spec.Name.Name+"."+field.Names[0].Name, types.ExprString(field.Type), field.Tag.Value)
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
func pythonKitNames(add func(...any)) {
	read := func(name string) string { return string(must(fs.ReadFile(python.Kit(), "qsim_plugin/"+name+".py"))) }
	exports := regexp.MustCompile(`\w+`).FindAllString(pythonExports.FindStringSubmatch(read("__init__"))[1], -1)
	for _, name := range exports {
		add(name, "is exported")
	}
	exports = append(exports, "Plugin") // the base of the others
	class := ""
	for _, m := range pythonName.FindAllStringSubmatch(read("base")+read("options")+read("server"), -1) {
		parameters := strings.Join(strings.Fields(m[5]), " ")
		switch {
		case m[1] != "":
			class = m[1]
			if slices.Contains(exports, class) {
				add("class", class+m[2])
			}
		case m[4] != "" && m[3] == "":
			class = ""
			if slices.Contains(exports, m[4]) {
				add(m[4] + "(" + parameters + ")")
			}
		case !slices.Contains(exports, class):
		case m[4] != "":
			add(class + "." + m[4] + "(" + parameters + ")")
		default:
			add(class + "." + m[6])
		}
	}
}

func promises() (lines []string) {
	adder := func(prefix string) func(...any) {
		return func(words ...any) { lines = append(lines, prefix+" "+strings.TrimSpace(fmt.Sprintln(words...))) }
	}
	for dir, files := range sources() {
		for _, file := range files {
			if !strings.Contains(dir, "internal") && !strings.HasPrefix(dir, "cmd") {
				jsonFields(file, adder(dir))
			}
		}
	}
	pythonKitNames(adder("python"))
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
		c.Flags().VisitAll(func(f *pflag.Flag) { adder(c.CommandPath())("--"+f.Name, f.Value.Type()) })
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

func TestPromisesAreKept(t *testing.T) {
	const path = "testdata/promises.txt"
	now, made := promises(), strings.Split(strings.TrimSpace(string(must(os.ReadFile(path)))), "\n")
	for _, line := range made {
		if line != "" && !slices.Contains(now, line) {
			t.Errorf("this was promised, and has changed or gone: %s", line)
		}
	}
	slices.Sort(now)
	if os.Getenv("QSIM_UPDATE") != "" && !t.Failed() {
		os.WriteFile(path, []byte(strings.Join(slices.Compact(now), "\n")+"\n"), 0o644)
	}
}
