// Package episodes is the estimator that finds C(s,a) from states and actions alone.
//
// It has two models of the agent, and the episodes choose between them.
//
// One is a softmax policy that learns by REINFORCE. Given the episodes, each update is then linear in the costs,
// and given the costs, each state's logits move by themselves. So a small Kalman filter follows each state's logits
// (filter.go), and Fisher scoring finds the costs under which the filters best predict the actions (scoring.go).
//
// The other is any agent that improves: its preferences drift towards the cheaper actions (improving.go).
// In both, the learning rate cannot be told from the costs' scale.
package episodes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"maps"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/internal/labels"
)

type options struct {
	Discount float64 `qsim:"discount" range:"[0, 1)" help:"The learner's discount; 0 for a bandit. By default the MDP's."`
	Features string  `qsim:"features" type:"file" help:"A table with the columns state, action and some numbers. The cost is then a weighted sum of those."`
}

// The limits on what is fitted.
const (
	mostRows     = 20_000_000
	mostPairs    = 640 // that are seen, if each has a cost of its own
	mostStates   = 2500
	mostActions  = 32
	mostFeatures = 200
)

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewEstimator("episodes", newEstimator)
	p.Help, p.Schema = "Finds the cost of each action from the episodes of an agent that learns.", plugin.Episodes
	p.Default = true
	return p
}

type estimator struct {
	options
	history
	env      plugin.Env
	dynamics *problem.Dynamics // nil without a table
	features *features         // nil if each pair has a cost of its own
}

// A history is all that has been observed.
type history struct {
	States, Actions labels.Set
	Taken           [][]bool // [state][action]
	Pairs, Rows     int
	Runs            map[int]*run
	Marked          bool // the rows say which episodes terminated
}

// A run is one agent's episodes, in order.
type run struct {
	Steps    []step
	Episodes []episode
	Last     int // the stream's number for the latest episode
}

type step struct{ State, Action uint16 }

type episode struct {
	From, To, Update int
	Terminated       bool
}

func newEstimator(o *options, env plugin.Env, task *plugin.Task) (_ plugin.Estimator, err error) {
	e := &estimator{env: env, dynamics: task.Dynamics, history: history{Runs: map[int]*run{}}}
	if d := task.Dynamics; d != nil {
		if !env.Given("discount") {
			o.Discount = cmp.Or(o.Discount, d.Discount)
		}
		e.States, e.Actions = labels.Of(d.States), labels.Of(d.Actions)
	}
	if o.Discount == 0 && !env.Given("discount") {
		return nil, plugin.Invalid("discount", "is needed: the factor, such as 0.95, by which the learner discounts each later step; a bandit's is 0")
	}
	if o.Features != "" {
		if e.features, err = readFeatures(o.Features); err != nil {
			return nil, plugin.Invalid("features", "%w", err)
		}
	}
	e.options = *o
	return e, nil
}

func (e *estimator) Observe(_ context.Context, rows plugin.Rows) error {
	if e.Rows += rows.Len(); e.Rows > mostRows {
		return plugin.Invalid("plugin", "there are more steps than the limit of %d; give it fewer runs", mostRows)
	}
	known := map[[2]int]step{}
	for j, number := range rows.Run {
		taken, ok := known[[2]int{rows.State[j], rows.Action[j]}]
		if !ok {
			var err error
			if taken, err = e.admit(rows.Names(j)); err != nil {
				return err
			}
			known[[2]int{rows.State[j], rows.Action[j]}] = taken
		}
		r := e.Runs[number]
		if r == nil {
			r = &run{}
			e.Runs[number] = r
		}
		if r.Episodes == nil || r.Last != rows.Episode[j] {
			r.Episodes, r.Last = append(r.Episodes, episode{From: len(r.Steps), Update: rows.Step[j]}), rows.Episode[j]
		}
		r.Steps = append(r.Steps, taken)
		latest := &r.Episodes[len(r.Episodes)-1]
		latest.To, latest.Terminated = len(r.Steps), rows.Terminated != nil && rows.Terminated[j]
	}
	e.Marked = e.Marked || rows.Terminated != nil
	return nil
}

