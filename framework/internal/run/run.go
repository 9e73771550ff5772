package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/scenarios"
)

// Run runs a scenario into a new folder. If ctx ends first, it leaves a checkpoint for [Resume].
func Run(ctx context.Context, scenario string, options Options) (*Outcome, error) {
	o := newRunner(options)
	s, src, err := o.open(ctx, scenario)
	defer src.close()
	if err != nil {
		return nil, err
	}
	if o.Command == nil {
		o.Command = commandFor("run", scenario, o.Sets)
	}
	return o.run(ctx, s, src.name())
}

func (o *runner) run(ctx context.Context, s *scenarios.Scenario, name string) (*Outcome, error) {
	if s.Learner == nil && s.Samplers == nil {
		return nil, badInput(errNothing)
	}
	if o.Follow && (s.Learner == nil || o.SaveStream) {
		return nil, badInput(errors.New("--follow needs a learner to follow, and cannot save its stream"))
	}
	m, err := o.newManifest(ctx, s)
	if err != nil {
		return nil, err
	}
	m.planCopies()
	m.Scenario = m.text(*s)
	existed := o.Out != "" && folder.Folder(o.Out).Has("")
	f, unlock, err := folder.Create(o.Out, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	o.sayIfUnguarded(f)
	if err := f.WriteJSON(manifestFile, m); err != nil {
		return nil, err
	}
	// Ctrl-C waits for the copies that could not be made later.
	err = o.eachInput(context.WithoutCancel(ctx), m.Inputs, "copying the inputs", func(in *input) error {
		if ctx.Err() != nil && !strings.Contains(in.Source, "/"+fleeting) {
			return nil
		}
		return in.copyInto(f)
	})
	if err == nil && ctx.Err() != nil {
		return &Outcome{Dir: string(f)}, fmt.Errorf("%w\nTo continue: qsim resume %s", interruption{}, f)
	} else if err != nil {
		return nil, err
	} else if err := m.settle(f); err != nil {
		return nil, err
	}
	out, err := o.sample(ctx, f, m, s, false)
	if ExitStatus(err) == 2 && !f.Has(record.File) { // a mistake that showed only once the plugins started
		f.Discard(existed)
		if o.Out == "" {
			os.Remove(filepath.Dir(string(f)))
		}
		return nil, err
	}
	return out, err
}

// Resume continues an interrupted run or sweep, with the options that it was started with.
func Resume(ctx context.Context, dir string, options Options) (*Outcome, error) {
	return newRunner(options).resume(ctx, folder.Folder(dir))
}

func (o *runner) resume(ctx context.Context, f folder.Folder) (*Outcome, error) {
	if f.Has(sweepFile) {
		return o.continueSweep(ctx, f, nil)
	}
	m, unlock, err := openRun(f)
	if err != nil {
		return nil, err
	}
	defer unlock()
	o = o.continuing(m)
	o.sayIfUnguarded(f)
	var rec record.Record
	if f.ReadJSON(record.File, &rec) == nil && !rec.Broken && !m.Follow {
		if f.Has(resultFile) {
			s, _, err := readFinished(f, m)
			if err == nil {
				err = checkSamples(f, s, &rec, true)
			}
			if err != nil {
				return nil, err
			}
			o.Notice("the run had already finished")
			return o.readOutcome(f, &rec)
		}
		return o.analyse(ctx, f, m)
	}
	if err := m.reopen(ctx, f, o.host); err != nil {
		return nil, err
	}
	s, err := o.load(ctx, f.Path(scenarioFile), scenarios.Options{Follow: m.Follow})
	if err != nil {
		return nil, err
	}
	return o.sample(ctx, f, m, s, true)
}

func openRun(f folder.Folder) (m *manifest, unlock func(), err error) {
	m = &manifest{}
	if err := readManifest(f, manifestFile, m, m); err != nil {
		return nil, nil, err
	}
	if unlock, err = f.Lock(); err == nil {
		err = f.ReadJSON(manifestFile, m) // it may have changed before the lock was free
	}
	return m, unlock, err
}

// sample runs the plugins in a folder that is locked and settled, and then the analysis.
func (o *runner) sample(ctx context.Context, f folder.Folder, m *manifest, s *scenarios.Scenario, resuming bool) (*Outcome, error) {
	stopped := func(err error) (*Outcome, error) {
		if errors.Is(err, context.Canceled) {
			err = interruption{}
		} else if ExitStatus(err) == 2 {
			return nil, err
		}
		return &Outcome{Dir: string(f)}, fmt.Errorf("%w\nTo continue: qsim resume %s", err, f)
	}
	if o.Follow {
		out, err := o.follow(ctx, f, m, s, resuming)
		if out == nil {
			return stopped(err)
		}
		return out, err
	}
	e, err := o.start(ctx, s, f)
	if err != nil {
		return stopped(err)
	}
	if why := e.WhyNoCheckpoints(); why != "" && resuming {
		o.Notice(why + ", so the run starts again from the beginning")
	}
	if len(s.Estimators) > 0 { // a fit can be long, and a flaw in the log may make it pointless
		for _, w := range e.Warnings() {
			o.Notice(w.Text)
		}
	}
	os.Remove(f.Path(resultFile)) // of an attempt in which a plugin broke down
	var learner plugin.Traits
	if s.Learner != nil {
		learner = e.Learner().Declared()
	}
	if err := o.trim(ctx, f, m, s, learner); err != nil {
		e.Close()
		return stopped(err)
	}
	m.note(e.Settled())
	// Sampling need not wait for the plugins' hashes.
	written := sync.OnceValue(func() error {
		if err := m.identify(ctx, o.host); err != nil {
			return err
		}
		return m.write(f)
	})
	go written()
	err = e.Run(ctx, func() error {
		if err := written(); err != nil || !m.note(e.Settled()) { // a sampler on a fit chooses its settings late
			return err
		}
		return m.write(f)
	})
	err = cmp.Or(err, written())
	e.Close()
	if err != nil {
		return stopped(err)
	}
	out, err := o.analyse(ctx, f, m)
	if err != nil && out == nil {
		return stopped(err)
	}
	return out, err
}

type interruption struct{}

func (interruption) Error() string { return "interrupted" }
func (interruption) Unwrap() error { return context.Canceled }
