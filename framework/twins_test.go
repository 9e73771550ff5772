package framework_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/plugins"
	"github.com/qsim-project/qsim/reports"
)

// Each case names the plugins of some scenario, by the keys of their tables.
var twinCases = map[string]struct {
	scenario string
	plugins  map[string]string
	sets     []string
}{
	"an MDP": {
		"mdp",
		map[string]string{"learner": "reinforce", "sampler.psgld": "psgld", "sampler.multikernel": "multikernel", "sampler.sgld": "sgld", "estimator.mdp": "mdp"},
		[]string{"sampler.psgld.steps=1000", "sampler.psgld.chains=128", "sampler.multikernel.chains=128", "sampler.sgld.chains=128"},
	},
	"thrown chains": {
		"[problem]\nJ = 'x^2'\n[sampler.psgld]\nchains = 256\nsteps = 2000\nstep_size = 15\n",
		map[string]string{"learner": "iid", "sampler.psgld": "psgld"}, nil,
	},
	"the printed sign": {
		"sgd-converging", map[string]string{"learner": "sgd", "sampler.psgld": "psgld"},
		[]string{"sampler.psgld.steps=500", "sampler.psgld.as_printed=true", "sampler.multikernel.steps=5"},
	},
	"the schedule": {"theorem-audit", map[string]string{"sampler.psgld": "psgld"}, nil},
	"a log": {
		"training-log", map[string]string{"learner": "replay", "estimator.field": "field", "estimator.parametric": "parametric"},
		[]string{"sampler.multikernel={chains=64, steps=20}", "estimator.parametric={J='k * dot(x, x)', unknown={k=1}}"},
	},
	"episodes": {
		"episodes", map[string]string{"learner": "reinforce", "estimator.episodes": "episodes"}, []string{"learner.episodes=5", "learner.steps=20"},
	},
	"Q-learning": {
		"[problem.mdp]\ntransitions = [[[1], [1]]]\ncost = [[1, 0]]\n[learner]\nagents = 2\n[estimator.episodes]\n",
		map[string]string{"learner": "qlearning", "estimator.episodes": "episodes"}, nil,
	},
	"an audit":    {"[learner]\n", map[string]string{"learner": "audit", "estimator.terms": "terms"}, []string{"learner.file=testdata/audit.jsonl"}},
	"checkpoints": {"twin", map[string]string{"learner": "checkpoints", "estimator.twin": "twin"}, []string{"estimator.twin.hops=100"}},
	"killing": {
		"killed-bm", map[string]string{"sampler.killed": "killed"},
		[]string{"sampler.killed={chains=512, steps=400, step_size=0.01, bridge=false, q_process=true, start={mean=0.5, sd=0}}"},
	},
}

func TestABuiltinUnderAnotherNameGetsTheSameResultAndReport(t *testing.T) {
	costly(t)
	covered := map[string]bool{}
	for name, c := range twinCases {
		for _, plugin := range c.plugins {
			covered[plugin] = true
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			under := func(prefix string) (files string) {
				o := options(t, c.sets...)
				var executables []string
				for key, plugin := range c.plugins {
					role, _, _ := strings.Cut(key, ".")
					executables = append(executables, role+"-twin-"+plugin)
					o.Sets = append(o.Sets, key+".plugin="+prefix+plugin)
				}
				o.Report = func(r *result.Result) (map[string][]byte, error) {
					r.Plugins, r.Command = nil, nil
					return reports.Run(r)
				}
				out := runWith(t, c.scenario, withOdd(t, o, executables...))
				files = string(must(json.MarshalIndent(out.Result, "", ""))) + string(must(os.ReadFile(filepath.Join(out.Dir, "report.html"))))
				if !strings.Contains(files, prefix) {
					t.Error("no twin took part")
				}
				return strings.ReplaceAll(files, "twin-", "")
			}
			builtin, twin := strings.Split(under(""), "\n"), strings.Split(under("twin-"), "\n")
			for i, line := range builtin {
				if i >= len(twin) || line != twin[i] {
					t.Fatalf("the built-in gives\n%.300s\nand its twin\n%.300s", line, twin[min(i, len(twin)-1)])
				}
			}
		})
	}
	for _, p := range plugins.Builtin() {
		if !covered[p.Name] {
			t.Error("no case has", p.Name)
		}
	}
}
