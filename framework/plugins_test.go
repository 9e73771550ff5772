package framework_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/plugins"
)

const watched = "[problem]\nJ = 'x^2'\n[sampler.multikernel]\nchains = 64\nsteps = 20\nstep_size = 0.1\nbandwidth = 0.3\n"

// A crowd runs subtests that mostly wait, six at a time however few the cores.
type crowd struct{ errgroup.Group }

func newCrowd() *crowd {
	c := &crowd{}
	c.SetLimit(6)
	return c
}

func (c *crowd) run(t *testing.T, name string, test func(*testing.T)) {
	c.Go(func() error {
		t.Run(name, test)
		return nil
	})
}

// wantGone checks that the processes which a text names have ended.
func wantGone(t *testing.T, text string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`last words of (\d+)`).FindAllStringSubmatch(text, -1) {
		for tries := 0; ; tries++ {
			if state, _ := exec.Command("ps", "-o", "state=", "-p", match[1]).Output(); len(state) == 0 || state[0] == 'Z' {
				break
			} else if time.Sleep(20 * time.Millisecond); tries == 100 {
				t.Fatalf("process %s is still there", match[1])
			}
		}
	}
}

func TestEachFaultIsNamed(t *testing.T) {
	costly(t)
	t.Parallel()
	all := newCrowd()
	defer all.Wait()
	for name, cause := range map[string]string{
		"learner-exit": "exited with status 7 before its handshake", "learner-mute": "did not print its handshake within 3s",
		"learner-chatty": `printed "loading the model" before its handshake`, "learner-future": "speaks protocol version 2", "learner-tcp": "other users could reach",
		"learner-panic": "panic: out of cheese", "learner-hang": "hangs", "learner-stop": "was stopped", "learner-kill": "killed by signal 9",
		"learner-nan": "stopped being finite at step 4", "learner-vouching": "stopped being finite at step 4", "learner-short": "wrong shape",
		"sampler-panic": "panic: out of cheese", "sampler-hang": "hangs", "sampler-stop": "was stopped", "sampler-kill": "killed by signal 9",
		"sampler-nan": "stopped being finite", "sampler-shrink": "wrong shape", "sampler-nosy": "asked for J", "sampler-curt": "did not answer `then`",
	} {
		all.run(t, name, func(t *testing.T) {
			role, habit, _ := strings.Cut(name, "-")
			set := map[string]string{"learner": "learner.plugin='" + habit + "'", "sampler": "sampler." + habit + "={steps=20, step_size=1}"}[role]
			o := withOdd(t, options(t, set), name)
			if habit == "hang" || habit == "stop" {
				o.PluginTimeout = 3 * time.Second
			} else if habit == "mute" {
				o.StartTimeout = 3 * time.Second
			}
			out, err := try(t, watched, o)
			wantError(t, err, 1, role, habit, cause, "last words")
			wantGone(t, fmt.Sprint(err))
			if role == "sampler" && (out.Result.Samplers["multikernel"].W2 == nil || out.Result.Samplers[habit].Status != "failed") {
				t.Error("the other sampler was not reported")
			}
		})
	}
}

func TestAPluginThatCannotBeRun(t *testing.T) {
	t.Parallel()
	o := options(t, "learner.plugin=mine")
	_, err := try(t, watched, o)
	wantError(t, err, 2, "learner.plugin", "no qsim-learner-mine")
	o.PluginDirs = []string{filepath.Dir(write(t, "qsim-learner-mine", "#!/bin/sh\n"))}
	_, err = try(t, watched, o)
	wantError(t, err, 1, "qsim-learner-mine", "not executable", "chmod")
}

func TestBuiltinsAreTheSameWithoutAsking(t *testing.T) {
	t.Parallel()
	self := must(os.Executable())
	asked := must((&host.Host{Self: self}).Builtin(t.Context()))
	told := must((&host.Host{Self: self, Served: plugins.Builtin()}).Builtin(t.Context()))
	for _, p := range slices.Concat(asked, told) {
		p.SHA256, p.Hash = must(p.Hash()), nil
	}
	if len(asked) == 0 || !reflect.DeepEqual(asked, told) {
		t.Errorf("asked: %s\ntold: %s", must(json.Marshal(asked)), must(json.Marshal(told)))
	}
}

