package engine

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
)

const growingLog = "stream/.log.csv"

// A logWriter saves the whole stream as a training log.
type logWriter struct {
	stream *stream
	file   *os.File
	size   int64
	pace   pace
	places map[int]episodePlace // of each run's last row
}

func (w *logWriter) appetite(place) appetite {
	if w.stream.Schema != "" {
		return appetite{rows: 1 << 16}
	}
	return appetite{steps: cmp.Or(w.stream.engine.Batch, w.pace.steps())}
}

func (*logWriter) end(error)               {}
func (w *logWriter) restore(c *checkpoint) { w.size, w.places = c.LogSize, c.LogPlaces }

func (w *logWriter) save(c *checkpoint) error {
	c.LogSize, c.LogPlaces = w.size, w.places
	if w.file == nil {
		return nil
	}
	return w.file.Sync()
}

func (w *logWriter) consume(d delivery) {
	e := w.stream.engine
	e.timed(&w.pace, d.batch.Steps, func() {
		err := w.open()
		if err == nil && d.rows.State != nil {
			err = w.append(w.episodeLines(d.rows))
		}
		for k := 0; k < d.batch.Steps && err == nil; k++ {
			err = w.append(lines(d.batch.Slice(k, k+1)))
		}
		if err != nil {
			e.failDisk(err)
		}
	})
}

// lines returns the log's lines for one step.
func lines(step plugin.Batch) (text []byte) {
	numbers := vec.BlockOf(2*step.Dim, step.Agents, step.Data)
	for agent := range step.Agents {
		text = append(strconv.AppendInt(text, int64(agent), 10), ',')
		text = strconv.AppendInt(text, int64(step.Step), 10)
		text = append(folder.AppendPoint(text, numbers, agent), '\n')
	}
	return text
}

type episodePlace struct{ Episode, Steps int }

// episodeLines returns the log's lines for some states and actions. What is not known is left empty.
func (w *logWriter) episodeLines(rows plugin.Rows) []byte {
	if w.places == nil {
		w.places = map[int]episodePlace{}
	}
	var text bytes.Buffer
	out := csv.NewWriter(&text)
	for j, run := range rows.Run {
		at := w.places[run]
		if at.Episode != rows.Episode[j] {
			at = episodePlace{Episode: rows.Episode[j]}
		}
		update, terminated := "", ""
		if rows.Step[j] >= 0 {
			update = strconv.Itoa(rows.Step[j])
		}
		if rows.Terminated != nil {
			terminated = strconv.FormatBool(rows.Terminated[j])
		}
		state, action := rows.Names(j)
		out.Write([]string{strconv.Itoa(run), update, strconv.Itoa(at.Episode), strconv.Itoa(at.Steps), table.ForSheet(state), table.ForSheet(action), terminated})
		at.Steps++
		w.places[run] = at
	}
	out.Flush()
	return text.Bytes()
}

func (w *logWriter) append(text []byte) error {
	n, err := w.file.Write(text)
	w.size += int64(n)
	return err
}

// open opens the file, unless it is open, and cuts off whatever was written after the last checkpoint.
func (w *logWriter) open() error {
	if w.file != nil {
		return nil
	}
	f, dim := w.stream.engine.Folder, w.stream.pilot.Dim
	os.Rename(f.Path(record.Log), f.Path(growingLog)) // from an attempt that ended too late
	file, err := f.Append(growingLog)
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err != nil || info.Size() < w.size {
		file.Close()
		return folder.Refuse("%s is shorter than the checkpoint says; remove %s to start again", file.Name(), f.Path("checkpoints"))
	}
	w.file = file
	if err := file.Truncate(w.size); err != nil || w.size > 0 {
		return err
	}
	if w.stream.Schema != "" {
		return w.append([]byte("run,update,episode,step,state,action,terminated\n"))
	}
	header := slices.Concat([]string{"run", "step"}, folder.Numbered("x", dim), folder.Numbered("grad_x", dim))
	return w.append([]byte(strings.Join(header, ",") + "\n"))
}

// finish gives the file its final name. It does nothing for a nil writer.
func (w *logWriter) finish() error {
	if w == nil {
		return nil
	}
	if err := w.open(); err != nil { // the stream may have ended before the last checkpoint
		return err
	}
	return cmp.Or(w.file.Sync(), os.Rename(w.file.Name(), w.stream.engine.Folder.Path(record.Log)))
}
