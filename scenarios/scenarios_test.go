package scenarios

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/plugins"
)

func describe(role, name string) (plugin.Description, error) {
	for _, p := range plugins.Builtin() {
		if p.Name == name && (p.Kind == "learner") == (role == "learner") {
			return p.Description, nil
		}
	}
	return plugin.Description{}, fmt.Errorf("there is no %s %q: %w", role, name, fs.ErrNotExist)
}

// load reads a scenario's text. Relative paths are this folder's.
func load(t testing.TB, text string, sets ...string) (*Scenario, error) {
	path := filepath.Join(t.TempDir(), "s.toml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	var builtin []plugin.Description
	for _, p := range plugins.Builtin() {
		builtin = append(builtin, p.Description)
	}
	return Load(path, Options{Describe: describe, Builtin: builtin, Name: "s.toml", Dir: ".", Sets: sets})
}

func shown(t testing.TB, text string, sets ...string) string {
	t.Helper()
	s, err := load(t, text, sets...)
	if err != nil {
		t.Fatal(err)
	}
	return s.TOML()
}

func builtins() (texts []string) {
	names, _ := fs.Glob(builtin, "*.toml")
	for _, name := range names {
		text, _ := fs.ReadFile(builtin, name)
		texts = append(texts, string(text))
	}
	return texts
}

const clean = "title = 'T'\n[params]\nT = 10\n[problem]\ndim = 2\nbeta = 2.0\nJ = 'dot(x, x)'\n[sampler.psgld]\nsteps = 1_000_000\nbandwidth = 0.5\n"

func TestFilesAsPeopleWriteThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + clean, "UTF-16": utf16, "CRLF": swap("\n", "\r\n"), "CR": swap("\n", "\r"), "no-break spaces": swap(" = ", "\u00a0=\u00a0"), "whole beta": swap("2.0", "2"), "exponent": swap("1_000_000", "1e6"),
		"case":    swap("[problem]", "[Problem]", "beta", "BETA", "J =", "j =", "[sampler.", "[SAMPLER.", "bandwidth", "Bandwidth", "title", "Title"),
		"formula": swap("1_000_000", "'T / 1e-5'"), "list of one": swap("0.5", "[0.5]"), "comments": swap("\n", " # [[ { \" it's\n"),
		"auto": clean + "step_size = 'auto'\n",
	} {
		if got, want := shown(t, text), shown(t, clean); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", name, got, want)
		}
	}
}

func TestSet(t *testing.T) {
	for set, want := range map[string]string{
		"problem.Beta=3": "beta = 3.0", "params.t2=[1, 2]": "t2 = [1.0, 2.0]", "title=a b": `title = "a b"`, "problem.J=sum(0..1, x[#]^2)": `J = "sum(0..1, x[#]^2)"`,
		"sampler.psgld.kernel=epanechnikov": `kernel = "epanechnikov"`, "sampler.psgld.start={sd=2}": "start.sd = 2.0", "problem.J=1": `J = "1"`,
		`sampler."a.b".plugin=sgld`: `[sampler."a.b"]`, "sampler.Psgld.plugin=sgld": "[sampler.Psgld]", "theorem.b=1": "b = 1.0",
	} {
		if got := shown(t, clean, set); !strings.Contains(got, want+"\n") {
			t.Errorf("--set %s lacks %s:\n%s", set, want, got)
		}
	}
	if _, err := load(t, clean, "sampler.psgld.chain=1"); err == nil || !strings.HasPrefix(err.Error(), `--set: sampler.psgld.chain: unknown key; did you mean "chains"?`) {
		t.Error(err)
	}
}

const mdp = "[problem.mdp]\ncost = [[0, 1], [1, 0]]\nweight_decay = 1\n"

// Each mistake has a ‸ where the caret belongs.
var mistakes = map[string]string{
	"‸seed = -1": "seed: must be at least 0", "‸sede = 1": `did you mean "seed"`, "‸format = 2\nnew = 1": "upgrade qsim", "‸beta = 1": "belongs in [problem]",
	"[problem]\n‸beta = nan": "problem.beta: must be a finite number", "[problem]\nbeta = 1\n‸Beta = 2": "same key as beta", "[problem]\n‸dim = 1e5": "limit",
	"[params]\ntilt = 1\n[problem]\nJ = \"(x^2 - 1)^2 + ‸tlit * x\"": `problem.J: unknown name "tlit"; did you mean "tilt"?`,
	"[problem]\ndim = 2\nJ = '''\nx[0]² +\n  x[‸2]'''":               "indices start at 0",
	"[problem]\nJ = ‸x^2": "in quotes", "[problem]\nJ = ‸“x”": "straight quotes", "[problem]\ndim = 2\nJ = 'x‸^2'": "sum(", "[params]\n‸x = 1": "cannot use this name",
	clean + "‸chains = 0": "sampler.psgld.chains: must be at least 1", clean + "‸chains = 1e12": "limit", clean + "‸chains = 5e7": "memory", clean + "‸chains = 1.5": "whole number",
	clean + "‸bandwith = 1": `did you mean "bandwidth"`, clean + "‸as_printed = 'yes'": "true or false", clean + "‸step_size = [1, 2, 3]": "has 3 values",
	clean + "‸kernel = 'u[0] + 1'": "(2.11)", clean + "‸qsim = 1": "reserved", clean + "‸plugin = '../sh'": "not a path", clean + "‸plugin = 'none'": "no sampler",
	clean + "start = { ‸sdd = 1 }": `did you mean "sd"`, clean + "‸[sampler.'../x']": "file's", clean + "[expect]\n‸psgl.max_w2 = 1": `did you mean "psgld"`,
	clean + "[theorem]\n‸Delta = 1": `did you mean "delta"`, clean + "[theorem]\n‸box = [1, 0]": "[low, high]", clean + "[restart]\n‸density = 'x'": "not negative",
	clean + "[data]\n‸d = 'none.csv'": "cannot read", "‸[sampler.sgld]": "needs a cost", clean + "[sweep]\n‸seed = 2": `did you mean "seeds"`,
	mdp + "‸transitions = [[[1, 0], [0.5, 0.4]], [[1, 0], [0, 1]]]": `action "1" in the state "0" sums to 0.9`, mdp + "‸transitions = [[[1], [0, 1]]]": "differ in shape",
	"[problem.mdp]\ntable = 'data/gridworld.csv'\n‸weight_decay = 0\n[sampler.sgld]": "no finite integral", "[problem.mdp]\ntable = 'data/gridworld.csv'\n‸start = 'a0'": "no state",
	"[problem]\nJ = 'x^2'\n[restart]\n‸density = '1'": "no finite integral", clean + "[learner]\n‸step_size = 1": `plugin = "sgd"`,
	"[problem]\nJ = 'x^2'\n‸domain = 'x > 0'\n[sampler.sgld]": "would be ignored",
}

