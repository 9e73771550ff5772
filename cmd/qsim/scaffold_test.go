package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const pythonKit = "python3 -c 'import grpc, numpy, google.protobuf'"

func TestNewPluginsWork(t *testing.T) {
	costly(t)
	for _, lang := range []string{"go", "python"} {
		for _, kind := range []string{"learner", "sampler", "estimator"} {
			t.Run(kind+" in "+lang, func(t *testing.T) {
				s, build := newShell(t), `go build; go test; test -z "$(gofmt -l .)"; qsim plugin test ./qsim-`+kind+"-my-own"
				if lang == "python" {
					need(t, "Python with NumPy, grpcio and protobuf", pythonKit)
					build = "python3 -m unittest"
				}
				if kind != "learner" {
					costly(t)
				}
				s.want(0, fmt.Sprintf("qsim plugin new my-own --kind %s --lang %s --dir new --sdk '%s'; cd new; %s", kind, lang, checkout(), build))
				if kind == "estimator" {
					s.want(0, "cd new; qsim run scenario.toml --plugin-dir . --out run; cat run/report.md", "has one minimum, at (0.50", "| 1 | 0.50", "fit-my-own-cost.svg")
					return
				}
				name := map[string]string{"learner": "multikernel", "sampler": "my-own"}[kind]
				s.want(0, fmt.Sprintf("cd new; qsim run scenario.toml --plugin-dir . --set sampler.%s.chains=1024 --set sampler.%[1]s.steps=300 --set expect.%[1]s.max_w2=0.2", name))
			})
		}
	}
}

func TestTheExamplesShowWhatAnObserverRecovers(t *testing.T) {
	costly(t)
	for _, name := range []string{"adam", "momentum"} {
		t.Run(name, func(t *testing.T) {
			s, dir := newShell(t), checkout()+"/plugins/examples/"+name
			plugins := dir
			if name == "adam" {
				plugins = s.dir
				s.want(0, fmt.Sprintf("go build -C '%s' -o '%s'", dir, s.dir))
			} else {
				need(t, "Python with NumPy, grpcio and protobuf", pythonKit)
			}
			s.want(0, fmt.Sprintf("qsim plugin test %s --plugin-dir '%s'", name, plugins))
			line := fmt.Sprintf("qsim run '%s/scenario.toml' --plugin-dir '%s' --set 'sampler.multikernel={chains=512, steps=500, pool=1}' --set expect.multikernel.max_w2=0.3", dir, plugins)
			s.want(0, line)
			s.want(3, line+" --set learner.observe=updates")
		})
	}
}

const ownCost = `import time
from qsim_plugin import Gaussian, Learner

print("a noisy import")
time.sleep(3)

class Plugin(Learner):
    name, unbiased, coordinates, restart = "own", True, ["height"], Gaussian(1.0, 2.0)

    def cost(self, theta):
        return ((theta - 1) ** 2).sum(axis=1)

    def gradient(self, theta):
        return 2 * (theta - 1)

    def step(self, gradient):
        self.theta = self.draw(self.agents)
        return gradient
`

const decaying = `import numpy as np
from qsim_plugin import Learner, option

class Plugin(Learner):
    name, dim, rate = "own", 2, option(0.5, "It decays.")

    def start(self):
        self.scale = np.float32(1)

    def gradient(self, theta):
        return theta

    def step(self, gradient):
        self.rate, self.scale = 0.99 * self.rate, self.scale * np.float32(0.999)
        self.theta = self.draw(self.agents) * (1 + self.rate * 1e-3) * self.scale**1e-3
        return gradient
`

func TestAPythonLearnerKeepsItsStateAndTheScenariosRestart(t *testing.T) {
	s := newShell(t)
	need(t, "Python with NumPy, grpcio and protobuf", pythonKit)
	s.want(0, "qsim plugin new own --lang python")
	s.write("own/own_learner.py", decaying)
	s.write("s.toml", "[restart]\nmean = 5\nsd = 0.1\n[learner]\nplugin = 'own'\nsteps = 10")
	s.want(0, "qsim plugin test own --plugin-dir own", "ok       checkpoints")
	s.want(0, `qsim run s.toml --plugin-dir own --out run; tr -d ' \n' < run/stream/record.json`, `"mean":[5,5]`, `"low":[4.`)
}

func TestAnInstalledPythonLearnerWithItsOwnCost(t *testing.T) {
	s := newShell(t)
	need(t, "Python with NumPy, grpcio, protobuf, pip and setuptools", pythonKit+" && python3 -c 'import pip, setuptools.command.bdist_wheel'")
	s.want(0, "qsim plugin new own --lang python")
	s.write("own/own_learner.py", ownCost)
	s.write("s.toml", "[learner]\nplugin = 'own'\n[sampler.multikernel]\nchains = 512\n[expect]\nmultikernel.max_w2 = 0.15")
	s.want(0, "python3 -m pip install -q --no-index --no-deps --no-build-isolation --target env ./own/kit ./own")
	s.want(0, `PYTHONPATH="$PWD/env" QSIM_PLUGIN_PATH=env/bin qsim run s.toml --start-timeout 2500ms --out run; cat run/report.md run/logs/learner.log`, "Draws of height", "a noisy import")
	s.want(1, "sed -e '/^time/d' -e 's/return gradient/return gradient[0]/' own/own_learner.py > x; mv x own/own_learner.py; qsim run s.toml --plugin-dir own", "learner own", "wrong shape")
}

const ending = `import numpy as np
from qsim_plugin import EndOfStream, Learner, NotYet, Rows

class Plugin(Learner):
    name, dim, asked = "own", 1, 0

    def gradient(self, theta):
        return theta

    def step(self, gradient):
        self.asked += 1
        if self.asked == 5:
            raise NotYet
        if self.t == 20:
            raise EndOfStream
        self.theta = self.draw(self.agents)
        return gradient

    def read_rows(self, start, limit):
        k = np.arange(start, min(start + limit, 50))
        x = k[:, None] / 10
        return Rows(x, 2 * (x - 3), run=k % 2, step=k) if len(k) else None
`

func TestAPythonLearnerEndsItsStreamAndGivesItsOwnRows(t *testing.T) {
	s := newShell(t)
	need(t, "Python with NumPy, grpcio and protobuf", pythonKit)
	s.want(0, "qsim plugin new own --lang python; qsim plugin new bowl --lang python --kind estimator")
	s.write("own/own_learner.py", ending)
	s.write("s.toml", "[learner]\nplugin = 'own'\n[estimator.bowl]\n[sampler.multikernel]\nchains = 64\nsteps = 100\npool = 1")
	s.want(0, "qsim run s.toml --plugin-dir own --plugin-dir bowl", "ended after 20 of this sampler's 100 steps", "one minimum, at 3", "from 50 of 50 rows")
}

func TestTheManualsPythonLearnerFitsTheScaffoldAndMayFork(t *testing.T) {
	s := newShell(t)
	need(t, "Python with NumPy, grpcio and protobuf", pythonKit)
	_, code, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(checkout(), "docs", "plugins.md")))), "```python\n")
	code, _, _ = strings.Cut(code, "```")
	s.want(0, "qsim plugin new descent --lang python")
	s.write("descent/descent_learner.py", code+`
import multiprocessing, time
child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(10,))
child.start()
child.terminate()
child.join()
assert child.exitcode == -15, "the child outlived SIGTERM"
`)
	s.write("s.toml", "[learner]\nplugin = 'descent'\nsteps = 10\nagents = 20\n[estimator.field]")
	s.want(0, "qsim run s.toml --plugin-dir descent", "one minimum")
}
