package episodes

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/worlds"
)

func draw(weights vec.Row, uniform float64) int {
	left := uniform * weights.Sum()
	return max(0, slices.IndexFunc(weights, func(w float64) bool { left -= w; return left < 0 }))
}

// reinforceOnGrid returns 100 updates of 100 episodes each.
func reinforceOnGrid(w worlds.World) (rows plugin.Rows) {
	rng, states := vec.Seed(1).Rand(0, 0), w.Side*w.Side
	logits, policy := make(vec.Row, 4*states), make(vec.Row, 4*states)
	for episode := range 10_000 {
		if episode%100 == 0 {
			policy.Exp(logits)
		}
		var pairs []int
		for state := rng.IntN(states); len(pairs) < w.Horizon; {
			pair := 4*state + draw(policy[4*state:][:4], rng.Float64())
			rows.Run, rows.Step, rows.Episode = append(rows.Run, 0), append(rows.Step, episode/100), append(rows.Episode, episode)
			rows.State, rows.Action, pairs = append(rows.State, state), append(rows.Action, pair%4), append(pairs, pair)
			_, state, _ = w.Outcome(pair, pair%4)
		}
		toGo := 0.0
		for t, pair := range slices.Backward(pairs) {
			toGo = w.Cost[pair] + w.Discount*toGo
			step := w.Rate * float64(states) / 2500 * math.Pow(w.Discount, float64(t)) * toGo
			own, chances := logits[pair/4*4:][:4], policy[pair/4*4:][:4]
			own.AddScaled(own, step/chances.Sum(), chances)
			logits[pair] -= step
		}
	}
	return rows
}

func fitted(t testing.TB, rows plugin.Rows, discount float64) plugin.Fit {
	e := &estimator{options: options{Discount: discount}, history: history{Runs: map[int]*run{}}}
	if err := e.Observe(context.Background(), rows); err != nil {
		t.Fatal(err)
	}
	fit, err := e.Fit(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	return fit
}

// A bandit has two arms, of which the first pays more often. Its learners start out liking the second.
type bandit struct {
	runs, trials int
	values       bool // they learn each arm's value, and not by REINFORCE
}

func (b bandit) play(seed int) (rows plugin.Rows) {
	rng := vec.Seed(seed).Rand(0, 0)
	bias, rate := 0.5+1.5*rng.Float64(), (1+2*rng.Float64())/float64(b.trials)
	for run := range b.runs {
		own, learned := bias+0.3*rng.NormFloat64(), [2]float64{}
		for trial := range b.trials {
			chance := 1 / (1 + math.Exp(own+learned[1]-learned[0]))
			arm := draw(vec.Row{chance, 1 - chance}, rng.Float64())
			reward := float64(draw(vec.Row{0.2 + 0.5*float64(arm), 0.8 - 0.5*float64(arm)}, rng.Float64()))
			if b.values {
				learned[arm] += 10 * rate * (3*reward - learned[arm])
			} else {
				learned[0] += 8 * rate * reward * (float64(1-arm) - chance)
			}
			rows.Run, rows.Step, rows.Episode = append(rows.Run, run), append(rows.Step, -1), append(rows.Episode, trial)
			rows.State, rows.Action = append(rows.State, 0), append(rows.Action, arm)
		}
	}
	return rows
}

func TestAFirstPreferenceIsNotTakenForAReward(t *testing.T) {
	t.Parallel()
	logs := 12
	if os.Getenv("QSIM_LONG_TESTS") != "" {
		logs = 200
	}
	var wrong, reinforced, right int
	for seed := range logs {
		b := []bandit{{runs: 1, trials: 3000}, {runs: 10, trials: 300}, {runs: 30, trials: 100}}[seed/2%3]
		if b.values = seed%2 == 1; seed%50 < 2 {
			b.runs, b.trials = 200, 100
		}
		m := fitted(t, b.play(1000+seed), 0).MDP
		first := slices.Index(m.World.Actions, "0")
		z := -m.Advantages[0][first] / m.AdvantagesSE[0][first]
		if t.Logf("%+v: %s finds the better arm at %.1f errors", b, m.Learner, z); z < -2 {
			wrong++
		}
		if !b.values {
			if reinforced++; z > 2 {
				right++
			}
		}
	}
	if t.Logf("%d of %d are wrong, and %d of %d by REINFORCE are right", wrong, logs, right, reinforced); 100*wrong > logs || 2*right <= reinforced {
		t.Fail()
	}
}

// Thompson sampling settles within a hundred pulls, and then looks like any slow learner.
func TestAFastLearnerIsNotGivenTheErrorsOfReinforce(t *testing.T) {
	t.Parallel()
	for seed := range 4 {
		var rows plugin.Rows
		var won, lost [4]float64
		rng := vec.Seed(seed).Rand(0, 0)
		for trial := range 3000 {
			var hopes []float64
			for arm := range won {
				hopes = append(hopes, distuv.Beta{Alpha: 1 + won[arm], Beta: 1 + lost[arm], Src: rng}.Rand())
			}
			arm := floats.MaxIdx(hopes)
			if rng.Float64() < []float64{0.2, 0.5, 0.8, 0.7}[arm] {
				won[arm]++
			} else {
				lost[arm]++
			}
			rows.Run, rows.Step, rows.Episode = append(rows.Run, 0), append(rows.Step, -1), append(rows.Episode, trial)
			rows.State, rows.Action = append(rows.State, 0), append(rows.Action, arm)
		}
		if fit := fitted(t, rows, 0); fit.MDP.SizeError == 0 {
			t.Error(seed, fit.Model, *fit.MDP.Check)
		}
	}
}

func TestAnAgentThatNeverLearnsShowsNoCost(t *testing.T) {
	t.Parallel()
	w := worlds.Grid(2, 1)
	w.Rate = 0
	m := fitted(t, reinforceOnGrid(w), w.Discount).MDP
	for s, row := range m.Advantages {
		for a, v := range row {
			if !(math.Abs(float64(v)) <= 3*float64(m.AdvantagesSE[s][a])) {
				t.Errorf("%v ± %v", v, m.AdvantagesSE[s][a])
			}
		}
	}
}

func BenchmarkPairs(b *testing.B) {
	for _, side := range []int{5, 12} {
		rows := reinforceOnGrid(worlds.Grid(side, 1))
		b.Run(fmt.Sprint(4*side*side), func(b *testing.B) {
			for b.Loop() {
				b.Log(fitted(b, rows, 0.9).Model)
			}
		})
	}
}
