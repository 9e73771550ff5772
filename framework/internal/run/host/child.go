package host

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A child is go-plugin's runner for one process. The process leads a group of its own, so that a
// terminal's Ctrl-C reaches only the host, and so that its descendants end with it.
type child struct {
	argv, env   []string
	log, shared *os.File

	pid       int
	lifeline  *os.File // closes when the host ends, however it ends
	arm       func()   // from then on, the kernel ends the group when the lifeline closes
	handshake chan string
	firstLine atomic.Pointer[string]
	stopped   atomic.Bool
	exited    chan struct{}
	status    syscall.WaitStatus // once exited
}

func (c *child) Start(context.Context) error {
	null, errNull := os.Open(os.DevNull)
	out, childOut, errOut := os.Pipe()
	childLine, lifeline, errLine := os.Pipe()
	defer null.Close()
	defer childOut.Close()
	err := errors.Join(errNull, errOut, errLine)
	if err == nil {
		files := []uintptr{null.Fd(), childOut.Fd(), c.log.Fd(), childLine.Fd(), c.shared.Fd()}
		attr := &syscall.ProcAttr{Env: c.env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}}
		asBatch(func() { c.pid, err = syscall.ForkExec(c.argv[0], c.argv, attr) })
	}
	if err != nil {
		out.Close()
		childLine.Close()
		lifeline.Close()
		return err
	}
	c.lifeline, c.handshake, c.exited = lifeline, make(chan string, 1), make(chan struct{})
	c.arm = sync.OnceFunc(func() {
		killOnHangup(childLine, c.pid)
		childLine.Close()
	})
	// Until its socket is gone, a plugin gets a moment in which to clear up after a killed host.
	time.AfterFunc(300*time.Millisecond, c.arm)
	go c.relay(out)
	go c.reap()
	return nil
}

// relay hands over the first line of output, and logs the rest.
func (c *child) relay(out *os.File) {
	defer out.Close()
	r := bufio.NewReader(out)
	raw, _ := r.ReadSlice('\n')
	line := strings.TrimSpace(string(raw))
	if len(raw) > 0 {
		c.firstLine.Store(&line)
	}
	c.handshake <- line
	io.Copy(c.log, r)
}

func (c *child) reap() {
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(c.pid, &status, syscall.WUNTRACED|syscall.WCONTINUED, nil)
		if err == syscall.EINTR {
			continue
		}
		if err != nil || status.Exited() || status.Signaled() {
			syscall.Kill(-c.pid, syscall.SIGKILL)
			c.status = status
			c.lifeline.Close()
			close(c.exited)
			return
		}
		c.stopped.Store(status.Stopped())
	}
}

// ending says how the process ended, or "" if it is still there after the wait.
func (c *child) ending(wait time.Duration) string {
	select {
	case <-c.exited:
	case <-time.After(wait):
		return ""
	}
	if c.status.Signaled() {
		return fmt.Sprintf("was killed by signal %d (%v)", c.status.Signal(), c.status.Signal())
	}
	return fmt.Sprintf("exited with status %d", c.status.ExitStatus())
}

func (c *child) Kill(context.Context) error {
	select {
	case <-c.exited:
	default:
		if c.pid > 0 {
			return syscall.Kill(-c.pid, syscall.SIGKILL)
		}
	}
	return nil
}

func (c *child) Wait(context.Context) error {
	<-c.exited
	return nil
}

func (c *child) Stdout() io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		fmt.Fprintln(w, <-c.handshake)
		w.Close()
	}()
	return r
}

// Stderr is empty, since the process writes straight to its log.
func (c *child) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (c *child) Diagnose(context.Context) string { return "" }
func (c *child) Name() string                    { return c.argv[0] }
func (c *child) ID() string                      { return strconv.Itoa(c.pid) }

func (c *child) PluginToHost(network, address string) (string, string, error) {
	if network != "unix" {
		return "", "", fmt.Errorf("it listens on %s, which other users could reach; listen on a Unix socket in $PLUGIN_UNIX_SOCKET_DIR", network)
	}
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
