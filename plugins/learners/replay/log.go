package replay

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/optimiser"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

type record = trainlog.Record

// A log is the files' runs, and the way to read a gradient off each row.
// A copy with other fields is another reading of the same runs.
type log struct {
	*trainlog.Log
	training
	env    plugin.Env
	traits *plugin.Traits

	overrides  map[string]bool // the settings of a recording that the user has replaced
	logged     bool            // the gradients are taken from the log, and not from its steps
	spacing    float64         // the usual difference between the steps of two rows
	periods    vec.Row         // of the coordinates that wrap round, and otherwise 0
	accumulate accumulation
	rateShift  int     // a step's rate is that of the row so many later
	late       bool    // a logged gradient belongs to the row before its own
	factor     float64 // by which logged gradients are multiplied
	clipping   clipping
}

// updates returns how many updates lie between two rows.
func (l *log) updates(from, to record) float64 { return l.count(to.Step() - from.Step()) }

// count turns some of the log's steps into updates.
func (l *log) count(steps float64) float64 {
	if l.UpdatesPerRow > 0 {
		return math.Round(steps / l.spacing * float64(l.UpdatesPerRow))
	} else if l.accumulate.merged {
		return math.Floor(steps / l.accumulate.rows)
	}
	return steps
}

// move returns θ at one row, less θ at another.
func (l *log) move(from, to record) vec.Row {
	move := make(vec.Row, l.Dim)
	move.Sub(l.Theta(from), l.Theta(to))
	for i, period := range l.periods {
		if period > 0 {
			move[i] = math.Remainder(move[i], period)
		}
	}
	return move
}

// findOverrides compares the options with a recording's settings. The host has merged the two, and the user's win.
func (l *log) findOverrides() {
	replaced := func(key string, value any) bool {
		return l.env.Given(key) && fmt.Sprint(l.Recorded[key]) != fmt.Sprint(value)
	}
	_, typed := l.StepSize.(float64)
	l.overrides = map[string]bool{
		"step_size": typed, "weight_decay": replaced("weight_decay", l.WeightDecay), "momentum": replaced("momentum", l.Momentum),
		"beta1": replaced("betas", l.Betas), "beta2": replaced("betas", l.Betas),
	}
}

// changing returns the settings that a schedule may change, by their names in a recording.
func changing(s *optimiser.Settings) map[string]*float64 {
	return map[string]*float64{"weight_decay": &s.WeightDecay, "momentum": &s.Momentum, "beta1": &s.Betas[0], "beta2": &s.Betas[len(s.Betas)-1]}
}

// eachUpdate calls visit with the update of each coordinate at a row. A recording may hold settings for each row and group.
func (l *log) eachUpdate(row record, u optimiser.Update, visit func(i int, u optimiser.Update)) {
	u.Settings = &l.Settings
	for i := 0; i < l.Dim && l.Groups == nil; i++ {
		visit(i, u)
	}
	for group, coordinates := range l.Groups {
		own, s := u, l.Settings
		s.Betas, own.Settings = slices.Clone(s.Betas), &s
		fields := changing(&s)
		fields["step_size"] = &own.Rate
		for name, field := range fields {
			if value, held := l.Setting(row, group, name); held && !l.overrides[name] {
				*field = value
			}
		}
		for _, i := range coordinates {
			visit(i, own)
		}
	}
}

// infer records what the log shows of its optimiser.
func (l *log) infer(key string, value float64) {
	l.traits.Inferred[key], _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
}

// warnUnsound warns that the rows are not gradients plus noise, so that estimators withhold their fits.
func (l *log) warnUnsound(code, key, format string, args ...any) {
	l.env.WarnOf(code, key, format, args...)
	l.traits.Reading.Unsound = append(l.traits.Reading.Unsound, code)
}

// warnUnscaled warns that they are, but for one unknown factor.
func (l *log) warnUnscaled(code, key, format string, args ...any) {
	l.env.WarnOf(code, key, format, args...)
	l.traits.Reading.Unscaled = append(l.traits.Reading.Unscaled, code)
}
