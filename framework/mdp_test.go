package framework_test

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
	"github.com/qsim-project/qsim/internal/worlds"
	"github.com/qsim-project/qsim/scenarios"
)

func randomMDP(t *testing.T, states int) string {
	table := write(t, "mdp.csv", worlds.Scattered(states, 21))
	return fmt.Sprintf("[problem.mdp]\ntable = %q\ndiscount = 0.7\nweight_decay = 0.01\n[learner]\nbaseline = true\n", table)
}

// advantageErrors returns each known advantage's error, in standard errors.
func advantageErrors(m *result.MDP) (errors vec.Row) {
	for s, row := range m.Advantages {
		for a, v := range row {
			if v.Known() && m.AdvantagesSE[s][a] > 0 {
				errors = append(errors, float64((v-m.TrueAdvantages[s][a])/m.AdvantagesSE[s][a]))
			}
		}
	}
	return errors
}

func TestApproximateErrorsHoldNearAndFarFromTheUniformPolicy(t *testing.T) {
	t.Parallel()
	for i, restart := range []string{"restart={}", "restart={sd=3}", "restart={mean=2, sd=0.5}"} {
		if i > 0 {
			costly(t)
		}
		r := run(t, randomMDP(t, 100), "learner.steps=100", restart)
		m := r.MDP
		if warnings := r.Estimators["mdp"].Warnings; slices.Contains(codes(warnings), "unexplained") {
			t.Error(warnings)
		}
		errors := advantageErrors(m)
		// A state's errors add up to 0, so only its first is counted as independent.
		// Around a policy that is not the uniform one, none is independent: they all share the weight decay's error.
		if !strings.Contains(restart, "mean") {
			within(t, restart+": the mean squared error in standard errors", errors.Dot(errors)/float64(len(errors)), 1, 3*math.Sqrt(2.0/100))
		}
		between(t, "the worst error in standard errors", max(errors.Max(), -errors.Min()), 0, 4.5)
		within(t, "the weight decay", m.WeightDecay, 0.01, 4*float64(m.WeightDecaySE))
		if m.Advantages[0][0].Known() || m.Available[0][0] || !strings.Contains(m.Note, "approximate") {
			t.Error(m.Advantages[0], m.Available[0], m.Note)
		}
	}
}

func TestAnActionThatOneStateLacks(t *testing.T) {
	t.Parallel()
	table := write(t, "robot.csv", "state,action,next_state,probability,reward\n"+
		"low,charge,high,1,0\nlow,search,low,0.5,2\nlow,search,dead,0.5,-3\nlow,wait,low,1,0.5\n"+
		"high,search,high,0.6,2\nhigh,search,low,0.4,2\nhigh,wait,high,1,0.5\ndead,wait,low,1,-1\n")
	start := write(t, "start.csv", "state,probability\nhigh,0.75\nlow,0.25\n")
	for _, errors := range []string{"exact", "approximate"} {
		r := run(t, fmt.Sprintf("[problem.mdp]\ntable = %q\nstart = %q\n[learner]\nsteps = 200\n[estimator.mdp]\nerrors = %q", table, start, errors))
		if r.Dim != 3 || !slices.Equal(r.MDP.Policy, []string{"charge", "search", "wait"}) {
			t.Error(r.Dim, r.MDP.Policy)
		}
		z := advantageErrors(r.MDP)
		between(t, "the worst error in standard errors", max(z.Max(), -z.Min()), 0, 4)
	}
}

func TestALearnerIsWatchedUntilItsPolicyIsSettled(t *testing.T) {
	t.Parallel()
	// The second action is dearer by a hair, beside the noise of a cost that both pay.
	const scenario = "[problem.mdp]\ndiscount = 0.5\ntransitions = [[[1], [1]]]\ncost = [[1, %v]]\n"
	easy, hard := run(t, fmt.Sprintf(scenario, 2)), run(t, fmt.Sprintf(scenario, 1.008))
	if easy.MDP.Uncertain[0] || hard.MDP.Uncertain[0] || hard.MDP.Observations < 2*easy.MDP.Observations {
		t.Error(easy.MDP, hard.MDP)
	}
	short := run(t, fmt.Sprintf(scenario, 1.02), "learner.steps=20")
	wantWarning(t, short.Estimators["mdp"].Warnings, "uncertain-policy", "Raise learner.steps")
	between(t, "the observations that it asks for", short.MDP.ToSettle, 5e3, 5e8)
}

