package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/scenarios"
)

const small = "[problem]\ndim = 2\nJ = 'dot(x, x)'\n[sampler.sgld]\nchains = 100\nsteps = 100\nstep_size = 0.05\n"

func TestW2(t *testing.T) {
	s := newShell(t)
	for _, c := range []struct {
		a, b string
		want float64
	}{
		{"0\n0", "0\n4", math.Sqrt(8)}, {"0\n1", "0\n0.5\n1", math.Sqrt(1.0 / 12)}, {"x0,x1\n0,0\n1,1", "x0,x1\n0,1\n1,0", 1},
		{"a,b\r0,0\r1,5\r", "B;A\r\n0;0\r\n5;1\r\n", 0}, {"0,7", "x1,x0\n7,0", 0},
		{"1e9,1e9\n1000000002,1e9", "1e9,1000000001\n1000000002,1000000001", 1},
	} {
		s.write("a.csv", c.a)
		s.write("b.csv", c.b)
		var got struct{ W2 float64 }
		json.Unmarshal([]byte(s.want(0, "qsim w2 a.csv b.csv --json")), &got)
		if math.Abs(got.W2-c.want) > 1e-14 {
			t.Errorf("%q against %q: %v, want %v", c.a, c.b, got.W2, c.want)
		}
	}
	s.want(2, "printf 'x0,x1\n1,2\nNaN,3' > a.csv; qsim w2 a.csv b.csv", "a.csv", "NaN")
	s.want(2, "echo 1 > a.csv; qsim w2 a.csv b.csv", "1 columns")
}

func TestEvalOfPastedFormulas(t *testing.T) {
	s := newShell(t)
	for j, want := range map[string]string{
		"x[0]**2 − 2·x[1] × π / pi": "J = 5\n∇J = [6 -2]", "-x[0]^2 + α * x[1]²": "J = -7\n∇J = [-6 2]", "10000000000 * 10000000000": "J = 1e+20",
	} {
		s.write("s.toml", fmt.Sprintf("[params]\n'α' = 0.5\n[problem]\ndim = 2\nJ = '%s'", j))
		s.want(0, "qsim eval s.toml --at 3,2", want)
	}
	s.want(0, "qsim eval mdp --at 0,0 --json", `"J": 4.5`, `"grad": [`)
	s.want(0, "qsim eval double-well --at -1", "J = -0.3")
	s.want(2, "qsim eval mdp --at 1", "has 2")
}

func TestUsage(t *testing.T) {
	s := newShell(t)
	for line, cause := range map[string]string{
		"run": "usage is", "rnu mdp": "run", "run mdp.toml": `did you mean "mdp"`, "sweep mdp --seeds 0": "at least 1", "run mpd": `did you mean "mdp"`, "run mdp --jobs 0": "at least 1", "run mdp --seed -1": "seed: must be at least 0",
		"run mdp --set beta": "KEY=VALUE", "plugin nope": "unknown command", "plugin show nope": "no learner", "scenario show nope": "no built-in", "report .": "holds no run",
		"resume none": "holds no run", "sweep mdp": "nothing to sweep", "sweep mdp --seeds 2 --wait": "need --slurm", "sweep mdp --vary 'a=[1,2'": "closed",
		"plugin new Bad": "lower-case", "plugin test ./none": "not a file", "bound mdp --set theorem.C=-1": "theorem.C",
	} {
		s.want(2, "qsim "+line, cause)
	}
	s.want(0, `test -z "$(ls)"`)
	s.want(0, "qsim version; qsim completion bash", "qsim ", "__start_qsim")
	s.want(0, "qsim __complete run md", "mdp")
	var walk func(*cobra.Command)
	walk = func(c *cobra.Command) {
		if !strings.Contains(c.Example+c.Long, "qsim ") {
			t.Errorf("%s has no example", c.CommandPath())
		}
		for _, sub := range c.Commands() {
			walk(sub)
		}
	}
	walk((&app{}).root())
}

func TestRunFolder(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", small)
	s.want(0, "qsim check s.toml --set sampler.sgld.steps=auto", `steps = "auto"`, "beta = 1.0", "noise = 0.0")
	var r result.Result
	if err := json.Unmarshal([]byte(s.want(0, "qsim run s.toml --out whole --json")), &r); err != nil || r.Samplers["sgld"].W2 == nil {
		t.Fatal(err)
	}
	s.want(0, "qsim run s.toml --out late --samples-only", "qsim report late")
	s.want(0, "test ! -e late/report.md; qsim report late; diff -r -x run.json whole late")
	s.want(0, "cd whole; ls report.html report.md scenario.toml logs/sampler-sgld.log traces/sgld.npy figures/sgld-cost.svg figures/sgld-cost.csv; head -1 samples/sgld.csv", "x0,x1\n")
	s.want(2, "qsim run s.toml --out whole", "not empty")
	s.want(0, "qsim report whole | grep -v ^Report: | diff -B - whole/summary.txt")
	s.want(2, "echo 'noise = 1' >> late/scenario.toml; qsim report late", "late/scenario.toml")
	s.want(2, "qsim resume s.toml", "holds no run")
	s.want(0, "for i in 1 2 3 4 5 6; do qsim run s.toml --samples-only & done >/dev/null; wait; ls runs/*/result.json | wc -l", "6")
}