// admit notes that a pair was taken, unless it is beyond the limits or the tables.
func (e *estimator) admit(state, action string) (step, error) {
	s, a := e.States.Add(state), e.Actions.Add(action)
	switch d := e.dynamics; {
	case d != nil && (s >= len(d.States) || a >= len(d.Actions) || !d.Offers(s, a)):
		return step{}, plugin.Invalid("problem.mdp", "has no action %q in the state %q, which the episodes take", action, state)
	case s >= mostStates:
		return step{}, plugin.Invalid("plugin", "there are more states than the limit of %d; if they are measurements, sort them into bins", mostStates)
	case a >= mostActions:
		return step{}, plugin.Invalid("plugin", "there are more actions than the limit of %d; if they are measurements, sort them into bins", mostActions)
	case e.features != nil && e.features.of(state, action) == nil:
		return step{}, plugin.Invalid("features", "has no row for the action %q in the state %q, which the episodes take", action, state)
	}
	for len(e.Taken) <= s {
		e.Taken = append(e.Taken, make([]bool, mostActions))
	}
	if !e.Taken[s][a] {
		e.Taken[s][a] = true
		e.Pairs++
	}
	if e.features == nil && e.Pairs > mostPairs {
		return step{}, plugin.Invalid("features", "is needed, since the episodes take more pairs of a state and an action than the limit of %d for a table. "+
			"Give a file with the columns state, action and a few numbers that the cost may depend on", mostPairs)
	}
	return step{uint16(s), uint16(a)}, nil
}

func (e *estimator) Fit(ctx context.Context) (fit plugin.Fit, err error) {
	runs := e.runs()
	w := e.newWorld(runs)
	t := newTally(w, runs)
	if t.blocks < 2 || !slices.ContainsFunc(w.Choices, func(pairs []int) bool { return len(pairs) > 1 }) {
		return fit, plugin.Invalid("learner.file", "shows no learning: it takes a run of several updates, and a state in which two actions are taken")
	}
	const task = "fitting"
	defer e.env.Show(task, 1)
	sweeps := 0.0
	progress := func() {
		sweeps++
		e.env.Show(task, sweeps/max(usualSweeps, sweeps+5))
	}
	e.env.Await(func() { fit = fitBoth(ctx, t, progress) })
	return fit, ctx.Err()
}

// usualSweeps is about how many passes over the episodes a fit takes.
const usualSweeps = 70

// fitBoth answers with REINFORCE if that accounts for the episodes, and predicts them about as well as the other model.
func fitBoth(ctx context.Context, t *tally, progress func()) plugin.Fit {
	s := newScorer(ctx, t, progress)
	guesses := s.choose()
	check, passed := s.check(guesses)
	best, other := likeliest(guesses), fitImproving(ctx, t.world, t.runs, progress)
	var fit plugin.Fit
	if passed && best.evidence > other.evidence-clearGain {
		fit = s.answer(best, check != nil && check.Exact > 2*clearGain && best.noise < 1)
	} else {
		fit = other.answer()
	}
	fit.MDP.Check, fit.MDP.Habit = check, t.habit(t.runs)
	return fit
}

// runs returns the runs in the order of their numbers, with each episode's end marked.
// If the rows do not mark it, an episode terminated unless it is as long as the longest.
func (e *estimator) runs() (all []run) {
	longest := 0
	for _, number := range slices.Sorted(maps.Keys(e.Runs)) {
		r := *e.Runs[number]
		if r.Episodes = slices.Clone(r.Episodes); e.Discount == 0 {
			r.Episodes = singleMoves(r.Episodes)
		}
		for _, one := range r.Episodes {
			longest = max(longest, one.To-one.From)
		}
		all = append(all, r)
	}
	for _, r := range all {
		for i, one := range r.Episodes {
			r.Episodes[i].Terminated = one.Terminated || longest == 1 || !e.Marked && one.To-one.From < longest
		}
	}
	return all
}

// singleMoves makes each move an episode, as it is for a learner that minds no later cost.
func singleMoves(episodes []episode) (moves []episode) {
	for _, e := range episodes {
		for t := e.From; t < e.To; t++ {
			moves = append(moves, episode{From: t, To: t + 1, Update: e.Update})
		}
	}
	return moves
}

func (e *estimator) MarshalBinary() ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(e.history)
	return data.Bytes(), err
}

func (e *estimator) UnmarshalBinary(data []byte) error {
	return gob.NewDecoder(bytes.NewReader(data)).Decode(&e.history)
}
