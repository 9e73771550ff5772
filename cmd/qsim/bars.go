package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// bars shows progress on stderr, if that is a terminal. It is safe for concurrent use.
type bars struct {
	mu     sync.Mutex
	screen *mpb.Progress
	parts  map[string]*mpb.Bar
}

var onTerminal = sync.OnceValue(func() bool { return isatty.IsTerminal(os.Stderr.Fd()) })

func (b *bars) progress(part string, done, total int) {
	if !onTerminal() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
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
	if b.screen != nil {
		fmt.Fprintln(b.screen, "qsim:", text)
	} else {
		fmt.Fprintln(os.Stderr, "qsim:", text)
	}
}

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
