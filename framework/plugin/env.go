package plugin

import (
	"fmt"
	"sync"
	"time"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/vec"
)

// Env is what the host hands to every plugin.
type Env struct {
	Seed   vec.Seed // this plugin's own; draw all randomness from it
	Jobs   int      // how many cores to use
	Agents int      // the stream's width
	Length int      // of the stream in steps; 0 if the scenario leaves it open
	Follow bool     // the learner's files may still grow

	session *session
}

// Given reports whether the user or a recording gave an option, even as its default value. It answers alike
// when the run's saved scenario is run again, except that a value which the plugin chose is then given.
func (e Env) Given(option string) bool { return e.session != nil && e.session.given[option] != nil }

// Progress tells the host that a long call is still at work. It is cheap enough to call often.
func (e Env) Progress() { e.Show("", 0) }

// Show is Progress with a bar for the user. The share of the task that is done runs from 0 to 1, and must end at 1.
func (e Env) Show(task string, share float64) {
	if e.session != nil {
		e.session.progress(task, share)
	}
}

// WarnOf adds a warning to the report. Call it from the constructor. The key names the setting at fault,
// or is empty. The package warning lists the codes that qsim itself uses.
func (e Env) WarnOf(code, key, format string, args ...any) {
	if e.session != nil {
		e.session.warnings = append(e.session.warnings, &wire.Warning{Code: code, Key: key, Text: fmt.Sprintf(format, args...)})
	}
}

// Await calls work, and reports progress until it returns. It is for one long computation that cannot
// call Progress itself, such as a factorisation. The host cannot tell if that hangs.
func (e Env) Await(work func()) {
	ticker, done := time.NewTicker(250*time.Millisecond), make(chan struct{})
	defer ticker.Stop()
	var ticking sync.WaitGroup
	defer ticking.Wait()
	defer close(done)
	ticking.Go(func() {
		for {
			select {
			case <-ticker.C:
				e.Progress()
			case <-done:
				return
			}
		}
	})
	work()
}