func TestMistakesAreShownWhereTheyAre(t *testing.T) {
	for marked, want := range mistakes {
		before, _, _ := strings.Cut(marked, "‸")
		where := fmt.Sprintf("s.toml:%d:%d: ", 1+strings.Count(before, "\n"), 1+len([]rune(before[strings.LastIndex(before, "\n")+1:])))
		if _, err := load(t, strings.Replace(marked, "‸", "", 1)); err == nil || !strings.HasPrefix(err.Error(), where) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s%s", marked, err, where, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, text := range []string{
		"a = " + strings.Repeat("{a = ", 4000) + "1" + strings.Repeat("}", 4000), "a = " + strings.Repeat("[", 20000), strings.Repeat("a.", 10000) + "a = 1",
		"[" + strings.Repeat("a.", 10000) + "a]", strings.Repeat("#", 5<<20), strings.Repeat("[[a]]\n", 20000),
		"[problem]\nJ = 'sum(0..1e12, x)'", "[problem]\nJ = '" + strings.Repeat("x + ", 100_000) + "x'",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "limit") || len(err.Error()) > 500 {
			t.Errorf("%.40s…: %.600v", text, err)
		}
	}
	// Shared subexpressions keep a chain of doubling lets small.
	text := "[problem]\nJ = 'let a0 = x;"
	for i := range 200 {
		text += fmt.Sprintf("let a%d = sin(a%d) + cos(a%[2]d);", i+1, i)
	}
	if s, err := load(t, text+"a200'"); err != nil || s.Problem.J.Work() > 1000 {
		t.Error(err)
	}
}

func TestMDPTables(t *testing.T) {
	for _, table := range []string{
		"state,action,next_state,probability,cost\n0,0,0,1,2\n0,1,10,1,0\n10,0,0,1,-1\n10,1,10,1,0.5\n",
		"Next State;State;Action;Reward;Probability\r\n10;10;1;-0,5;1\r\n0;0;0;-1;0,5\r\n0;0;0;-3;0,5\r\n10;0;1;0;1\r\n0;10;0;1;1\r\n",
		",state,action,next_state,probability,cost\n0,0.0,0,0,1,2\n1,0.0,1,10,1,0\n2,10.0,0,0,1,-1\n3,10.0,1,10,1,0.5\n",
	} {
		path := filepath.Join(t.TempDir(), "t.csv")
		os.WriteFile(path, []byte(table), 0o644)
		s, err := load(t, fmt.Sprintf("[problem.mdp]\ntable = %q\nstart = 10", path))
		if err != nil {
			t.Fatal(err)
		}
		const want = "{{[0 10] [0 1] [0 1] 0.9 [[[1 0] [0 1]] [[1 0] [0 1]]] []} [[2 0] [-1 0.5]] 0 []}"
		if got := fmt.Sprint(*s.Problem.Spec.MDP); got != want {
			t.Errorf("%q gives %s", table, got)
		}
	}
}

// FuzzLoad checks that a scenario is refused with an Error, or else that its TOML loads as itself.
func FuzzLoad(f *testing.F) {
	for _, text := range append(builtins(), clean) {
		if _, err := load(f, text); err != nil {
			f.Error(err)
		}
		f.Add(text)
	}
	for marked := range mistakes {
		f.Add(strings.Replace(marked, "‸", "", 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, `"/`) || strings.Contains(text, `'/`) || strings.Contains(text, "../") {
			t.Skip("it could name a file outside this folder")
		}
		s, err := load(t, text)
		if _, ok := err.(*Error); !ok && err != nil {
			t.Fatalf("%T: %v", err, err)
		} else if err == nil && shown(t, s.TOML()) != s.TOML() {
			t.Fatalf("%s\nbecomes\n%s", s.TOML(), shown(t, s.TOML()))
		}
	})
}
