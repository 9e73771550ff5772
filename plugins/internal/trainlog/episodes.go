package trainlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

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
	runNames, episodeNames, states, actions labels.Set
	steps                                   []action
	marked                                  bool // the log says which episodes terminated
	counted                                 bool // it numbers the steps of an episode
}

// An action is one row of such a log.
type action struct {
	step                  float64
	update                int64
	run, episode          int32
	line                  int32 // its place among all the rows
	state, action         int32 // the action is −1 in a row that holds only an episode's last state
	terminated, truncated bool
}

const noAction = "they hold no action, like the last state of an episode"

// HoldsEpisodes reports whether the log's first file has states and actions.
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
	episode, state, taken := f.one("file", "episode", nil), f.one("file", "state", nil), f.one("file", "action", nil)
	run, step := f.one("run_column", l.RunColumn, nil, append([]string{"agent"}, table.RunNames...)...), f.one("step_column", l.StepColumn, nil, "step", "t", "timestep")
	update, terminated, truncated := f.one("", "", nil, "update", "iteration"), f.one("", "", nil, "terminated"), f.one("", "", nil, "truncated")
	if mistake, ok := errors.AsType[*problem.KeyError](f.failure); ok {
		return mistake.Err
	}
	numbers, named := present(step, update, terminated, truncated), present(run, episode, state, taken)
	l.use(t, slices.Concat(numbers, named))
	var own int32 // the file's run
	if l.counted = step >= 0; run < 0 {
		own = int32(l.runNames.Add(s.run))
	}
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
	number := func(row *table.Row, column int, set *labels.Set) int32 {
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
		for _, i := range [...]int{run, episode, state, step} {
			if i >= 0 && missing(row, i) {
				return fmt.Errorf("%s, column %q: the cell is empty, or says that its value is missing", row.Where(), row.Name(i))
			}
		}
		one := action{step: valueOf(row, step, 0), update: int64(valueOf(row, update, -1)), line: int32(len(l.steps)), action: -1}
		one.terminated, one.truncated = valueOf(row, terminated, 0) != 0, valueOf(row, truncated, 0) != 0
		l.marked = l.marked || valueOf(row, terminated, -1) >= 0
		if one.episode, one.run = number(row, episode, &l.episodeNames), own; run >= 0 {
			one.run = number(row, run, &l.runNames)
		}
		if !missing(row, taken) {
			one.state, one.action = number(row, state, &l.states), number(row, taken, &l.actions)
		}
		if terminated < 0 && truncated >= 0 { // an episode terminated unless it was truncated
			one.terminated, l.marked = !one.truncated, true
		}
		l.steps = append(l.steps, one)
		return nil
	})
	for _, note := range t.Notes {
		l.Note("%s", note)
	}
	return err
}

// arrange sorts the rows by run, update, episode and step, and numbers the episodes afresh.
func (l *Episodes) arrange() error {
	ranks := labels.Of(labels.Ordered(l.episodeNames.Names))
	for i := range l.steps {
		l.steps[i].episode = int32(ranks.Numbers[l.episodeNames.Names[l.steps[i].episode]])
	}
	byEpisode := func(a, b action) int {
		return cmp.Or(cmp.Compare(a.run, b.run), cmp.Compare(a.update, b.update), cmp.Compare(a.episode, b.episode))
	}
	slices.SortFunc(l.steps, func(a, b action) int {
		return cmp.Or(byEpisode(a, b), cmp.Compare(a.step, b.step), cmp.Compare(a.line, b.line))
	})
	strays := strayLabels(ranks.Names)
	all, episodes := l.steps, 0
	l.steps = l.steps[:0]
	for len(all) > 0 {
		n := 1
		for n < len(all) && byEpisode(all[0], all[n]) == 0 {
			n++
		}
		fault := l.fault(all[:n])
		if n == 1 && strays[ranks.Names[all[0].episode]] {
			fault = "has one row, and is no number as the others are; mend that cell"
		}
		if fault != "" {
			return plugin.Invalid("file", "in the run %s of %s, the episode %s %s", l.runNames.Names[all[0].run], l.name(), ranks.Names[all[0].episode], fault)
		}
		l.keep(all[:n], episodes)
		all, episodes = all[n:], episodes+1
	}
	if len(l.steps) < Fewest {
		return l.TooShort("it has %d actions", len(l.steps))
	}
	return nil
}

// strayLabels returns the labels that are no whole numbers, if nearly all are.
func strayLabels(all []string) map[string]bool {
	strays := map[string]bool{}
	for _, label := range all {
		if strings.Trim(label, "-0123456789") != "" {
			strays[label] = true
		}
	}
	if 10*len(strays) > len(all) {
		return nil
	}
	return strays
}

// fault says why some rows cannot be one episode, or returns "".
func (l *Episodes) fault(rows []action) string {
	const merged = "; if it stands for several, add a column run or update that tells them apart"
	pieces, interval := 1, math.Inf(1)
	for t := 1; t < len(rows); t++ {
		if gap := rows[t].step - rows[t-1].step; gap > 0 {
			interval = min(interval, gap)
		}
	}
	for t := 1; t < len(rows); t++ {
		switch before := rows[t-1]; {
		case l.counted && before.step == rows[t].step:
			return fmt.Sprintf("has the step %v twice%s", before.step, merged)
		case l.counted && rows[t].step-before.step > 1.5*interval:
			return fmt.Sprintf("lacks the steps between %v and %v, and every action is needed", before.step, rows[t].step)
		case before.action < 0:
			return "goes on after a row with no action"
		case rows[t].line != before.line+1:
			pieces++
		}
	}
	if !l.counted && pieces > 1 && len(rows) > 2*pieces { // episodes that are played side by side take turns at every step
		return "comes in several pieces" + merged
	}
	return ""
}

// keep adds an episode's rows. Only the last of them can terminate it.
func (l *Episodes) keep(rows []action, episode int) {
	terminated, truncated := rows[len(rows)-1].terminated, slices.ContainsFunc(rows, func(one action) bool { return one.truncated })
	if last := len(rows) - 1; rows[last].action < 0 {
		l.Skip(noAction, 1)
		rows = rows[:last]
		terminated = (terminated || last > 0 && rows[last-1].terminated) && !truncated
	}
	for t, one := range rows {
		one.episode, one.terminated = int32(episode), terminated && t == len(rows)-1
		l.steps = append(l.steps, one)
	}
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
		if l.marked {
			rows.Terminated = append(rows.Terminated, one.terminated)
		}
	}
	if from+limit >= len(l.steps) {
		err = io.EOF
	}
	return rows, err
}
