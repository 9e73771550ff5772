// Package episodic turns a simulation of episodes into a learner's rows.
package episodic

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

// A Learner gives the episodes of one update after another. Its rows depend on the seed alone, so after
// an interruption it plays the same updates again, and has nothing to save.
type Learner struct {
	saved.Parts
	env      plugin.Env
	dynamics *problem.Dynamics
	play     func(update int) error

	update, episodes int
	waiting          plugin.Rows
	first            int // the place in the stream of the first row that waits
}

// usualUpdates is how many there are, unless learner.steps says otherwise.
const usualUpdates = 100

// New returns a learner that calls play for each update, which must Record its episodes.
func New(env plugin.Env, d *problem.Dynamics, play func(update int) error) *Learner {
	return &Learner{env: env, dynamics: d, play: play}
}

// Horizon returns the steps after which a discount has fallen to 0.001, up to a limit.
func Horizon(discount float64) int {
	return int(min(1e5, max(1, math.Ceil(math.Log(1e-3)/math.Log(discount)))))
}

// Record adds an episode of a run, as its pairs sA + a.
func (l *Learner) Record(run int, pairs []int, terminated bool) {
	r, actions := &l.waiting, len(l.dynamics.Actions)
	for t, pair := range pairs {
		r.Run, r.Step, r.Episode = append(r.Run, run), append(r.Step, l.update), append(r.Episode, l.episodes)
		r.State, r.Action = append(r.State, pair/actions), append(r.Action, pair%actions)
		r.Terminated = append(r.Terminated, terminated && t == len(pairs)-1)
	}
	l.episodes++
	l.env.Progress()
}

func (l *Learner) Info() plugin.Info { return plugin.Info{Schema: plugin.Episodes} }

func (l *Learner) Traits() plugin.Traits {
	return plugin.Traits{Advice: map[string]string{"uncertain-policy": "Here, raise learner.episodes or learner.agents."}}
}

func (l *Learner) Fill(context.Context, plugin.Batch) error { return errors.ErrUnsupported }

func (l *Learner) ReadRows(ctx context.Context, from, limit int) (plugin.Rows, error) {
	for from >= l.first+l.waiting.Len() {
		if l.update == cmp.Or(l.env.Length, usualUpdates) {
			return plugin.Rows{}, io.EOF
		}
		l.first, l.waiting = l.first+l.waiting.Len(), plugin.Rows{}
		if err := cmp.Or(ctx.Err(), l.play(l.update)); err != nil {
			return plugin.Rows{}, err
		}
		l.update++
	}
	rows := l.waiting.Slice(from-l.first, min(l.waiting.Len(), from-l.first+limit))
	rows.StateNames, rows.ActionNames = maps.Collect(slices.All(l.dynamics.States)), maps.Collect(slices.All(l.dynamics.Actions))
	return rows, nil
}
