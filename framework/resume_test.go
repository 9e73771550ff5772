package framework_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/qsim-project/qsim/framework"
)

const brief = "[problem]\nJ = 'x^2'\n[learner]\nplugin = 'sgd'\n[sampler.psgld]\nchains = 64\nsteps = 600\n"

// interrupt runs with a checkpoint after every batch, and stops halfway through the stream.
// If there is a meddler, it acts there in place of the stop.
func interrupt(t *testing.T, scenario string, o framework.Options, meddle func()) (dir string, err error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if meddle == nil {
		meddle = cancel
	}
	once := sync.OnceFunc(meddle)
	o.SamplesOnly, o.CheckpointEvery, o.BatchSteps = true, 1, 50
	o.Progress = func(part string, done, total int) {
		if part == "learner" && 2*done >= total {
			once()
		}
	}
	_, err = framework.Run(ctx, write(t, "scenario.toml", scenario), o)
	return o.Out, err
}

// resume returns the notices, and the step from which the stream went on.
func resume(t *testing.T, dir string) (notices string, from int, err error) {
	o := options(t)
	o.BatchSteps, from = 1, -1
	o.Notice = func(text string) { notices += text + "\n" }
	o.Progress = func(part string, done, _ int) {
		if part == "learner" && from < 0 {
			from = done - 1
		}
	}
	_, err = framework.Resume(t.Context(), dir, o)
	return notices, from, err
}

func wantSameFile(t *testing.T, name, a, b string) {
	t.Helper()
	if !bytes.Equal(must(os.ReadFile(filepath.Join(a, name))), must(os.ReadFile(filepath.Join(b, name)))) {
		t.Errorf("%s differs from that of an uninterrupted run", name)
	}
}

func TestResumingFallsBackPastDamage(t *testing.T) {
	costly(t)
	t.Parallel()
	o := options(t)
	o.SamplesOnly, o.SaveStream = true, true
	whole := runWith(t, brief, o).Dir
	for damaged, want := range []int{300, 250, 0} {
		o.Out = options(t).Out
		dir, err := interrupt(t, brief, o, nil)
		wantError(t, err, 130, "qsim resume")
		for _, name := range []string{"latest", "previous"}[:damaged] {
			os.Truncate(filepath.Join(dir, "checkpoints", name), 1000)
		}
		if notices, from, err := resume(t, dir); err != nil || from < want || from > want+6 || strings.Count(notices, "damaged") != damaged {
			t.Errorf("with %d damaged, it went on from step %d: %v\n%s", damaged, from, err, notices)
		}
		for _, name := range []string{"samples/psgld.csv", "traces/psgld.npy", "stream/log.csv", "stream/observations.npy", "result.json"} {
			wantSameFile(t, name, whole, dir)
		}
	}
}

func TestResumingRefusesWhatHasChanged(t *testing.T) {
	t.Parallel()
	self := must(os.Executable())
	for file, cause := range map[string]string{"scenario.toml": "the scenario", "inputs/d.csv": "the data", "qsim-learner-sound": "the plugin sound"} {
		o := options(t, "data.d="+write(t, "d.csv", "a\n1\n"), "learner.plugin=sound")
		o = withOdd(t, o, "learner-sound")
		dir, _ := interrupt(t, brief, o, nil)
		if path := filepath.Join(dir, file); cause != "the plugin sound" {
			os.WriteFile(path, append(must(os.ReadFile(path)), "# 2\n"...), 0o644)
		} else {
			path = filepath.Join(o.PluginDirs[0], file)
			os.Remove(path)
			syscall.ForkLock.RLock() // a file that a forked child holds open for writing cannot be run
			os.WriteFile(path, append(must(os.ReadFile(self)), 0), 0o755)
			syscall.ForkLock.RUnlock()
		}
		_, _, err := resume(t, dir)
		wantError(t, err, 2, cause, "has changed")
	}
}

func TestAFolderHasOneOwner(t *testing.T) {
	t.Parallel()
	o := options(t)
	_, err := interrupt(t, brief, o, func() {
		_, _, err := resume(t, o.Out)
		wantError(t, err, 2, "another qsim is at work")
		_, err = try(t, brief, o)
		wantError(t, err, 2, "not empty")
	})
	if notices, _, again := resume(t, o.Out); err != nil || again != nil || !strings.Contains(notices, "already finished") {
		t.Error(err, again, notices)
	}
}

func TestWithoutCheckpointsARunStartsAgain(t *testing.T) {
	t.Parallel()
	dir, _ := interrupt(t, brief, withOdd(t, options(t, "learner.plugin=sound"), "learner-sound"), nil)
	if notices, from, err := resume(t, dir); err != nil || from != 0 || !strings.Contains(notices, "sound has no checkpoints") {
		t.Error(notices, from, err)
	}
}

func TestResumingRetriesAPluginThatCrashedOrFailed(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]string{"late": "sampler late exited", "unlucky": "licence server"} {
		o := withOdd(t, options(t, "sampler."+name+"={steps=900, step_size=1}"), "sampler-"+name)
		_, err := try(t, brief, o)
		wantError(t, err, 1, cause)
		if out, err := framework.Resume(t.Context(), o.Out, options(t)); err != nil || out.Result.Samplers[name].Status != "ok" {
			t.Error(name, err)
		}
	}
}

func TestAnInterruptedRunSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	o := withOdd(t, options(t, "sampler.psgld.steps=100", "sampler.hang={steps=100, step_size=1}"), "sampler-hang")
	notices := make(chan string, 8)
	o.PluginTimeout, o.Notice = 4*time.Second, func(text string) { notices <- text }
	interrupt(t, brief, o, nil) // halfway is after the first batch, in which the sampler hangs
	if len(notices) == 0 || !strings.Contains(<-notices, "waiting up to 20s") {
		t.Error("there was no notice")
	}
}
