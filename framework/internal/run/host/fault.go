package host

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/status"
)

// A Fault is a plugin that broke down or broke the protocol, as opposed to one that reported a failure.
type Fault struct{ text string }

func (f *Fault) Error() string { return f.text }

// Faultf returns a [*Fault] that names the plugin and quotes the end of its log.
func (p *Process) Faultf(format string, args ...any) error {
	return &Fault{p.label + " " + fmt.Sprintf(format, args...) + p.tail()}
}

// explain finds the cause behind a broken call.
func (p *Process) explain(err error) error {
	ending := p.child.ending(time.Second)
	switch verdict := p.verdict.Load(); {
	case p.ctx.Err() != nil:
		return p.ctx.Err()
	case verdict != nil:
		return p.Faultf("%s", *verdict)
	case ending != "":
		return p.Faultf("%s", ending)
	}
	return p.Faultf("broke off the exchange: %s", status.Convert(err).Message())
}

func (p *Process) tail() string {
	const bytes, most = 1 << 16, 12
	info, err := p.child.log.Stat()
	if err != nil || info.Size() == 0 {
		return ""
	}
	end := make([]byte, min(bytes, info.Size()))
	n, _ := p.child.log.ReadAt(end, info.Size()-int64(len(end)))
	lines := strings.Split(strings.TrimSpace(strings.ToValidUTF8(string(end[:n]), "?")), "\n")
	from := max(0, len(lines)-most)
	// A Go program gives its reason first, and then pages of stacks.
	if i := slices.IndexFunc(lines, func(s string) bool { return strings.HasPrefix(s, "panic: ") || strings.HasPrefix(s, "fatal error: ") }); i >= 0 {
		from = max(0, i-2)
	}
	text := "\nThe end of its log:"
	for _, line := range lines[from:min(len(lines), from+most)] {
		text += fmt.Sprintf("\n    %.300s", line)
	}
	return text
}
