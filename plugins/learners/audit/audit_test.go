package audit

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/plugin"
)

const header = `{"qsim_audit": 1}` + "\n"

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAFollowedLogWaitsForItsLineAndGivesWayToANewOne(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "9.jsonl", header+`{"step": 99}`+"\n")
	write(t, dir, "10.jsonl", header+`{"step": 0}`+"\r\n\n"+`{"step": 1`)
	started, err := newLearner(&options{File: []string{dir}}, plugin.Env{Follow: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	l := started.(*learner)
	if rows, err := l.ReadRows(t.Context(), 0, 5); err != nil || !slices.Equal(rows.Step, []int{0}) {
		t.Fatal(rows, err)
	}
	write(t, dir, "10.jsonl", header+`{"step": 0}`+"\r\n\n"+`{"step": 10}`)
	if rows, err := l.ReadRows(t.Context(), 1, 5); err != nil || !slices.Equal(rows.Step, []int{10}) {
		t.Fatal(rows, err)
	}
	write(t, dir, "11.jsonl", header)
	if _, err := l.ReadRows(t.Context(), 2, 5); !errors.As(err, &plugin.StartAgain{}) {
		t.Error(err)
	}
	l.Finish()
	if _, err := l.ReadRows(t.Context(), 2, 5); err != io.EOF {
		t.Error(err)
	}
}

func TestBadLogsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"step,w\n":                 "is no audit's log",
		`{"qsim_audit": 2}` + "\n": "upgrade qsim",
		header:                     "holds no audited step",
		header + "{}\n{]\n":        "0.jsonl, after 1 step: invalid character",
	} {
		dir := t.TempDir()
		write(t, dir, "0.jsonl", text)
		l, err := newLearner(&options{File: []string{dir}}, plugin.Env{}, nil)
		if err == nil {
			_, err = l.(*learner).ReadRows(t.Context(), 0, 5)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
