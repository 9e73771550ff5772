package main

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/result"
)

func wantParams(t *testing.T, e *result.Estimator, truth map[string]float64) {
	t.Helper()
	for name, want := range truth {
		value, se := float64(e.Params[name].Value[0]), float64(e.Params[name].SE[0])
		if !(math.Abs(value-want) < 4*se && se < 0.2*math.Abs(want)) {
			t.Errorf("%s is %v ± %v, and not %v: %s", name, value, se, want, e.Answer)
		}
	}
}

func TestTheTwinScenario(t *testing.T) {
	s := newShell(t)
	const run = "qsim run twin --set estimator.twin.hops=440 "
	s.want(0, run+"--out run", "twin needs about", "440 hops")
	wantParams(t, s.result("run").Estimators["twin"], map[string]float64{"step_size": 0.02, "slope": 0.5})
	costly(t)
	s.want(0, run+"--set estimator.twin.settings.noise=0.6", "could not have come from this twin")
	s.want(2, run+"--set estimator.twin.settings.nosie=1", `did you mean "noise"`)
	s.want(2, run+"--set estimator.twin.learner=iid --set 'estimator.twin.unknown={}'", "cannot be a twin")
	s.want(2, run+"--set learner.plugin=replay", `set learner.plugin = "checkpoints"`)
}

// watchedBy has a learner write a log with some settings, and then makes it the twin of that log.
func watchedBy(s shell, problem, learner, settings, twin, flags string) *result.Estimator {
	s.write("write.toml", fmt.Sprintf("%s\n[learner]\nplugin = %q\nagents = 8\nsteps = 60\nrun_length = 1000000\n%s", problem, learner, settings))
	s.want(0, "qsim run write.toml --samples-only --save-stream --out written "+flags)
	s.write("twin.toml", fmt.Sprintf("%s\n[learner]\nplugin = 'checkpoints'\nfile = 'written/stream/log.csv'\n[estimator.twin]\nlearner = %q\n%s",
		problem, learner, twin))
	s.want(0, "qsim run twin.toml --out run "+flags)
	return s.result("run").Estimators["twin"]
}

func TestREINFORCEIsATwin(t *testing.T) {
	costly(t)
	s := newShell(t)
	problem := s.want(0, "qsim scenario show mdp")
	problem, _, _ = strings.Cut(problem, "[learner]")
	const twin = "settings = { step_size = 0.1, episodes = 4 }\nunknown = { weight_decay = [0, 2], 'cost[broken,run]' = [0, 5] }"
	found := watchedBy(s, problem, "reinforce", "step_size = 0.1\nepisodes = 4", twin, "")
	wantParams(t, found, map[string]float64{"weight_decay": 0.6, "cost[broken,run]": 2})
}

func TestAThirdPartysLearnerIsAHypothesis(t *testing.T) {
	costly(t)
	need(t, "Python with NumPy, grpcio and protobuf", pythonKit)
	s := newShell(t)
	example := checkout() + "/plugins/examples/momentum"
	if out := s.want(0, "qsim plugin test "+example+"/qsim-learner-momentum", "landings"); strings.Contains(out, "cannot be a twin") {
		t.Error(out)
	}
	const problem = "[problem]\ndim = 2\nJ = 'dot(x, x)'\n[restart]\nsd = 3"
	alarms := 0
	for seed := 1; seed <= 3; seed++ {
		s.want(0, "rm -rf written run")
		flags := fmt.Sprint("--plugin-dir ", example, " --seed ", seed)
		found := watchedBy(s, problem, "momentum", "momentum = 0.7\n[estimator.field]", "hops = 118\nunknown = { momentum = [0, 0.95] }", flags)
		if len(found.Warnings) > 0 {
			alarms++
		} else {
			wantParams(t, found, map[string]float64{"momentum": 0.7})
		}
	}
	if alarms > 1 { // a true twin's tests may fail by chance, but hardly twice
		t.Error(alarms, "false alarms")
	}
}
