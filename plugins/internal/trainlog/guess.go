package trainlog

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
)

var (
	family = regexp.MustCompile(`^[^./\[]*`) // the name of the array or the object that a column is part of
	index  = regexp.MustCompile(`[-_.\[ ]*\d+\]?$`)
	symbol = regexp.MustCompile(`^(theta|x|w|weights?|params?|parameters|coef|beta|p|b|v|θ|)$`)
	choice = regexp.MustCompile(`(?i)^(state|action|choice|episode)$`)
	metric = regexp.MustCompile(`(^|[-_ /.])(loss|cost|reward|acc|accuracy|epoch)(_step|_epoch)?$|^(_|lr-|val[_/])` +
		`|(^|[-_ /.])((wall|run|date)?time(stamp)?|date|elapsed|duration|created_at)(_(s|sec|seconds|ms))?$`)
	// What is saved beside the weights, and no gradient moves: a layer's statistics and constants, and an optimiser's state.
	buffer = regexp.MustCompile(`(^|[./_])((running|moving)_(mean|var|variance)|num_batches_tracked|batch_stats|position_ids|inv_freq` +
		`|exp_avg(_sq)?|momentum_buffer|opt_state|optimizer|ema)($|[./\[])`)
)

// guessCoordinates returns the columns that play no other part, if they can only be coordinates.
func (l *Log) guessCoordinates(f *finder, taken []int) ([]int, error) {
	left := slices.DeleteFunc(f.All(), func(i int) bool { return slices.Contains(taken, i) || gradientName.MatchString(f.Names[i]) })
	texts := f.TextColumns()
	var buffers []string
	theta := slices.DeleteFunc(slices.Clone(left), func(i int) bool {
		name := strings.ToLower(f.Names[i])
		if metric.MatchString(name) || slices.Contains(table.StepNames, name) || slices.Contains(table.RunNames, name) {
			return true
		}
		isBuffer := buffer.MatchString(name) || f.Checkpoint && f.HoldsIntegers(i)
		if isBuffer {
			buffers = append(buffers, tensorOf(f.Names[i]))
		}
		return isBuffer || slices.Contains(texts, i) || rateName.MatchString(name)
	})
	if buffers = slices.Compact(buffers); buffers != nil {
		l.Note("%.40q are buffers or counters, and no weights, so they are left out", buffers[:min(12, len(buffers))])
	}
	switch shown := f.names(left[:min(20, len(left))]...); {
	case f.Checkpoint || coordinates(f.names(theta...)):
		return theta, nil
	case slices.ContainsFunc(f.names(left...), choice.MatchString):
		return nil, plugin.Invalid("file", "%s has the columns %.30q. A log of choices needs episode, state and action; "+
			"a bandit's needs only action. For a log of weights, name their columns", f.Path, f.Names[:min(20, len(f.Names))])
	default:
		return nil, plugin.Invalid("columns", "say which of %.30q in %s are the coordinates, as in columns = [\"w*\", \"bias\"]; a loss or an epoch is not one. "+
			"A log of choices needs the columns episode, state and action", shown, f.Path)
	}
}

// settingsColumns returns the columns that only an opening line of settings fills. Such a line has no step.
func settingsColumns(t *table.Table, step int) (found []int) {
	const enough = 200
	rows := 0
	t.Scan(t.All(), nil, func(row *table.Row) error { // the reading itself will meet any error again
		if rows++; rows == 1 && row.Empty[step] {
			found = slices.DeleteFunc(t.All(), func(i int) bool { return row.Empty[i] })
		} else {
			found = slices.DeleteFunc(found, func(i int) bool { return !row.Empty[i] })
		}
		if len(found) == 0 || rows == enough {
			return io.EOF
		}
		return nil
	})
	return found
}

// coordinates reports whether names can only be those of coordinates: one numbered family or one object
// with a parameter's name, the parts of arrays, or single letters that no counter goes by.
func coordinates(names []string) bool {
	stem := func(name string) string { return index.ReplaceAllString(family.FindString(strings.ToLower(name)), "") }
	related, arrays, letters := true, true, true
	for _, name := range names {
		related = related && stem(name) == stem(names[0]) && symbol.MatchString(stem(name))
		arrays = arrays && strings.HasSuffix(name, "]") && family.FindString(name) == family.FindString(names[0])
		letters = letters && utf8.RuneCountInString(name) == 1 && !strings.ContainsAny(strings.ToLower(name), "efgijklnrt")
	}
	return len(names) > 0 && (related || arrays || letters)
}
