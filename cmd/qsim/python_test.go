package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/result"
)

// The wheel is installed into a new environment, which sees the Python libraries of this one, and no Go.
func TestThePythonPackage(t *testing.T) {
	costly(t)
	need(t, "Python with pytest, PyTorch and optax", "python3 -c 'import importlib.util as u; assert all(map(u.find_spec, [\"pytest\", \"torch\", \"optax\", \"arviz\"]))'")
	s := newShell(t)
	s.want(0, "python3 -m pip wheel -q --no-index --no-deps "+checkout()+" && python3 -m venv --system-site-packages env")
	const bare = "PATH=$PWD/env/bin; ! command -v go; "
	s.want(0, bare+"pip install -q --no-index qsim-*.whl; qsim version", "qsim ")
	s.want(0, bare+"python -m pytest -q -p no:cacheprovider --import-mode=importlib --basetemp=tests "+filepath.Join(checkout(), "plugins/python/tests"), "passed")
}

func TestEveryCommandHasJSON(t *testing.T) {
	s := newShell(t)
	s.write("points.csv", "x0,x1\n0,0\n1,1\n")
	for _, c := range [][2]string{
		{"run training-log --out a", `"dir": "a"`}, {"report a", `"dir": "a"`}, {"resume a", `"dir": "a"`}, {"compare a a", `"verdict": "same"`},
		{"eval a --points points.csv", `"J_se"`}, {"check killed-bm", `"settings"`}, {"scenario list", `"title"`}, {"scenario show mdp", `"discount"`},
		{"plugin list", `"qlearning"`}, {"plugin show sgld", `"control_variate"`}, {"plugin test iid", `"passed": true`},
		{"plugin new mine --lang python", `"dir": "mine"`}, {"version", `"version"`},
	} {
		if out := s.want(0, "qsim "+c[0]+" --json", c[1]); !json.Valid([]byte(out)) {
			t.Errorf("%s prints more than JSON: %.200s", c[0], out)
		}
	}
	s.want(2, "qsim run mdp --set learner.step_size=-1 --json-messages", `"key":"learner.step_size"`, `"status":2`, `"type":"error"`)
	s.want(0, "qsim run killed-bm --samples-only --json-messages", `"type":"progress"`)
}

func TestFollowingStandardInput(t *testing.T) {
	s := newShell(t)
	log := filepath.Join(checkout(), "scenarios/data/training-log.csv")
	lines := s.want(0, fmt.Sprintf("(head -2000 %s; until test -e live/result.json; do sleep 0.1; done; tail +2001 %[1]s) | qsim fit - --columns a,b --follow --json --out live", log))
	var first, last result.Result
	all := strings.Split(strings.TrimSpace(lines), "\n")
	if err := cmp.Or(json.Unmarshal([]byte(all[0]), &first), json.Unmarshal([]byte(all[len(all)-1]), &last)); err != nil {
		t.Fatal(err)
	}
	if !first.Live || last.Live || first.Learner.Observations > 2000 || last.Learner.Observations != 600*11 {
		t.Error(first.Learner, last.Learner)
	}
	s.want(0, "qsim resume live --idle 10ms", "6,600 observations: The fitted cost has 2 minima")
	s.want(2, "qsim fit nothing/*.csv --follow --idle 10ms", "waiting for the log", "none of the log's 0 files")
}
