package framework_test

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

// maintenance returns the mdp scenario without its samplers.
func maintenance() string {
	text, _, _ := strings.Cut(string(must(fs.ReadFile(scenarios.Builtin(), "mdp.toml"))), "[sampler")
	return text
}

func TestIntervalsOnTheCostCover(t *testing.T) {
	costly(t)
	t.Parallel()
	const seeds = 60
	var squares, covered float64
	for seed := range seeds {
		m := run(t, maintenance(), "learner.steps=40", "learner.horizon=60", fmt.Sprint("seed=", seed)).MDP
		for _, z := range []float64{
			float64((m.Advantages[0][1] - m.TrueAdvantages[0][1]) / m.AdvantagesSE[0][1]),
			float64((m.Advantages[1][1] - m.TrueAdvantages[1][1]) / m.AdvantagesSE[1][1]), float64((m.WeightDecay - 0.6) / m.WeightDecaySE),
		} {
			squares += z * z / (3 * seeds)
			if math.Abs(z) < 1.96 {
				covered += 1.0 / (3 * seeds)
			}
		}
	}
	// The three estimates of one seed are dependent, so the margins count each seed once.
	within(t, "the coverage", covered, 0.95, 3*math.Sqrt(0.95*0.05/seeds))
	within(t, "the mean squared error in standard errors", squares, 1, 3*math.Sqrt(2.0/seeds))
}

func TestCostFromATable(t *testing.T) {
	t.Parallel()
	m := run(t, "gridworld", "learner.steps=300").MDP
	between(t, "the error", m.RelativeError, 0, 0.05)
	between(t, "the regret over that of acting at random", m.Regret/m.UniformRegret, 0, 0.05)
	// Nothing leads to the state "lost", so the data say nothing about it.
	table := write(t, "mdp.csv", "state,action,next_state,probability,cost\n"+
		"a,x,a,0.5,1\na,x,a,0.5,3\na,y,a,1,0\nlost,x,a,1,5\nlost,y,lost,1,0\n")
	m = run(t, fmt.Sprintf("[problem.mdp]\ntable = %q\nstart = 'a'\ndiscount = 0.5\n[learner]\nsteps = 100", table)).MDP
	within(t, "an advantage", m.Advantages[0][0], 1, 4*float64(m.AdvantagesSE[0][0])+1e-3)
	if m.Advantages[1][0].Known() || m.Policy[0] != "y" || m.Policy[1] != "" {
		t.Error(m.Advantages, m.Policy)
	}
}

func TestWatchingOnlyPaths(t *testing.T) {
	costly(t)
	t.Parallel()
	between(t, "W2", run(t, "mdp-paths", "sampler.multikernel={chains=1024, steps=400, pool=2}").Samplers["multikernel"].W2.Value, 0, 0.25)
	r := run(t, maintenance(), "learner.observe=paths", "learner.episodes=4", "learner.steps=10")
	wantWarning(t, r.Learner.Warnings, "path-noise", "learner.episodes")
}

func TestAPosteriorFromMinibatches(t *testing.T) {
	costly(t)
	t.Parallel()
	for name, s := range run(t, "logistic", "sampler.sgld.chains=256", "sampler.multikernel.chains=256", "sampler.multikernel.pool=1").Samplers {
		for i, sd := range s.Reference.SD {
			within(t, name+"'s error in standard errors", (s.Mean[i]-s.Reference.Mean[i])/sd*16, 0, 4)
			within(t, name+"'s width", s.SD[i]/sd, 1, 4/math.Sqrt(2*256))
		}
	}
}

// outside returns a scenario whose data are not the project's to ship.
func outside(t *testing.T, name string) string {
	costly(t)
	path := "../../shared/scenarios/" + name + ".toml"
	if _, err := os.Stat(path); err != nil {
		t.Skip("the outside data are not beside this checkout")
	}
	t.Parallel()
	return path
}

func TestWells(t *testing.T) {
	path := outside(t, "wells")
	for _, sets := range [][]string{nil, {"sampler.multikernel={}"}} {
		x := draws(t, path, "multikernel", sets...)
		for i, want := range [][2]float64{{0.606577, 0.060343}, {-0.622983, 0.097522}} {
			mean, sd := stat.MeanStdDev(x.Row(i), nil)
			within(t, "a mean's error in sds", (mean-want[0])/want[1], 0, 0.25)
			within(t, "the width", sd/want[1], 1, 0.15)
		}
	}
}

func TestFrozenLake(t *testing.T) {
	m := run(t, outside(t, "frozenlake")).MDP
	between(t, "the error", m.RelativeError, 0, 0.15)
	within(t, "the regret of acting at random", m.UniformRegret, 0.068891-0.004477, 2e-6)
	between(t, "the regret over that", m.Regret/m.UniformRegret, 0, 0.05)
}

func TestGymnasiumsTablesHaveTheirOptimalCosts(t *testing.T) {
	outside(t, "frozenlake")
	for _, c := range []struct {
		name string
		want float64
	}{{"cliffwalking", 7.458}, {"taxi", 1.263}} {
		text := fmt.Sprintf("[problem.mdp]\ntable = %q", must(filepath.Abs("../../shared/data/"+c.name+".csv")))
		describe := func(role, name string) (plugin.Description, error) { return plugin.Description{Name: name}, nil }
		m := must(scenarios.Load(write(t, "s.toml", text), scenarios.Options{Describe: describe, Sets: []string{"learner.plugin=any"}})).Problem.Spec.MDP
		value := make(vec.Row, len(m.States))
		for range 200 {
			for s := range value {
				best := math.Inf(1)
				for a, law := range m.Transitions[s] {
					best = min(best, m.Cost[s][a]+m.Discount*value.Dot(law))
				}
				value[s] = best
			}
		}
		got := value[36]
		if c.name == "taxi" {
			starts := must(table.Points("../../shared/data/taxi_start.csv"))
			got = 0
			for j, state := range starts.Row(0) {
				got += starts.Row(1)[j] * value[int(state)]
			}
		}
		within(t, c.name, got, c.want, 0.001)
	}
}
