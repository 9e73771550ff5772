package trainlog

import (
	"slices"
	"strconv"
)

// Many logs give an episode's last state a row of its own, with no action or a dummy one.

const noAction = "they hold only the last state of an episode, with no action or a dummy one"

// dropPadding takes those rows out. It refuses an episode that goes on for longer after its end.
func (l *Episodes) dropPadding(all []episode) ([]episode, error) {
	// Some logs say how an episode ended in every one of its rows. Then a row's marks say nothing of the next.
	markedThroughout := slices.ContainsFunc(all, func(e episode) bool {
		return len(e.rows) > 2 && e.rows[0].ends() && e.rows[1].ends()
	})
	dummy := l.dummyAction(all)
	for k, e := range all {
		last := len(e.rows) - 1
		end := slices.IndexFunc(e.rows, action.ends)
		if markedThroughout || end < 0 {
			end = last
		}
		if end < last-1 {
			return nil, l.refuse(e, "goes on after a row that says that it ended"+merged)
		}
		if padding := e.last(); end < last || padding.action < 0 || padding.action == dummy {
			l.Skip(noAction, 1)
			all[k].rows = e.rows[:last]
			if last > 0 && !e.rows[last-1].ends() {
				e.rows[last-1].terminated, e.rows[last-1].truncated = padding.terminated, padding.truncated
			}
		}
	}
	return slices.DeleteFunc(all, func(e episode) bool { return len(e.rows) == 0 }), nil
}

// dummyAction returns the action that pads the episodes, or −1. Nearly every episode ends with it, and either it is
// a negative number that comes nowhere else, or it also ends the episodes that were cut off, where a real one would vary.
// A word that comes only at the end, such as "collect", is a real action.
func (l *Episodes) dummyAction(all []episode) int32 {
	const nearlyAll, enoughCutOff = 0.98, 20
	if len(all) == 0 || l.stateless {
		return -1
	}
	candidate, longest := all[len(all)/2].last().action, 0
	for _, e := range all {
		longest = max(longest, len(e.rows))
	}
	var ended, cutOff int
	elsewhere := false
	for _, e := range all {
		at := slices.IndexFunc(e.rows, func(one action) bool { return one.action == candidate })
		elsewhere = elsewhere || at >= 0 && at < len(e.rows)-1
		if e.last().action != candidate || len(e.rows) == 1 {
			continue
		}
		ended++
		if !e.last().terminated && len(e.rows) == longest {
			cutOff++
		}
	}
	if candidate < 0 || float64(ended) < nearlyAll*float64(len(all)) {
		return -1
	}
	number, err := strconv.ParseFloat(l.actions.Names[candidate], 64)
	if number < 0 && !elsewhere || cutOff >= enoughCutOff && (elsewhere || err == nil) {
		return candidate
	}
	return -1
}
