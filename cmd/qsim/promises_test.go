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
		"cmd.*", "reports", "framework|framework/plugin/plugintest", "the rest of framework/internal", "scenarios.*", "plugins.*", "framework/plugin",
		"framework/internal/wire", "framework/problem", "framework/internal/search", "dsl", "framework/table", "framework/(result|spell|vec)", "framework/internal/poly",
	}
	layer := func(path string) int {
		if i := slices.IndexFunc(layers, func(l string) bool { return regexp.MustCompile("^(" + l + ")$").MatchString(path) }); i >= 0 {
			return i
		}
		return 3
	}
	for dir, files := range sources() {
		for _, file := range files {
			for _, spec := range file.Imports {
				if path, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/qsim-project/qsim/"); ours && layer(path) < layer(dir) {
					t.Errorf("%s imports %s", dir, path)
				}
			}
		}
	}
	if strings.Contains(string(must(os.ReadFile(checkout()+"/go.mod"))), "replace") {
		t.Error("go install refuses a go.mod that has a replace")
	}
}

// signature shows a type without its parameters' names, which may change.
func signature(e ast.Expr) string {
	ast.Inspect(e, func(n ast.Node) bool {
		if f, ok := n.(*ast.FuncType); ok {
			for _, list := range []*ast.FieldList{f.Params, f.Results} {
				if list != nil {
					var plain []*ast.Field
					for _, field := range list.List {
						plain = append(plain, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
					}
					list.List = plain
				}
			}
		}
		return true
	})
	return types.ExprString(e)
}

// exported lists a file's promises. A struct may gain fields, so each is a line; an interface is one line.
func exported(file *ast.File, add func(...any)) {
	ast.FileExports(file)
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Recv == nil {
				add(n.Name, signature(n.Type))
			} else if owner := signature(n.Recv.List[0].Type); token.IsExported(strings.TrimPrefix(owner, "*")) {
				add(owner+"."+n.Name.Name, signature(n.Type))
			}
			return false
		case *ast.ValueSpec:
			add(n.Names, signature(n.Values[0]))
		case *ast.TypeSpec:
			s, ok := n.Type.(*ast.StructType)
			if !ok {
				add(n.Name, signature(n.Type))
				return false
			}
			add(n.Name, "struct")
			for _, field := range s.Fields.List {
				for _, name := range append(field.Names, ast.NewIdent("(embedded)"))[:max(1, len(field.Names))] {
					if field.Tag != nil {
						add(n.Name.Name+"."+name.Name, signature(field.Type), field.Tag.Value)
					} else {
						add(n.Name.Name+"."+name.Name, signature(field.Type))
					}
				}
			}
		}
		return true
	})
}

func promises() (lines []string) {
	adder := func(prefix string) func(...any) {
		return func(words ...any) { lines = append(lines, prefix+" "+strings.TrimSpace(fmt.Sprintln(words...))) }
	}
	for dir, files := range sources() {
		for _, file := range files {
			if !strings.Contains(dir, "internal") && !strings.HasPrefix(dir, "cmd") {
				exported(file, adder(dir))
			}
		}
	}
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
