package trainlog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/internal/labels"
)

// This file cuts the rows into episodes, checks each against itself, and puts them in the order of time.

// An episode is some rows, in order.
type episode struct {
	rows []action
	time float64 // the share of its env's moves that came before it
}

func (e episode) first() action { return e.rows[0] }
func (e episode) last() action  { return e.rows[len(e.rows)-1] }

// ends reports whether a row says that its episode is over.
func (a action) ends() bool { return a.terminated || a.truncated }

// arrange leaves the moves in the order of run and time, and numbers the runs and episodes afresh.
func (l *Episodes) arrange() error {
	all, err := l.cut()
	if err != nil {
		return err
	}
	if all, err = l.dropPadding(all); err != nil {
		return err
	}
	streams := l.dropCopiedStreams(streamsOf(all))
	for _, stream := range streams {
		played, total := 0, movesIn(stream)
		for k := range stream {
			stream[k].time = float64(played) / float64(total)
			played += len(stream[k].rows)
		}
	}
	all = slices.Concat(streams...)
	slices.SortStableFunc(all, func(a, b episode) int {
		x, y := a.first(), b.first()
		return cmp.Or(cmp.Compare(x.run, y.run), cmp.Compare(x.update, y.update), cmp.Compare(a.time, b.time))
	})
	var runs labels.Set
	l.steps = make([]action, 0, movesIn(all))
	for number, e := range all {
		run := int32(runs.Add(l.runNames.Names[e.first().run]))
		for t, one := range e.rows {
			one.run, one.update, one.episode = run, e.first().update, int32(number)
			one.terminated = t == len(e.rows)-1 && (one.terminated || l.onlyCuts && !one.truncated)
			l.steps = append(l.steps, one)
		}
	}
	if l.runNames = runs; len(l.steps) < Fewest {
		return l.TooShort("it has %d actions", len(l.steps))
	}
	return nil
}

func movesIn(episodes []episode) (moves int) {
	for _, e := range episodes {
		moves += len(e.rows)
	}
	return moves
}

// cut sorts the rows, and returns them as episodes.
func (l *Episodes) cut() (all []episode, _ error) {
	ranks := labels.Of(labels.Ordered(l.episodeNames.Names))
	for i := range l.steps {
		l.steps[i].episode = int32(ranks.Numbers[l.episodeNames.Names[l.steps[i].episode]])
	}
	l.episodeNames = ranks
	byName := func(a, b action) int {
		return cmp.Or(cmp.Compare(a.run, b.run), cmp.Compare(a.env, b.env), cmp.Compare(a.episode, b.episode))
	}
	slices.SortFunc(l.steps, func(a, b action) int {
		return cmp.Or(byName(a, b), cmp.Compare(a.update, b.update), cmp.Compare(a.step, b.step), cmp.Compare(a.line, b.line))
	})
	// An episode's name may be used again after an update. But if its steps count on, it outlasted that update.
	continues := func(before, one action) bool {
		return !l.unnumbered && byName(before, one) == 0 &&
			(before.update == one.update || one.step == before.step+1 && !before.ends())
	}
	strays := strayLabels(ranks.Names)
	for rest := l.steps; len(rest) > 0; {
		n := 1
		for n < len(rest) && continues(rest[n-1], rest[n]) {
			n++
		}
		e := episode{rows: rest[:n]}
		if fault := l.fault(e.rows); fault != "" {
			return nil, l.refuse(e, fault)
		}
		if n == 1 && strays[ranks.Names[e.first().episode]] {
			return nil, l.refuse(e, "has one row, and is no number as the others are; mend that cell")
		}
		all, rest = append(all, e), rest[n:]
	}
	return all, nil
}

func (l *Episodes) refuse(e episode, fault string) error {
	run, name := l.runNames.Names[e.first().run], l.episodeNames.Names[e.first().episode]
	return plugin.Invalid("file", "in the run %s of %s, the episode %s %s", run, l.name(), name, fault)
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

const merged = "; if it stands for several, add a column run or update that tells them apart, or env for one agent's parallel copies"

// fault says why some rows cannot be one episode, or returns "".
func (l *Episodes) fault(rows []action) string {
	if l.stateless && len(rows) > 1 {
		return "has several moves, but there is no column state; name the states' column so. A bandit has an episode for each move" + merged
	}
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
		case before.next >= 0 && before.next != rows[t].state:
			return fmt.Sprintf("has the next_state %q in its move %d, but goes on from %q. Each row must hold the state before its action%s",
				l.states.Names[before.next], t, l.states.Names[rows[t].state], merged)
		case rows[t].line != before.line+1:
			pieces++
		}
	}
	if !l.counted && pieces > 1 && len(rows) > 2*pieces { // episodes that are played side by side take turns at every step
		return "comes in several pieces" + merged
	}
	return ""
}