// watchedOnly returns the built-in constrained scenario without its samplers.
func watchedOnly() string {
	text, _, _ := strings.Cut(string(must(fs.ReadFile(scenarios.Builtin(), "constrained.toml"))), "[sampler")
	return text + "steps = 100\n"
}

func TestBudgetsAreFoundAndDecoysRejected(t *testing.T) {
	t.Parallel()
	n, right, fooled := seeds(3, 20), 0, 0
	for seed := range n {
		m := run(t, watchedOnly(), fmt.Sprint("seed=", seed)).MDP
		fuel := m.Constraints["fuel"]
		budget, penalty := float64((fuel.Budget-1.2)/fuel.BudgetSE), float64((fuel.Penalty-3)/fuel.PenaltySE)
		if t.Logf("in standard errors, the budget is off by %.1f, the penalty by %.1f, and C by %.1f", budget, penalty, advantageErrors(m)); math.Abs(budget) < 3 && math.Abs(penalty) < 3 {
			right++
		}
		if m.Constraints["tolls"].Active {
			fooled++
		}
		within(t, "the fuel that the true optimum spends", m.Optima[1].Constraints["fuel"], 1.2, 1e-6)
	}
	atLeast(t, "budgets and penalties within three errors", right, n, 0.9)
	atLeast(t, "decoys rejected", n-fooled, n, 0.9)
}

func TestTwoBudgetsInALargerMDP(t *testing.T) {
	costly(t)
	t.Parallel()
	r := run(t, randomMDP(t, 40)+"steps = 200\n[restart]\nsd = 3\n[problem.mdp.constraint.fuel]\ncost = 'fuel'\nbudget = 1.6\npenalty = 20\n"+
		"[problem.mdp.constraint.same]\ncost = 'cost'\nbudget = 1.7\npenalty = 15\n")
	for name, want := range map[string][2]float64{"fuel": {1.6, 20}, "same": {1.7, 15}} {
		c := r.MDP.Constraints[name]
		within(t, name+"'s budget", c.Budget, want[0], 4*float64(c.BudgetSE))
		within(t, name+"'s penalty", c.Penalty, want[1], 4*float64(c.PenaltySE))
	}
}

func TestABudgetBelowEveryPolicyIsSaidToBeUnknown(t *testing.T) {
	t.Parallel()
	r := run(t, watchedOnly(), "problem.mdp.constraint.fuel.budget=-0.5")
	wantWarning(t, r.Estimators["mdp"].Warnings, "unknown-budget", "fuel")
	fuel := r.MDP.Constraints["fuel"]
	if within(t, "the penalty", fuel.Penalty, 3, 4*float64(fuel.PenaltySE)); !fuel.Active || fuel.Budget.Known() {
		t.Error(fuel)
	}
}

func TestSamplersFollowTheConstrainedLaw(t *testing.T) {
	costly(t)
	t.Parallel()
	out := runWith(t, "constrained", options(t))
	for name, s := range out.Result.Samplers {
		between(t, name+"'s W2 over its floor", s.W2.Value/s.W2.Floor, 0, 2)
	}
	o := options(t, "problem.mdp.constraint.fuel.budget=100", "sampler.psgld.steps=10")
	o.SamplesOnly = true
	const file = "samples/multikernel.csv"
	ignoring := must(framework.Distance(filepath.Join(runWith(t, "constrained", o).Dir, file), filepath.Join(out.Dir, file), "", o))
	w2 := out.Result.Samplers["multikernel"].W2
	between(t, "the least W2 of draws that ignore the budget, over the floor", (ignoring-float64(w2.Value))/float64(w2.Floor), 2, 100)
}

func outsideData(t *testing.T, name string) string {
	costly(t)
	path := must(filepath.Abs("../../shared/data/" + name + ".csv"))
	if _, err := os.Stat(path); err != nil {
		t.Skip("the outside data are not beside this checkout")
	}
	return path
}

func TestTaxi(t *testing.T) {
	starts := outsideData(t, "taxi_start")
	t.Parallel()
	for seed := range seeds(1, 5) {
		m := run(t, fmt.Sprintf("seed = %d\n[problem.mdp]\ntable = %q\nstart = %q\n[learner]\nsteps = 200", seed, outsideData(t, "taxi"), starts)).MDP
		var got, want []float64
		for _, line := range strings.Fields(string(must(os.ReadFile(starts))))[1:] {
			s := slices.Index(m.States, strings.Split(line, ",")[0])
			for a, v := range m.Advantages[s] {
				got, want = append(got, float64(v)), append(want, float64(m.TrueAdvantages[s][a]))
			}
		}
		between(t, "the correlation", stat.Correlation(got, want, nil), 0.9, 1)
	}
}

