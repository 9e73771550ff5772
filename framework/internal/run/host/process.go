package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/problem"
)

// A Process is a running plugin. One goroutine at a time may use it.
type Process struct {
	// LastTraits are JSON, if a learner gave them again with its last rows.
	LastTraits string
	// Show, if set, is told how far the plugin is through a task that it names.
	Show func(task string, share float64)

	*Plugin
	// Problem, if set, answers the plugin's requests for J and ∇J.
	Problem *problem.Problem
	// Train, if set, answers an estimator's requests for twins' landings.
	Train func(*wire.Trainings) ([]*wire.Points, error)

	ctx     context.Context
	label   string
	timeout time.Duration
	child   *child
	manager *goplugin.Client
	client  wire.PluginClient
	stream  wire.Plugin_ExchangeClient
	ready   *wire.State // that came with the last reply

	patience atomic.Int64           // ticks that the plugin may yet stay silent; 0 while nothing is awaited
	verdict  atomic.Pointer[string] // why the host killed it
}

// Launch starts a plugin, which lives until it is closed or the context ends. The label names it
// in errors. The process takes over the log, which may be nil, as may the shared memory.
func (h *Host) Launch(ctx context.Context, plugin *Plugin, label string, log *os.File, shared *Shared) (*Process, error) {
	if log == nil {
		var err error
		if log, err = namelessFile(); err != nil {
			return nil, err
		}
	}
	c := &child{argv: []string{plugin.Path}, log: log}
	if plugin.Builtin {
		c.argv = append(c.argv, ServeCommand)
	}
	if shared != nil {
		c.shared = shared.file
	}
	p := &Process{Plugin: plugin, ctx: ctx, label: label, timeout: cmp.Or(h.Timeout, DefaultTimeout), child: c}
	if err := p.connect(cmp.Or(h.StartTimeout, DefaultStartTimeout)); err != nil {
		c.Kill(ctx)
		p.Close()
		return nil, err
	}
	return p, nil
}

// CheckTemp refuses a temporary folder that cannot be written to.
func CheckTemp() error {
	dir, err := os.MkdirTemp("", "qsim")
	if err != nil {
		return fmt.Errorf("the temporary folder %s is missing or cannot be written to (%w); set TMPDIR to one that can", os.TempDir(), errors.Unwrap(err))
	}
	return os.Remove(dir)
}

func (p *Process) connect(limit time.Duration) error {
	if err := CheckTemp(); err != nil {
		return err
	}
	temp, sockets := os.TempDir(), ""
	if len(temp) > 50 { // a socket's path holds about 100 bytes
		temp = "/tmp"
	}
	defer func() { os.RemoveAll(sockets) }() // nobody else can connect after that
	p.manager = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  goplugin.HandshakeConfig{ProtocolVersion: wire.Version, MagicCookieKey: wire.CookieKey, MagicCookieValue: wire.CookieValue},
		Plugins:          goplugin.PluginSet{},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		Logger:           hclog.NewNullLogger(),
		StartTimeout:     limit,
		SyncStdout:       p.child.log,
		SyncStderr:       p.child.log,
		UnixSocketConfig: &goplugin.UnixSocketConfig{TempDir: temp},
		GRPCDialOptions:  []grpc.DialOption{grpc.WithStaticStreamWindowSize(1 << 24), grpc.WithStaticConnWindowSize(1 << 24)},
		SkipHostEnv:      true,
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, dir string) (runner.Runner, error) {
			sockets, cmd.Env = dir, append(os.Environ(), cmd.Env...)
			p.child.env = cmd.Environ()
			return watched{p.child, p}, nil
		},
	})
	began := time.Now()
	if _, err := p.manager.Start(); err != nil {
		return p.explainStart(err, time.Since(began) >= limit, limit)
	}
	p.await(limit)
	protocol, err := p.manager.Client()
	if err == nil {
		p.client = wire.NewPluginClient(protocol.(*goplugin.GRPCClient).Conn)
		p.stream, err = p.client.Exchange(p.ctx)
	}
	p.await(0)
	if err != nil {
		return p.explain(err)
	}
	os.RemoveAll(sockets)
	p.child.arm()
	return nil
}

var handshake = regexp.MustCompile(`^\d+\|(\d+)\|`)

func (p *Process) explainStart(err error, late bool, limit time.Duration) error {
	line := p.child.firstLine.Load()
	switch {
	case errors.Is(err, syscall.EACCES):
		return p.Faultf("is not executable; run chmod +x %s", p.Path)
	case errors.Is(err, syscall.ENOEXEC), errors.Is(err, syscall.ENOENT):
		return p.Faultf("is not executable here (%v); build it for this machine, or mend its #! line", err)
	case p.child.pid == 0:
		return p.Faultf("could not be started: %v", err)
	case line == nil && late:
		return p.Faultf("did not print its handshake within %v; flush that line, or raise --start-timeout if it is just slow", limit)
	case line == nil:
		return p.Faultf("%s before its handshake", cmp.Or(p.child.ending(time.Second), "closed its output"))
	}
	switch version := handshake.FindStringSubmatch(*line); {
	case version == nil:
		return p.Faultf("printed %.200q before its handshake; print to stderr instead", *line)
	case version[1] != strconv.Itoa(wire.Version):
		return p.Faultf("speaks protocol version %s, and this qsim speaks version %d; rebuild it with a matching kit", version[1], wire.Version)
	}
	return p.Faultf("gave a handshake that qsim cannot use: %v", err)
}

// Close asks the plugin to end, and kills it after two seconds. It reports whether the plugin
// ended by itself, with status 0.
func (p *Process) Close() (clean bool) {
	defer p.child.log.Close()
	if p.child.pid == 0 {
		return false
	}
	if p.stream != nil {
		p.stream.CloseSend()
	}
	defer time.AfterFunc(2*time.Second, func() { p.child.Kill(p.ctx) }).Stop()
	p.manager.Kill()
	<-p.child.exited
	return p.child.status.Exited() && p.child.status.ExitStatus() == 0
}
