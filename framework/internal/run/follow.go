package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/engine"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/scenarios"
)

// The pace of a run that follows a log.
const (
	followPause = 500 * time.Millisecond // between looks at a log that has nothing new
	// While a log has fewer numbers than this, it is read afresh whenever it has grown by half. Its checks then see it all.
	shortLog = 1 << 20
	// After Ctrl-C, rows that wait are read for this long.
	followGrace = 8 * time.Second
	heartbeat   = 3 * time.Second
	// staging is where the engine writes. The run's own folder always holds one whole snapshot.
	staging = ".next"
)

// A watch is a run that follows its learner. It has one engine after another, each of which reads the log from its start.
type watch struct {
	*runner
	folder   folder.Folder
	manifest *manifest
	scenario *scenarios.Scenario
	files    followed

	asked    context.Context // ends when the user asks the run to end
	work     context.Context // ends a while after that
	lastNews time.Time
	read     string // the state of the files that the engine will have read by its end
	latest   *Outcome
	alarmed  bool // [expect] has been missed for good
}

func (o *runner) follow(ctx context.Context, f folder.Folder, m *manifest, s *scenarios.Scenario, resuming bool) (*Outcome, error) {
	own := *o
	own.Notice, own.live = eachOnce(o.Notice), true
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(followGrace, cancel) })()
	defer os.RemoveAll(f.Path(staging))
	go touchPage(work, f)
	w := &watch{runner: &own, folder: f, manifest: m, scenario: s, asked: ctx, work: work, lastNews: time.Now()}
	err := cmp.Or(o.trim(work, f, m, s, plugin.Traits{}), w.files.find(s.Learner, f, resuming), m.identify(work, o.host))
	for again := err == nil; again; {
		again, err = w.session()
	}
	if w.latest == nil {
		return nil, err
	}
	w.live = false
	out, verdict := w.analyse(context.WithoutCancel(ctx), f, m)
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return out, cmp.Or(err, w.files.failure(), w.files.trim(f), verdict)
}

// touchPage sets the report's time until the run ends. An open page knows by that time whether qsim still lives.
func touchPage(ctx context.Context, f folder.Folder) {
	for beat := time.Tick(heartbeat); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-beat:
			os.Chtimes(f.Path("report.html"), now, now) // there may be none yet
		}
	}
}

// eachOnce drops the notices that have been given before.
func eachOnce(notice func(string)) func(string) {
	var given sync.Map
	return func(text string) {
		if _, again := given.LoadOrStore(text, true); !again {
			notice(text)
		}
	}
}

// over reports whether the run should end, once it has read what there is.
func (w *watch) over() bool {
	return w.asked.Err() != nil || w.files.closed() || w.Idle > 0 && time.Since(w.lastNews) >= w.Idle
}

func (w *watch) pause(length time.Duration) {
	select {
	case <-w.asked.Done():
	case <-time.After(length):
	}
}

// awaitChange reports whether the files come to differ from what was read, before the run is over.
func (w *watch) awaitChange() bool {
	for {
		over, began := w.over(), time.Now()
		if w.files.state() != w.read {
			w.lastNews = time.Now()
			return true
		} else if over || w.files.patterns == nil {
			return false
		}
		w.pause(max(followPause, 100*time.Since(began)))
	}
}

// session runs one engine, and reports whether another should follow it.
func (w *watch) session() (again bool, err error) {
	last, marks := w.over(), w.files.marks()
	w.read = w.files.state()
	// Samplers play the whole log many times over, so they run afresh whenever it has grown.
	whole := len(w.scenario.Samplers) > 0
	e, err := w.startEngine()
	if err == nil {
		again, err = w.drive(&pass{Engine: e, last: last, whole: whole})
		e.Close()
	}
	switch cause, ok := errors.AsType[plugin.StartAgain](err); {
	case ok && e != nil:
		return !last, w.keepEarlier(cause.Reason)
	case ok:
		w.Notice("waiting for the log to grow")
		if !last && w.awaitChange() {
			return true, nil
		} else if w.latest != nil {
			return false, nil
		}
		return false, cmp.Or(w.asked.Err(), badInput(err))
	case err != nil || w.alarmed || last:
		return false, err
	}
	if !again && !w.awaitChange() {
		return false, nil
	} else if path := marks.rewritten(); path != "" { // a learner that took its files as finished does not see this
		return true, w.keepEarlier(fmt.Sprintf("%s %v", path, table.ErrRewritten))
	}
	return true, nil
}