func TestCliffWalkingIsRightOrWarns(t *testing.T) {
	table := outsideData(t, "cliffwalking")
	t.Parallel()
	for seed := range seeds(2, 24) {
		sets := []string{fmt.Sprint("seed=", seed), fmt.Sprint("learner.steps=", 4<<(seed%12)), fmt.Sprint("learner.baseline=", seed >= 12)}
		r := run(t, fmt.Sprintf("[problem.mdp]\ntable = %q\nstart = 36\n", table), sets...)
		if r.MDP.Regret > 1e-9 || slices.ContainsFunc(r.MDP.Best, func(best []string) bool { return len(best) > 2 }) {
			wantWarning(t, r.Estimators["mdp"].Warnings, "uncertain-policy", "more observations")
		}
	}
}

// changedGradients returns a scenario whose log holds an MDP's exact gradients, changed in some way, with noise.
// The change is given the gradient of one state's logit, that state's chance of its second action, and its visits.
func changedGradients(t *testing.T, runs int, change func(g, chance, visits float64) float64) string {
	const table = "state,action,next_state,probability,cost\n0,0,0,0.7,0\n0,0,1,0.3,0\n0,1,0,0.95,1\n0,1,1,0.05,1\n1,0,1,1,2\n1,1,0,0.8,1.2\n1,1,1,0.2,1.2\n"
	p := markov.Of(markov.Dense{
		States: []string{"0", "1"}, Actions: []string{"0", "1"}, Start: []float64{0.5, 0.5}, Discount: 0.8,
		Transitions: [][][]float64{{{0.7, 0.3}, {0.95, 0.05}}, {{0, 1}, {0.8, 0.2}}},
	})
	log, rng := &strings.Builder{}, vec.Seed(1).Rand(0, 0)
	log.WriteString("run,step,x0,x1,grad_x0,grad_x1\n")
	for run := range runs {
		theta := [2]float64{rng.NormFloat64(), rng.NormFloat64()}
		for step := range 2000 / runs {
			a, b := 1/(1+math.Exp(-theta[0])), 1/(1+math.Exp(-theta[1]))
			policy := vec.Row{1 - a, a, 1 - b, b}
			usage, advantages := p.Usage(policy), p.Advantages(policy, markov.Repeated([]float64{0, 1, 2, 1.2}, 1)).Point(0)
			var g [2]float64
			for s := range g {
				g[s] = change(usage[2*s+1]*advantages[2*s+1], policy[2*s+1], usage[2*s:][:2].Sum()) + 0.2*rng.NormFloat64()
			}
			fmt.Fprintf(log, "%d,%d,%v,%v,%v,%v\n", run, step, theta[0], theta[1], g[0], g[1])
			theta = [2]float64{theta[0] - 0.01*g[0], theta[1] - 0.01*g[1]}
		}
	}
	return fmt.Sprintf("[problem.mdp]\ntable = %q\ndiscount = 0.8\n[learner]\nfile = %q\nstep_size = 0.01\n", write(t, "mdp.csv", table), write(t, "log.csv", log.String()))
}

func TestOtherGradientsGiveNoWrongNumber(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(g, chance, visits float64) float64{
		"plain":           func(g, _, _ float64) float64 { return g },
		"natural":         func(g, p, visits float64) float64 { return g / (visits * p * (1 - p)) },
		"damped natural":  func(g, p, visits float64) float64 { return g / (visits*p*(1-p) + 0.5) },
		"natural in each": func(g, p, _ float64) float64 { return g / (p * (1 - p)) },
		"signs":           func(g, _, _ float64) float64 { return math.Copysign(0.3, g) },
		"states alike":    func(g, _, visits float64) float64 { return g / visits },
	} {
		few := run(t, changedGradients(t, 3, change)).Estimators["mdp"].Warnings
		if warned := slices.Contains(codes(few), "unexplained"); name == "plain" && warned || name == "natural" && !warned {
			t.Error(name, "in three runs:", few)
		}
		r := run(t, changedGradients(t, 100, change))
		z := append(advantageErrors(r.MDP), 0)
		between(t, name+": the worst error in standard errors", max(z.Max(), -z.Min()), 0, 4)
		if warned := slices.Contains(codes(r.Estimators["mdp"].Warnings), "unexplained"); warned == (name == "plain") {
			t.Error(name, r.Estimators["mdp"].Warnings)
		}
	}
}
