package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// program is a copy of the test binary, outside the checkout. Under the name qsim, it is qsim.
var program string

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "qsim" {
		main()
		return
	}
	dir := must(os.MkdirTemp("", "qsim-test"))
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "qsim")
	if err := os.WriteFile(program, must(os.ReadFile(must(os.Executable()))), 0o755); err != nil {
		panic(err)
	}
	os.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A shell runs commands in a folder of its own.
type shell struct {
	*testing.T
	dir string
}

func newShell(t *testing.T) shell {
	t.Parallel()
	return shell{t, t.TempDir()}
}

func (s shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s shell) read(name string) string { return string(must(os.ReadFile(s.path(name)))) }

func (s shell) write(name, text string) {
	if err := os.WriteFile(s.path(name), []byte(text), 0o644); err != nil {
		s.Fatal(err)
	}
}

func (s shell) command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", line)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "GOFLAGS=-buildvcs=false", "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}

// want runs a line, checks its status and that its output holds some texts, and returns its stdout.
func (s shell) want(status int, line string, parts ...string) string {
	s.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(line)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Run()
	all := stdout.String() + stderr.String()
	if got := cmd.ProcessState.ExitCode(); got != status {
		s.Fatalf("%s\nended with %d, want %d:\n%s", line, got, status, all)
	}
	for _, part := range parts {
		if !strings.Contains(all, part) {
			s.Errorf("%s\ndid not print %q:\n%s", line, part, all)
		}
	}
	return stdout.String()
}

func checkout() string { return must(filepath.Abs("../..")) }

// costly leaves a case to CI, so that a plain go test stays under three minutes on two cores.
func costly(t *testing.T) {
	if os.Getenv("QSIM_TEST_ALL") == "" {
		t.Skip("a costly case; set QSIM_TEST_ALL=1 to run it")
	}
}

// need skips a test for want of an outside program, unless QSIM_TEST_ALL says that all are there.
func need(t *testing.T, what, probe string) {
	if exec.Command("sh", "-c", probe).Run() == nil {
		return
	} else if os.Getenv("QSIM_TEST_ALL") != "" {
		t.Fatalf("%s is not there", what)
	}
	t.Skipf("skipped, since %s is not there", what)
}
