package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/scenarios"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// bars shows progress on stderr, if that is a terminal, or else tells a program of it. It is safe for concurrent use.
type bars struct {
	mu     sync.Mutex
	json   bool
	told   time.Time // when a program last heard of progress
	screen *mpb.Progress
	parts  map[string]*mpb.Bar
}

var onTerminal = sync.OnceValue(func() bool { return isatty.IsTerminal(os.Stderr.Fd()) })

func (b *bars) progress(part string, done, total int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.json && (done >= total || time.Since(b.told) > 100*time.Millisecond) {
		b.told = time.Now()
		tell(map[string]any{"type": "progress", "part": part, "done": done, "total": total})
	}
	if b.json || !onTerminal() {
		return
	}
	if b.screen == nil {
		b.screen, b.parts = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40)), map[string]*mpb.Bar{}
	}
	if b.parts[part] == nil {
		if done >= total {
			return
		}
		b.parts[part] = b.screen.AddBar(0,
			mpb.PrependDecorators(decor.Name(part, decor.WCSyncSpaceR)), mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpace), decor.Any(timeLeft(time.Now()), decor.WCSyncSpace)))
	}
	b.parts[part].SetTotal(int64(total), false)
	if b.parts[part].SetCurrent(int64(done)); done >= total {
		b.parts[part].Abort(true)
		delete(b.parts, part)
	}
}

// timeLeft estimates it from the pace so far. Until there is a pace, it shows the time spent.
func timeLeft(began time.Time) decor.DecorFunc {
	return func(s decor.Statistics) string {
		spent := time.Since(began)
		if s.Current == 0 {
			return spent.Round(time.Second).String() + " so far"
		}
		return "about " + time.Duration(float64(spent)*float64(s.Total-s.Current)/float64(s.Current)).Round(time.Second).String() + " left"
	}
}

func (b *bars) notice(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.json {
		tell(map[string]any{"type": "notice", "message": text})
	} else if b.screen != nil {
		fmt.Fprintln(b.screen, "qsim:", text)
	} else {
		fmt.Fprintln(os.Stderr, "qsim:", text)
	}
}

// fail shows the error that ends a command.
func (b *bars) fail(err error, text string, status int) {
	if !b.json {
		b.notice(text)
		return
	}
	message := map[string]any{"type": "error", "message": text, "status": status}
	if mistake, ok := errors.AsType[*scenarios.Error](err); ok && mistake.Key != "" {
		message["key"] = mistake.Key
	} else if mistake, ok := errors.AsType[*problem.KeyError](err); ok {
		message["key"] = mistake.Key
	}
	tell(message)
}

func tell(message map[string]any) { json.NewEncoder(os.Stderr).Encode(message) }

func (b *bars) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.screen != nil {
		for _, bar := range b.parts {
			bar.Abort(true)
		}
		b.screen.Wait()
		b.screen = nil
	}
}
