package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// start runs qsim with a temporary folder of its own.
func (s shell) start(args string) *exec.Cmd {
	cmd := s.command("exec qsim " + args)
	cmd.Env = append(cmd.Env, "TMPDIR="+s.path("t"))
	os.Mkdir(s.path("t"), 0o700)
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	return cmd
}

// await waits for a file to be there and other than it was. It reports false if the run finishes first.
func (s shell) await(name string) bool {
	before, _ := os.Stat(s.path(name))
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		if _, err := os.Stat(s.path("run/result.json")); err == nil {
			return false
		} else if now, err := os.Stat(s.path(name)); err == nil && (before == nil || !now.ModTime().Equal(before.ModTime())) {
			return true
		}
	}
	s.Fatalf("%s did not come", name)
	return false
}

func TestKilledRunsResumeBitForBit(t *testing.T) {
	costly(t)
	const (
		cost     = "[problem]\ndim = 2\nJ = 'dot(x, x) + sin(x[0])'\n"
		tuned    = "chains = 64\nstep_size = 0.02\n"
		psgld    = "[sampler.psgld]\nsteps = 600\nbandwidth = 0.5\n" + tuned
		pooled   = "[sampler.multikernel]\nsteps = 200\npool = 3\nbandwidth = 0.5\n" + tuned
		active   = "[sampler.sgld]\nsteps = 600\n" + tuned + "[sampler.killed]\nsteps = 600\n" + tuned
		mdp      = "[problem.mdp]\ntransitions = [[[0.5, 0.5], [0, 1]], [[1, 0], [0.2, 0.8]]]\ncost = [[0, 1], [2, 0]]\ndiscount = 0.3\nweight_decay = 1\n"
		settings = " --checkpoint-every 1ns --batch-steps 2"
	)
	for name, text := range map[string]string{
		"iid":       cost + "[learner]\nnoise = 1\n" + psgld + active,
		"sgd":       cost + "[learner]\nplugin = 'sgd'\nagents = 1024\nnoise = 1\n" + pooled,
		"reinforce": mdp + "[learner]\nagents = 1024\nbaseline = true\nobserve = 'paths'\nepisodes = 2\n" + psgld,
		"replay":    fmt.Sprintf("[learner]\nfile = '%s/scenarios/data/training-log.csv'\ncolumns = ['a', 'b']\n", checkout()) + pooled,
	} {
		t.Run(name, func(t *testing.T) {
			s, rng := newShell(t), rand.New(rand.NewPCG(1, 0))
			s.write("s.toml", text)
			s.want(0, "qsim run s.toml --samples-only --out whole")
			// The first kill comes before any checkpoint, and every third is not made to wait for one.
			for kills := 0; kills < 20; s.want(0, "rm -r run") { // a fast machine needs several runs
				cmd := s.start("run s.toml --samples-only --out run" + settings)
				for running := s.await("run/run.json"); running && kills < 20; kills++ {
					cmd.Process.Kill()
					cmd.Wait()
					cmd = s.start("resume run" + settings)
					if kills%3 > 0 {
						running = s.await("run/checkpoints/latest")
					}
					time.Sleep(time.Duration(rng.IntN([]int{100_000, 10_000, 10_000}[kills%3])) * time.Microsecond)
				}
				cmd.Process.Kill()
				cmd.Wait()
				// A resumed learner reads a trimmed log, so its note on the other columns is in the result and not in its record.
				s.want(0, `qsim resume run; diff whole/result.json run/result.json
					for part in samples traces stream; do diff -r -I '"notes"\|are not used\|^ *],$' whole/$part run/$part; done`)
			}
		})
	}
}

const endless = "[problem]\nJ = 'x^2'\n[sampler.psgld]\nchains = 8\nsteps = 1e9\nstep_size = 0.1\nbandwidth = 0.5\n[sampler.sgld]\nchains = 8\nsteps = 1e11\nstep_size = 0.1\n"

func TestASignalLeavesACheckpoint(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newShell(t)
			s.write("s.toml", endless)
			cmd := s.start("run s.toml --out run --save-stream --set learner.agents=1")
			s.await("run/stream/.log.csv")
			cmd.Process.Signal(signal)
			cmd.Wait()
			if cmd.ProcessState.ExitCode() != 130 {
				t.Error(cmd.ProcessState)
			}
			s.want(2, "ls run/checkpoints/latest; qsim report run", "has not finished")
		})
	}
}

func TestPluginsEndWithAKilledHost(t *testing.T) {
	s := newShell(t)
	need(t, "pgrep", "command -v pgrep ps")
	s.write("s.toml", endless)
	cmd := s.start("run s.toml --out run --checkpoint-every 10ms")
	s.await("run/checkpoints/latest")
	pids := strings.Fields(s.want(0, fmt.Sprint("pgrep -P ", cmd.Process.Pid)))
	cmd.Process.Kill()
	if len(pids) != 3 {
		t.Errorf("the plugins are %v", pids)
	}
	cmd.Wait()
	for tries := 0; s.want(0, "ps -o state= -p "+strings.Join(pids, ",")+" | grep -v Z || true") != ""; tries++ {
		time.Sleep(50 * time.Millisecond)
		if tries == 40 {
			t.Fatal("a plugin outlived its host")
		}
	}
	s.want(0, `test -z "$(ls -A t)"`)
}

// The trace is a pipe that stays open and empty, so the signal finds the analysis in a task that never ends.
func TestAnInterruptedReportEndsAtOnceAndWritesNothing(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", small)
	s.want(0, "qsim run s.toml --samples-only --out run; rm run/traces/sgld.npy; mkfifo run/traces/sgld.npy")
	s.want(130, "qsim report run & exec 3> run/traces/sgld.npy; kill $!; wait $!", "qsim: interrupted")
	s.want(1, "test -e run/report.html")
}
