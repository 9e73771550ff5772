package trainlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/internal/labels"
)

// mostSteps is the limit on a log of episodes, which is held in memory.
const mostSteps = 20_000_000

// Episodes are a log of states and actions.
type Episodes struct {
	*Log
	runNames, envNames, episodeNames, states, actions labels.Set

	steps      []action
	marked     bool // the log says which episodes terminated
	onlyCuts   bool // it says only which were truncated, so the others terminated
	counted    bool // it numbers the steps of an episode
	stateless  bool // it has no column state, and so is a bandit's
	unnumbered bool // nor a column episode, so each row is one
}

// An action is one row of such a log.
type action struct {
	step                  float64
	update                int64
	run, env, episode     int32
	line                  int32 // its place among all the rows
	state, action         int32 // the action is −1 in a row that holds only an episode's last state
	next                  int32 // the state that it says came next, or −1
	terminated, truncated bool
}

// onlyState names the state of a bandit.
const onlyState = "start"

// HoldsEpisodes reports whether the log's first file has actions.
func HoldsEpisodes(o *Options, env plugin.Env) bool {
	paths := o.files(env)
	return o.Columns == nil && len(paths) > 0 && labels.InTable(paths[0])
}

// ReadEpisodes reads such a log whole.
func ReadEpisodes(o *Options, env plugin.Env) (*Episodes, error) {
	l := &Episodes{Log: &Log{Options: o, env: env, paths: o.files(env)}}
	sources, _ := findSources(l.paths)
	defer env.Show(readingTask, 1)
	if err := l.checkSize(); err != nil {
		return nil, plugin.Invalid("file", "%w", err)
	}
	for k, s := range sources {
		err := l.readFile(s, func(share float64) { env.Show(readingTask, 0.99*(float64(k)+share)/float64(len(sources))) })
		if errors.Is(err, table.ErrNoRows) && len(sources) > 1 {
			l.Note("%s has no rows", filepath.Base(s.path))
		} else if err != nil {
			return nil, plugin.Invalid("file", "%w", err)
		}
	}
	if l.stateless {
		l.Note("the log has no column state, so it is read as a bandit's: each move is a whole episode")
	}
	if misspelt := cmp.Or(labels.NearDuplicate("states", l.states.Names), labels.NearDuplicate("actions", l.actions.Names)); misspelt != "" {
		l.Note("%s", misspelt)
	}
	var err error
	env.Await(func() { err = l.arrange() })
	return l, err
}

var errTooManySteps = fmt.Errorf("the log has more steps than the limit of %d; give fewer runs", mostSteps)

// checkSize counts the rows before any is read.
func (l *Episodes) checkSize() error {
	rows := 0
	for _, path := range l.paths {
		if t, err := table.Open(path); err == nil { // the reading itself will meet any error again
			rows += t.CountRows(mostSteps - rows)
		}
		if l.env.Show(readingTask, 0); rows > mostSteps {
			return errTooManySteps
		}
	}
	return nil
}

var (
	gapWord = regexp.MustCompile(`(?i)^(#?n/a|<na>|nan)$`)
	// These may be names, as an action "none" is. They are gaps in a column of numbers, and never name an episode.
	doubtfulWord = regexp.MustCompile(`^(NA|null|NULL|None)$`)
)

// isGap reports whether a label is what some program writes for a missing value, given a column's labels so far.
func isGap(label string, all []string, isCounter bool) bool {
	if !doubtfulWord.MatchString(label) {
		return gapWord.MatchString(label)
	}
	_, err := strconv.ParseFloat(all[0], 64)
	return err == nil || isCounter
}