// startEngine starts an engine with the settings that the log now holds, since it may have come after the scenario was loaded.
func (w *watch) startEngine() (*engine.Engine, error) {
	for {
		s, notes, err := w.scenario.WithRecorded()
		if err != nil {
			return nil, err
		}
		w.notices(notes)
		e, err := w.start(w.work, s, folder.Folder(w.folder.Path(staging)))
		if now, _, _ := w.scenario.WithRecorded(); reflect.DeepEqual(now.Learner, s.Learner) {
			return e, err
		}
		if e != nil { // the log came while the learner was starting
			e.Close()
		}
	}
}

// A pass is one engine's way through the log.
type pass struct {
	*engine.Engine
	last  bool // no other engine will follow
	whole bool // it must read all of the log before it has anything to show

	first int           // how many observations it had when it first caught up
	shown int           // and how many the report has
	took  time.Duration // to write that report
}

// outgrown reports whether a fresh engine would do better, since this one checked only the start of a short log.
func (p *pass) outgrown(ending bool) bool {
	settled, _ := p.Settled()
	short := p.shown*settled.Problem.Spec.Dim < shortLog
	grown := p.shown > p.first*3/2 || ending && p.shown > p.first
	return !p.last && p.first > 0 && short && grown
}

// drive refreshes the report whenever there are new rows, until the engine is done or a fresh one would do better.
func (w *watch) drive(p *pass) (again bool, err error) {
	hasFiles := w.files.patterns != nil
	for {
		ending := p.last || w.over()
		if hasFiles && p.outgrown(ending) {
			return true, nil
		}
		if ending && p.first > 0 && !p.whole {
			w.read = w.files.state()
		}
		began := time.Now()
		ctx, cancel := context.WithTimeout(w.work, max(2*time.Second, 3*p.took))
		now, err := p.CatchUp(ctx, ending || p.whole && hasFiles)
		cancel()
		if err != nil {
			return false, err
		}
		cutShort := w.work.Err() != nil && !now.Done
		if cutShort {
			w.Notice("the run ended before it had read all of the log; qsim resume reads the rest")
		}
		if cutShort && w.latest != nil && (p.whole || p.shown == 0) { // an earlier engine got further
			return false, nil
		}
		news := now.Observations > p.shown
		if p.first == 0 && now.Dry {
			p.first = now.Observations
		} else if p.first > 0 && news {
			w.lastNews = time.Now()
		}
		switch {
		case now.Done || cutShort || ending && now.Dry:
			return false, w.refresh(p.Engine)
		case news && !p.whole && !ending:
			began = time.Now()
			if err := w.refresh(p.Engine); err != nil || w.alarmed {
				return false, err
			}
			p.shown, p.took = now.Observations, time.Since(began)
			if now.Dry { // the learner needs the cores too
				w.pause(min(max(p.took, followPause), 2*followPause))
			}
		case now.Dry:
			w.pause(min(max(followPause, 100*time.Since(began)), 4*followPause))
		}
	}
}

// refresh moves a snapshot into the run's folder, and writes its report.
func (w *watch) refresh(e *engine.Engine) error {
	if err := cmp.Or(e.Snapshot(), folder.Folder(w.folder.Path(staging)).MoveInto(w.folder)); err != nil {
		return err
	}
	w.manifest.Chosen = nil // each engine chooses afresh
	w.manifest.note(e.Settled())
	if err := w.manifest.write(w.folder); err != nil {
		return err
	}
	out, err := w.analyse(context.WithoutCancel(w.work), w.folder, w.manifest)
	if out == nil {
		return err
	}
	w.latest, w.Progress = out, func(string, int, int) {}
	for _, role := range w.scenario.Estimators {
		w.alarmed = w.alarmed || role.Changes != nil && len(out.Result.Estimators[role.Name].Changes) > *role.Changes
	}
	w.Refresh(out.Dir, out.Result)
	return nil
}

// keepEarlier says that the log was rewritten, and sets the last report aside.
func (w *watch) keepEarlier(reason string) error {
	w.lastNews = time.Now()
	name := ""
	for n := 1; name == "" || w.folder.Has(name); n++ {
		name = fmt.Sprintf("earlier/%d", n)
	}
	w.Notice(fmt.Sprintf("%s, so the fit starts again from the log as it now is; the last report is kept in %s", reason, w.folder.Path(name)))
	for _, file := range []string{"report.html", resultFile} {
		if data, err := os.ReadFile(w.folder.Path(file)); err == nil {
			if err := w.folder.WriteBytes(name+"/"+file, data); err != nil {
				return err
			}
		}
	}
	return nil
}
