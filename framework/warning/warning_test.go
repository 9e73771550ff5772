package warning_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/warning"
)

const root = "../.."

func ExampleMeaning() {
	fmt.Println(warning.Meaning("few-chains"))
	// Output: there are under 30 draws to score
}

func all() (kinds []warning.Kind) {
	for _, some := range warning.Topics() {
		kinds = append(kinds, some...)
	}
	return kinds
}

func TestEachCodeHasOneMeaning(t *testing.T) {
	seen := map[string]bool{}
	for _, kind := range all() {
		if seen[kind.Code] || kind.When == "" {
			t.Errorf("%s must have exactly one meaning", kind.Code)
		}
		seen[kind.Code] = true
	}
}

// uses holds a place in the source for each code.
type uses struct {
	given map[string]string // by a call whose name begins with warn or is Suspect, or in a field named code
	named map[string]string // as something to tolerate, to advise on or to look for
}

var (
	giver = regexp.MustCompile(`(?i)^(warn|suspect$|code$)`)
	namer = regexp.MustCompile(`(?i)^(tolerates|advice|drew|code)$`)
	code  = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
)

// nameOf returns the last name in an expression such as env.WarnOf.
func nameOf(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

// note records each string within an expression that has the form of a code.
func note(into map[string]string, path string, e ast.Expr) {
	ast.Inspect(e, func(n ast.Node) bool {
		if literal, ok := n.(*ast.BasicLit); ok {
			if text, _ := strconv.Unquote(literal.Value); code.MatchString(text) {
				into[text] = path
			}
		}
		return true
	})
}

func (u uses) scan(path string, source any) error {
	file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
	if err != nil {
		return err
	}
	pair := func(name, value ast.Expr, gives bool) {
		if gives && giver.MatchString(nameOf(name)) && !strings.HasSuffix(nameOf(name), "ings") {
			note(u.given, path, value)
		} else if namer.MatchString(nameOf(name)) {
			note(u.named, path, value)
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			if len(n.Args) > 0 {
				pair(n.Fun, n.Args[0], true)
			}
		case *ast.KeyValueExpr:
			pair(n.Key, n.Value, true)
		case *ast.AssignStmt:
			pair(n.Lhs[0], n.Rhs[0], true)
		case *ast.IndexExpr:
			pair(n.X, n.Index, false)
		case *ast.BinaryExpr:
			pair(n.X, n.Y, false)
		}
		return true
	})
	return nil
}

func TestTheScanFindsCodes(t *testing.T) {
	u := uses{map[string]string{}, map[string]string{}}
	err := u.scan("p.go", `package p
		func f() {
			env.WarnOf("a", "key", "text")
			_ = Warning{Code: "b", Key: "key"}
			traits.Tolerates = []string{"c"}
			_ = w.Code == "d"
		}`)
	if got := fmt.Sprint(u.given, u.named); err != nil || got != "map[a:p.go b:p.go] map[c:p.go d:p.go]" {
		t.Error(got, err)
	}
}

func TestTheSourceUsesJustTheRegisteredCodes(t *testing.T) {
	u := uses{map[string]string{}, map[string]string{}}
	for _, dir := range []string{"cmd", "framework", "internal", "plugins", "reports", "scenarios"} {
		err := filepath.WalkDir(filepath.Join(root, dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			return u.scan(path, nil)
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, places := range []map[string]string{u.given, u.named} {
		for code, path := range places {
			if warning.Meaning(code) == "" {
				t.Errorf("%s uses the code %s, which is not registered", path, code)
			}
		}
	}
	for _, kind := range all() {
		if u.given[kind.Code] == "" {
			t.Errorf("%s is registered, but no call of Warn and no field named code gives it", kind.Code)
		}
	}
}

var block = regexp.MustCompile(`(?s)<!-- warnings: (\w+) -->\n.*?<!-- end -->`)

func table(topic string) string {
	text := "<!-- warnings: " + topic + " -->\n| code | comes when |\n|---|---|\n"
	for _, kind := range warning.Topics()[topic] {
		text += fmt.Sprintf("| `%s` | %s |\n", kind.Code, kind.When)
	}
	return text + "<!-- end -->"
}

func TestTheManualsTablesAreTheRegistry(t *testing.T) {
	paths, _ := filepath.Glob(root + "/docs/*.md")
	var pages []string
	for _, path := range paths {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		want := block.ReplaceAllStringFunc(string(page), func(old string) string {
			return table(block.FindStringSubmatch(old)[1])
		})
		pages = append(pages, want)
		if want == string(page) {
			continue
		}
		if os.Getenv("QSIM_UPDATE") == "" {
			t.Errorf("%s is out of date; run: QSIM_UPDATE=1 go test ./framework/warning", path)
		} else if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, kind := range all() {
		if !slices.ContainsFunc(pages, func(page string) bool { return strings.Contains(page, "`"+kind.Code+"`") }) {
			t.Errorf("no page of the manual has %s", kind.Code)
		}
	}
}
