package episodes

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/floats"
)

// habit counts what the agents did, in the first and the last fifth of each run's moves.
func (w *world) habit(runs []run) *plugin.Habit {
	h := &plugin.Habit{Early: make([]float64, w.Pairs()), Late: make([]float64, w.Pairs()), All: w.taken}
	lateEpisodes := 0.0
	for _, r := range runs {
		fifth := (len(r.Steps) + 4) / 5
		for t := range fifth {
			h.Early[w.pair(r.Steps[t])]++
			h.Late[w.pair(r.Steps[len(r.Steps)-1-t])]++
		}
		for _, e := range r.Episodes {
			if e.To <= len(r.Steps)-fifth {
				continue
			}
			if lateEpisodes++; e.Terminated {
				h.Ended++
			}
		}
	}
	h.Ended /= lateEpisodes
	return h
}

// paths gathers how often each pair was taken as time went by, beside what a model predicts.
type paths struct {
	*world
	all    []plugin.PolicyPath
	gained vec.Row // how many more times each pair was taken than its early share would give
}

func (w *world) newPaths() paths {
	return paths{w, make([]plugin.PolicyPath, w.Pairs()), make(vec.Row, w.Pairs())}
}

// add takes in a state's counts in one stretch of time, and the policy that was predicted for it.
func (p paths) add(state int, episodes float64, counts, policy vec.Row) {
	for a, pair := range p.Choices[state] {
		one, share := &p.all[pair], counts[a]/counts.Sum()
		one.Pair, one.Episodes = pair, append(one.Episodes, episodes)
		one.Observed, one.Predicted = append(one.Observed, share), append(one.Predicted, policy[a])
		p.gained[pair] += counts.Sum() * (share - one.Predicted[min(1, len(one.Predicted)-1)])
	}
}

// clearest returns the paths that gained most, in up to four states.
func (p paths) clearest() (chosen []plugin.PolicyPath) {
	for pair := floats.MaxIdx(p.gained); len(chosen) < 4 && p.gained[pair] > 0; pair = floats.MaxIdx(p.gained) {
		if !floats.HasNaN(p.all[pair].Predicted) {
			chosen = append(chosen, p.all[pair])
		}
		clear(p.gained[pair/p.Actions*p.Actions:][:p.Actions])
	}
	return chosen
}