func TestAFullDiskHarmsNothing(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", small+"[sampler.big]\nplugin = 'sgld'\nchains = 50_000\nsteps = 200\nstep_size = 0.05")
	s.want(0, "qsim run s.toml --samples-only --out whole")
	// A limit on file sizes fails a write as a full disk does.
	for i, flag := range []string{"", "--checkpoint-every 1ms"} {
		s.want(1, fmt.Sprintf("ulimit -f 700; qsim run s.toml --samples-only --out %d %s", i, flag), "cannot write", "qsim resume")
		s.want(0, fmt.Sprintf(`left=$(find %d -name '.partial*'); test -z "$left"; qsim resume %[1]d; diff -r whole/samples %[1]d/samples`, i))
	}
}

// The folder in testdata was written by the first release. Later ones must open it, whole.
func TestAnOldRunFolderOpens(t *testing.T) {
	s := newShell(t)
	s.want(0, fmt.Sprintf("cp -R '%s/cmd/qsim/testdata/format-1' old; qsim check old/scenario.toml; qsim resume old", checkout()), "already finished")
	var old, now any
	json.Unmarshal([]byte(s.read("old/result.json")), &old)
	json.Unmarshal([]byte(s.want(0, "qsim report old --json")), &now)
	var compare func(path string, old, now any)
	compare = func(path string, old, now any) {
		switch old := old.(type) {
		case map[string]any:
			table, _ := now.(map[string]any)
			for key, value := range old {
				compare(path+"."+key, value, table[key])
			}
		case float64:
			if v, ok := now.(float64); !ok || math.Abs(v-old) > 0.02*math.Abs(old) && (strings.HasSuffix(path, "w2.value") || strings.HasPrefix(path, ".mdp")) {
				t.Errorf("%s was %v, and is %v", path, old, now)
			}
		default:
			if old != nil && now == nil {
				t.Errorf("%s is gone", path)
			}
		}
	}
	compare("", old, now)
}

func TestAReportDoesNotDependOnTheCores(t *testing.T) {
	costly(t)
	s := newShell(t)
	s.want(0, "qsim run mdp --out a --jobs 1 --set sampler.psgld.steps=2000 --set sampler.psgld.chains=200"+
		" --set sampler.multikernel.chains=200 --set sampler.sgld.chains=200")
	s.want(0, "test -f a/figures/psgld-forecast.svg; cp -r a b; rm -r b/figures b/re*t.*; qsim report b --jobs 7; diff -r a b")
}

func TestFitAndEval(t *testing.T) {
	costly(t)
	s := newShell(t)
	s.write("log.csv", string(must(fs.ReadFile(scenarios.Builtin(), "data/training-log.csv"))))
	s.want(0, "qsim fit - --out piped < log.csv", "2 minima", `learner.columns = ["a", "b"]`)
	s.want(0, "qsim eval piped --at 1,0.5 --json", `"J": 0.2`, `"J_se": 0.00`, `"grad_se"`, `"supported": true`)
	s.want(0, "qsim eval piped --at 9,0", "do not support")
	s.want(0, "printf 'b,a\\n0.5,1\\n' > p.csv; qsim eval piped --points p.csv", "J,grad_a,grad_b,J_se,grad_se_a,grad_se_b,supported\n0.2")
	s.want(0, "qsim eval mdp --points p.csv", "J,grad_x0,grad_x1\n")
	s.want(2, "printf 'b,c\\n0.5,1\\n' > q.csv; qsim eval piped --points q.csv", `no column "a"`)
	s.want(0, "qsim fit log.csv --out two --model polynomial --cost 'k * x[0]^4 - x[0]^2 + (x[1] - x[0] / 2)^2 + e * x[0]' --unknown k=.9,e=0", "e = 0.10")
	s.want(2, "qsim eval two --at 0,0", "--estimator: field, parametric")
	s.want(0, "qsim eval two --at 0,0 --estimator parametric", "J = 0.6")
	s.want(2, "qsim fit log.csv --columns a,c", "--columns", `no column "c"`)
	s.want(2, "qsim fit lost.csv", "lost.csv")
}