func (l *Episodes) readFile(s source, progress func(share float64)) error {
	t, err := table.Open(s.path)
	if err != nil {
		return err
	}
	f := &finder{Table: t}
	optional := func(names ...string) int { return f.one("", "", nil, names...) }
	state, taken, episode := optional("state"), f.one("file", "action", nil), optional("episode")
	if l.stateless = state < 0; l.stateless {
		episode = optional("episode", "trial")
	} else if episode < 0 {
		f.one("file", "episode", nil) // for its error
	}
	run := f.one("run_column", l.RunColumn, []int{episode}, slices.Concat([]string{"agent"}, table.RunNames, []string{"subject"})...)
	step := f.one("step_column", l.StepColumn, nil, "step", "t", "timestep")
	env, next := optional("env", "env_id", "env_index"), optional("next_state")
	update, terminated, truncated := optional("update", "iteration"), optional("terminated"), optional("truncated")
	if mistake, ok := errors.AsType[*problem.KeyError](f.failure); ok {
		return mistake.Err
	}
	numbers, named := present(step, update, terminated, truncated), present(run, env, episode, state, taken, next)
	l.use(t, slices.Concat(numbers, named))
	l.counted, l.unnumbered = step >= 0, episode < 0
	l.onlyCuts = terminated < 0 && truncated >= 0
	known := make([][]int32, len(t.Names)) // the number of each of a column's labels
	gaps := make([][]bool, len(t.Names))
	missing := func(row *table.Row, column int) bool {
		all := row.Labels[column]
		for _, label := range all[len(gaps[column]):] {
			gaps[column], known[column] = append(gaps[column], isGap(label, all, column == episode)), append(known[column], -1)
		}
		value := row.Values[column]
		return value-value != 0 || all != nil && gaps[column][int(value)]
	}
	number := func(row *table.Row, column int, set *labels.Set, absent string) int32 {
		if column < 0 {
			if _, ok := set.Numbers[absent]; !ok {
				return int32(set.Add(absent))
			}
			return int32(set.Numbers[absent])
		}
		code := &known[column][int(row.Values[column])]
		if *code < 0 {
			*code = int32(set.Add(labelOf(row, column)))
		}
		return *code
	}
	err = t.Scan(numbers, named, func(row *table.Row) error {
		switch {
		case row.Torn:
			l.Skip(halfWritten, 1)
			return nil
		case row.Err != nil:
			return row.Err
		case len(l.steps) == mostSteps:
			return errTooManySteps
		case len(l.steps)%4096 == 0:
			progress(row.Share)
			if cap(l.steps)-len(l.steps) < 4096 {
				l.steps = slices.Grow(l.steps, max(1<<16, 3*len(l.steps)))
			}
		}
		for _, i := range [...]int{run, env, episode, state, step} {
			if i >= 0 && missing(row, i) {
				return fmt.Errorf("%s, column %q: the cell is empty, or says that its value is missing", row.Where(), row.Name(i))
			}
		}
		one := action{step: valueOf(row, step, 0), update: int64(valueOf(row, update, -1)), line: int32(len(l.steps)), action: -1, next: -1}
		one.terminated, one.truncated = valueOf(row, terminated, 0) != 0, valueOf(row, truncated, 0) != 0
		l.marked = l.marked || valueOf(row, terminated, -1) >= 0
		one.run, one.env = number(row, run, &l.runNames, s.run), number(row, env, &l.envNames, "")
		one.episode, one.state = number(row, episode, &l.episodeNames, "0"), number(row, state, &l.states, onlyState)
		if !missing(row, taken) {
			one.action = number(row, taken, &l.actions, "")
		}
		if next >= 0 && !missing(row, next) {
			one.next = number(row, next, &l.states, "")
		}
		l.steps = append(l.steps, one)
		return nil
	})
	for _, note := range t.Notes {
		l.Note("%s", note)
	}
	return err
}

// Size returns the numbers of runs and of actions.
func (l *Episodes) Size() (runs, actions int) { return len(l.runNames.Names), len(l.steps) }

// ReadRows implements [plugin.RowReader].
func (l *Episodes) ReadRows(_ context.Context, from, limit int) (rows plugin.Rows, err error) {
	rows.StateNames, rows.ActionNames = map[int]string{}, maps.Collect(slices.All(l.actions.Names[:min(len(l.actions.Names), 1000)]))
	for _, one := range l.steps[min(from, len(l.steps)):min(from+limit, len(l.steps))] {
		rows.Run, rows.Step, rows.Episode = append(rows.Run, int(one.run)), append(rows.Step, int(one.update)), append(rows.Episode, int(one.episode))
		rows.State, rows.Action = append(rows.State, int(one.state)), append(rows.Action, int(one.action))
		rows.StateNames[int(one.state)] = l.states.Names[one.state]
		if l.marked || l.onlyCuts {
			rows.Terminated = append(rows.Terminated, one.terminated)
		}
	}
	if from+limit >= len(l.steps) {
		err = io.EOF
	}
	return rows, err
}
