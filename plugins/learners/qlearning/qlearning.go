// Package qlearning is the learner that does not learn by policy gradient: tabular Q-learning,
//
//	Q(s,a) ← Q(s,a) + α (cost + γ min Q(s′,·) − Q(s,a)),  π(a|s) ∝ exp(−Q(s,a)/temperature).
//
// It shows only its episodes. It is the control for the check that an agent learns as an estimator assumes.
package qlearning

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
	"github.com/qsim-project/qsim/plugins/internal/chains"
	"github.com/qsim-project/qsim/plugins/internal/episodic"
	"gonum.org/v1/gonum/floats"
)

type options struct {
	StepSize    float64 `qsim:"step_size" default:"0.02" range:"(0, 1]" help:"The learning rate α."`
	Temperature float64 `qsim:"temperature" range:"(0, inf)" help:"How freely it explores. By default half the mean size of a cost."`
	Horizon     int     `qsim:"horizon" range:"[1, 1e5]" help:"Steps in an episode. By default, until the discount has fallen to 0.001."`
	Episodes    int     `qsim:"episodes" default:"1" range:"[1, 1e6]" help:"Episodes between two changes of the policy, which count as one update."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewLearner("qlearning", newLearner)
	p.Help, p.Needs = "Tabular Q-learning on an MDP, which shows only its episodes.", "mdp"
	p.Schema = plugin.Episodes
	return p
}

type learner struct {
	options
	*problem.MDP
	choices [][]int         // by state
	moves   [][]markov.Move // by pair
	cost    vec.Row         // by pair
}

func newLearner(o *options, env plugin.Env, p *problem.Problem) (plugin.Learner, error) {
	process := markov.Of(markov.Dense(p.Spec.MDP.Dynamics))
	l := &learner{MDP: p.Spec.MDP, choices: process.Choices, moves: make([][]markov.Move, process.Pairs()), cost: slices.Concat(p.Spec.MDP.Cost...)}
	for _, m := range process.Moves {
		l.moves[m.Pair] = append(l.moves[m.Pair], m)
	}
	o.Horizon = cmp.Or(o.Horizon, episodic.Horizon(l.Discount))
	o.Temperature = cmp.Or(o.Temperature, chains.Round(floats.Norm(l.cost, 1)/float64(2*len(l.cost))), 1)
	l.options = *o
	q := vec.NewBlock(env.Agents, len(l.cost))
	var shown *episodic.Learner
	shown = episodic.New(env, &l.Dynamics, func(update int) error {
		for agent := range env.Agents {
			policy, rng := l.policy(q.Row(agent)), env.Seed.Rand(update, agent)
			for range l.Episodes {
				pairs, terminated := l.play(q.Row(agent), policy, rng)
				shown.Record(agent, pairs, terminated)
			}
		}
		return nil
	})
	return shown, nil
}

func (l *learner) least(q vec.Row, state int) float64 {
	least := math.Inf(1)
	for _, pair := range l.choices[state] {
		least = min(least, q[pair])
	}
	return least
}

// policy returns a weight for each of each state's choices.
func (l *learner) policy(q vec.Row) []vec.Row {
	policy := make([]vec.Row, len(l.choices))
	for s, pairs := range l.choices {
		for _, pair := range pairs {
			policy[s] = append(policy[s], (l.least(q, s)-q[pair])/l.Temperature)
		}
		policy[s].Exp(policy[s])
	}
	return policy
}

// pick draws an index by its weight.
func pick(weights vec.Row, rng *rand.Rand) int {
	left := rng.Float64() * weights.Sum()
	for i, weight := range weights {
		if left -= weight; left < 0 {
			return i
		}
	}
	return floats.MaxIdx(weights)
}

// next draws a pair's next state, or −1 if the episode ends.
func (l *learner) next(pair int, rng *rand.Rand) int {
	left := rng.Float64()
	for _, m := range l.moves[pair] {
		if left -= m.Chance; left < 1e-6 {
			return m.Next
		}
	}
	return -1
}

// play plays an episode, and learns from each step.
func (l *learner) play(q vec.Row, policy []vec.Row, rng *rand.Rand) (pairs []int, terminated bool) {
	state := pick(l.Start, rng)
	for len(pairs) < l.Horizon && state >= 0 {
		pair := l.choices[state][pick(policy[state], rng)]
		target := l.cost[pair]
		if state = l.next(pair, rng); state >= 0 {
			target += float64(l.Discount * l.least(q, state))
		}
		q[pair] += float64(l.StepSize * (target - q[pair]))
		pairs = append(pairs, pair)
	}
	return pairs, state < 0
}
