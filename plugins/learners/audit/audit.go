// Package audit is the learner that plays the log of an audit. Each of its lines is one row.
package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/internal/english"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

const (
	format      = 1
	longestLine = 64 << 20
	batchBytes  = 4 << 20 // of the rows in one reply, or a line more
)

type options struct {
	File []string `qsim:"file" type:"files" required:"true" help:"The audit's folder or log. Of several logs, the last is read."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewLearner("audit", newLearner)
	p.Help, p.Needs, p.Schema = "Plays the log that an audit of a training loop has written.", "", plugin.Audit
	p.Default = true
	p.Gives = []plugin.Case{{Option: "file", Columns: []string{"qsim_audit"}, Schema: plugin.Audit}}
	return p
}

type learner struct {
	saved.Parts
	given     []string
	paths     []string
	following bool
	rows      int64 // that have been read
	offset    int64 // of the next line
	torn      bool  // the last line was only half written
}

func newLearner(o *options, env plugin.Env, _ *problem.Problem) (plugin.Learner, error) {
	l := &learner{given: o.File, following: env.Follow}
	l.Keep(&l.rows, &l.offset)
	var err error
	if l.paths, err = table.Files(o.File...); err != nil {
		return nil, plugin.Invalid("file", "%w", err)
	}
	var header struct {
		Format int `json:"qsim_audit"`
	}
	err = l.lines(func(line []byte) (bool, error) { return false, json.Unmarshal(line, &header) })
	switch {
	case header.Format > format:
		return nil, plugin.Invalid("file", "%s has the format %d, and this qsim reads up to %d; upgrade qsim", l.name(), header.Format, format)
	case err != nil || header.Format < 1:
		return nil, plugin.Invalid("file", `%s is no audit's log, whose first line is {"qsim_audit": 1}`, l.name())
	}
	if peek := *l; l.following && peek.lines(func([]byte) (bool, error) { return false, nil }) == io.EOF {
		return nil, plugin.StartAgain{Reason: l.name() + " holds no audited step"}
	}
	return l, nil
}

func (l *learner) path() string { return l.paths[len(l.paths)-1] }
func (l *learner) name() string { return filepath.Base(l.path()) }

func (l *learner) Info() plugin.Info { return plugin.Info{Schema: plugin.Audit, Agents: 1} }

func (l *learner) Traits() (t plugin.Traits) {
	if len(l.paths) > 1 {
		t.Notes = append(t.Notes, fmt.Sprintf("of the %d audits, only the last is read, which is %s", len(l.paths), l.name()))
	}
	if l.torn {
		t.Notes = append(t.Notes, "the log's last line is half written, and is left out")
	}
	return t
}

func (l *learner) Fill(context.Context, plugin.Batch) error {
	return errors.New("an audit has rows, and no batches")
}

// Finish takes the log as finished.
func (l *learner) Finish() { l.following = false }

func (l *learner) ReadRows(_ context.Context, from, limit int) (rows plugin.Rows, err error) {
	if int64(from) != l.rows {
		return rows, fmt.Errorf("it was asked for row %d, when row %d is next", from, l.rows)
	}
	if paths, _ := table.Files(l.given...); l.following && (paths == nil || paths[len(paths)-1] != l.path()) {
		return rows, plugin.StartAgain{Reason: l.name() + " is no longer the last audit"}
	}
	began := l.offset
	err = l.lines(func(line []byte) (bool, error) {
		var row struct{ Step int }
		if err := json.Unmarshal(line, &row); err != nil {
			return false, plugin.Invalid("file", "%s, after %s: %w", l.name(), english.CountOf(int(l.rows), "step"), err)
		}
		l.rows++
		rows.Run = append(rows.Run, 0)
		rows.Step = append(rows.Step, row.Step)
		rows.Records = append(rows.Records, string(line))
		return rows.Len() < limit && l.offset-began < batchBytes, nil
	})
	switch {
	case err == io.EOF && l.following:
		return rows, nil
	case err == io.EOF && l.rows == 0:
		return rows, plugin.Invalid("file", "%s holds no audited step; call record after each backward", l.name())
	}
	return rows, err
}

// lines visits the next whole lines for as long as visit asks for more. At the end of the file, it returns [io.EOF].
func (l *learner) lines(visit func(line []byte) (more bool, err error)) error {
	file, err := os.Open(l.path())
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() < l.offset {
		return plugin.StartAgain{Reason: fmt.Sprint(l.name(), " ", table.ErrRewritten)}
	}
	for reader := bufio.NewReaderSize(io.NewSectionReader(file, l.offset, 1<<62), 1<<16); ; {
		line, err := readLine(reader)
		if err == io.EOF && json.Valid(line) {
			err = nil
		}
		if l.torn = err == io.EOF && len(line) > 0; err != nil {
			return err
		}
		l.offset += int64(len(line))
		if line = bytes.Trim(line, " \r\n\ufeff"); len(line) == 0 {
			continue
		}
		if more, err := visit(line); !more {
			return err
		}
	}
}

func readLine(reader *bufio.Reader) (line []byte, err error) {
	for len(line) < longestLine {
		part, err := reader.ReadSlice('\n')
		if line = append(line, part...); err != bufio.ErrBufferFull {
			return line, err
		}
	}
	return nil, plugin.Invalid("file", "a line is longer than the limit of %d MiB", longestLine>>20)
}
