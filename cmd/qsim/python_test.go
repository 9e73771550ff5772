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
	need(t, "Python with pytest, PyTorch and optax", "python3 -c 'import importlib.util as u; assert all(map(u.find_spec, [\"pytest\", \"torch\", \"optax\", \"lightning\", \"arviz\"]))'")
	s := newShell(t)
	s.want(0, "python3 -m pip wheel -q --no-index --no-deps "+checkout()+" && python3 -m venv --system-site-packages env")
	const bare = "PATH=$PWD/env/bin; ! command -v go; "
	s.want(0, bare+"pip install -q --no-index qsim-*.whl; qsim version", "qsim ")
	s.want(0, bare+"python -m pytest -q -p no:cacheprovider --import-mode=importlib --basetemp=tests "+filepath.Join(checkout(), "plugins/python/tests"), "passed")
}

func TestThePackageInstallsInPlaceFromItsSources(t *testing.T) {
	costly(t)
	need(t, "Python with pip and NumPy", "python3 -c 'import numpy, pip'")
	s := newShell(t)
	const pack = `python3 -c 'import sys; sys.path.insert(0, "%s/plugins/python"); import build_qsim; build_qsim.build_sdist(".")'`
	s.want(0, fmt.Sprintf(pack+"; tar xf qsim-*.tar.gz; mv qsim-*/ sources; rm qsim-*.tar.gz", checkout()))
	s.want(0, fmt.Sprintf(pack+"; tar tf qsim-*.tar.gz", "sources"), "/cmd/qsim/main.go") // now outside git
	s.want(0, "python3 -m venv --system-site-packages env; env/bin/pip install -q --no-index -e sources; env/bin/qsim version", "qsim ")
	s.want(0, "env/bin/python -c 'import qsim; print(qsim.driver.executable())'", "sources/plugins/python/qsim/bin/qsim")
}

func TestEveryCommandHasJSON(t *testing.T) {
	costly(t)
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
	costly(t)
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

// bandit learns by REINFORCE that the lever "good" pays 1, and "bad" nothing.
const bandit = `
import numpy as np
from qsim_plugin import Episodes, Learner

class Plugin(Learner):
    name, gives_episodes = "bandit", True

    def start(self):
        rng, logit, self.pulls = np.random.default_rng(1), 0.0, np.zeros(0, int)
        for _ in range(50):
            chance = 1 / (1 + np.exp(-logit))
            pulls = rng.random(100) < chance
            logit += 0.2 * np.mean(pulls * (1 - chance))
            self.pulls = np.append(self.pulls, pulls)

    def read_rows(self, start, limit):
        at = np.arange(start, min(start + limit, len(self.pulls)))
        names = {"state_names": {0: "hall"}, "action_names": {0: "bad", 1: "good"}}
        return Episodes(0 * at, at // 100, at, 0 * at, self.pulls[at], at >= 0, **names) if len(at) else None
`

const counter = `
from qsim_plugin import Estimator

class Plugin(Estimator):
    name, reads_episodes = "counter", True

    def start(self):
        self.seen, self.names = 0, {}

    def observe(self, rows):
        self.seen += int(rows.terminated.sum())
        self.names |= rows.action_names

    def fit(self):
        world = {"states": ["hall"], "actions": ["bad", "good"], "start": [1], "discount": 0.9, "choices": [[0, 1]]}
        mdp = {"advantages": [[1, -1]], "advantages_se": [[1, 1]], "world": world}
        return {"model": f"{self.seen} ends of {self.names[1]}", "mdp": mdp}
`

func TestEpisodesPassThroughThePythonKit(t *testing.T) {
	s := newShell(t)
	need(t, "Python with NumPy, grpcio and protobuf", pythonKit)
	s.want(0, "qsim plugin new bandit --lang python; qsim plugin new counter --lang python --kind estimator")
	s.write("bandit/bandit_learner.py", bandit)
	s.write("counter/counter_estimator.py", counter)
	s.write("s.toml", "[learner]\nplugin = 'bandit'\n[estimator.episodes]\ndiscount = 0.9\n[estimator.counter]")
	s.want(0, "qsim run s.toml --plugin-dir bandit --plugin-dir counter --out run")
	if r := s.result("run"); r.MDP.Policy[0] != "good" || r.MDP.Uncertain[0] || r.Estimators["counter"].Model != "5000 ends of good" {
		t.Error(r.MDP, r.Estimators["counter"])
	}
}
