package main

import (
	"fmt"
	"os"
	"sync"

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
		b.parts[part] = b.screen.AddBar(int64(total), mpb.BarRemoveOnComplete(),
			mpb.PrependDecorators(decor.Name(part, decor.WCSyncSpaceR)), mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpace)))
	}
	b.parts[part].SetCurrent(int64(done))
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