func TestASlowPluginIsNotKilled(t *testing.T) {
	t.Parallel()
	o := withOdd(t, options(t, "learner.plugin=slow"), "learner-slow")
	o.PluginTimeout = 2 * time.Second
	if p := runWith(t, watched, o).Result.Plugins[0]; p.Name != "slow" || len(p.SHA256) != 64 {
		t.Error("the plugin was not recorded:", p)
	}
}

func TestAPassiveSamplerIsBlind(t *testing.T) {
	t.Parallel()
	const spy = "[sampler.spy]\nchains = 8\nsteps = 3\nstep_size = 1\nkernel = 'exp(-width * dot(u, u))'\n[params]\nwidth = 0.375\nhidden = 0.71828\n"
	table := write(t, "d.csv", "secret\n0.31415\n")
	for _, problem := range []string{
		fmt.Sprintf("[data]\nd = %q\n[problem]\nJ = 'hidden * x^2 + sum(d, .secret * x) + 0.57721'", table),
		"[problem.mdp]\ntransitions = [[[1], [1]]]\ncost = [[0.31415, 0.57721]]\nweight_decay = 0.71828",
	} {
		o := withOdd(t, options(t), "sampler-spy")
		o.SamplesOnly = true
		sent := must(os.ReadFile(filepath.Join(runWith(t, spy+problem, o).Dir, "logs", "sampler-spy.log")))
		if !bytes.Contains(sent, []byte("0.375")) || len(sent) < 1<<20 {
			t.Fatal("the spy did not see its kernel and the stream")
		}
		for _, v := range []float64{0.71828, 0.31415, 0.57721} {
			for _, form := range []string{fmt.Sprint(v), string(wire.Bytes([]float64{v})), "hidden", "secret"} {
				if bytes.Contains(sent, []byte(form)) {
					t.Errorf("the spy was sent %q", form)
				}
			}
		}
	}
}

func TestAStepOverFourMebibytesGoesThrough(t *testing.T) {
	t.Parallel()
	const text = "[problem]\ndim = 10\nJ = 'dot(x, x)'\n[learner]\nagents = 65536\n[sampler.psgld]\nchains = 65536\nsteps = 2\nstep_size = 1\nbandwidth = 1\n"
	var means []string
	for _, messages := range []bool{false, true} {
		o := options(t)
		o.SamplesOnly, o.NoSharedMemory = true, messages
		means = append(means, fmt.Sprint(runWith(t, text, o).Result.Samplers["psgld"].Mean))
	}
	if means[0] != means[1] {
		t.Error(means)
	}
}

func TestBrokenPluginsFailCertification(t *testing.T) {
	costly(t)
	t.Parallel()
	all := newCrowd()
	defer all.Wait()
	for name, check := range map[string]string{
		"learner-sound": "", "sampler-sound": "", "learner-nan": "shapes and finite values", "learner-short": "shapes and finite values", "sampler-shrink": "shapes and finite values",
		"sampler-curt": "shapes and finite values", "sampler-eager": "shapes and finite values",
		"sampler-scribbling": "shapes and finite values", "learner-meddling": "shapes and finite values", "sampler-spy": "refuses bad options", "learner-random": "repeatable", "sampler-random": "repeatable", "learner-forgetful": "checkpoints",
		"learner-biased": "unbiased gradients", "learner-stubborn": "clean shutdown",
	} {
		all.run(t, name, func(t *testing.T) {
			if name == "learner-stubborn" { // each of its processes is waited for, and then killed
				costly(t)
			}
			var out bytes.Buffer
			o := withOdd(t, options(t), name)
			err := framework.Certify(t.Context(), &out, filepath.Join(o.PluginDirs[0], "qsim-"+name), o)
			if (err == nil) != (check == "") || check != "" && !regexp.MustCompile(`(?s)failed +`+check+`.*To mend it`).Match(out.Bytes()) {
				t.Errorf("%v\n%.2000s", err, &out)
			}
		})
	}
}
