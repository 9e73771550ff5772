package framework_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/worlds"
)

// A world has a learner that is written here, apart from qsim's own.
type world struct{ worlds.World }

func (w world) scenario(t *testing.T) string {
	text := fmt.Sprintf("[problem.mdp]\ntable = %q\ndiscount = %v\n", write(t, "world.csv", w.Table()), w.Discount)
	if w.Icy {
		text += "start = 0\n"
	}
	return text
}

func draw(chances vec.Row, rng *rand.Rand) int {
	left := rng.Float64() * chances.Sum()
	return max(0, slices.IndexFunc(chances, func(p float64) bool { left -= p; return left < 0 }))
}

// learn returns the log of REINFORCE with every logit free: 100 updates, each from some episodes.
func (w world) learn(seed vec.Seed, episodes int, baseline bool) string {
	log, states, rng := &strings.Builder{}, w.Side*w.Side, seed.Rand(0, 0)
	log.WriteString("update,episode,state,action\n")
	logits, policy, usual := make(vec.Row, 4*states), make(vec.Row, 4*states), make(vec.Row, states)
	for update := range 100 {
		policy.Exp(logits)
		paid, visits := make(vec.Row, 4*states), make(vec.Row, states)
		for episode := range episodes {
			var pairs []int
			var costs []float64
			state := rng.IntN(states)
			if w.Icy {
				state = 0
			}
			for len(pairs) < w.Horizon && !w.Ends(state) {
				pair, chances := 4*state+draw(policy[4*state:][:4], rng), make(vec.Row, 4)
				fmt.Fprintf(log, "%d,%d,%d,%d\n", update, update*episodes+episode, state, pair%4)
				for direction := range chances {
					chances[direction], _, _ = w.Outcome(pair, direction)
				}
				_, next, cost := w.Outcome(pair, draw(chances, rng))
				pairs, costs, state = append(pairs, pair), append(costs, cost), next
			}
			toGo := 0.0
			for t, pair := range slices.Backward(pairs) {
				weight := math.Pow(w.Discount, float64(t)) / float64(episodes)
				toGo = costs[t] + w.Discount*toGo
				paid[pair] += weight * (toGo - usual[pair/4])
				visits[pair/4] += weight
			}
		}
		for s := range states {
			own, total := policy[4*s:][:4], paid[4*s:][:4].Sum()
			for a, weight := range own {
				logits[4*s+a] -= w.Rate * (paid[4*s+a] - weight/own.Sum()*total)
			}
			if baseline && visits[s] > 0 {
				usual[s] += total / visits[s] * max(0.3, 1/float64(update+1))
			}
		}
	}
	return log.String()
}

func withoutUpdates(log string) string {
	var out strings.Builder
	for line := range strings.Lines(log) {
		_, rest, _ := strings.Cut(line, ",")
		out.WriteString(rest)
	}
	return out.String()
}

func worldOf(name string, seed int) world {
	if name == "lake" {
		return world{worlds.Lake()}
	}
	return world{worlds.Grid(5, vec.Seed(seed))}
}

func (w world) ownLearner(plugin string) string {
	text := fmt.Sprintf("[learner]\nplugin = %q\nagents = 1\nepisodes = 100\nhorizon = %d\n", plugin, w.Horizon)
	if plugin == "reinforce" {
		text += fmt.Sprintf("observe = 'episodes'\nrun_length = 100\nstep_size = %v\n[restart]\nsd = 0\n", w.Rate)
	}
	return text
}

func TestEpisodesShowTheCost(t *testing.T) {
	t.Parallel()
	for name, least := range map[string][2]float64{"grid": {0.93, 0.02}, "lake": {0.97, 0.03}} {
		for _, kind := range []string{"free", "reinforce", "baseline", "no updates"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				if kind != "free" {
					costly(t)
				}
				n := seeds(3, 30)
				var correlation, regret, covered, alarms float64
				for seed := range n {
					w := worldOf(name, seed)
					learner := w.ownLearner("reinforce")
					if kind != "reinforce" {
						log := w.learn(vec.Seed(seed), 100, kind == "baseline")
						if kind == "no updates" {
							log = withoutUpdates(log)
						}
						learner = fmt.Sprintf("[learner]\nfile = %q\n", write(t, "log.csv", log))
					}
					r := run(t, w.scenario(t)+learner, fmt.Sprint("seed=", seed))
					m, inside := r.MDP, float64(r.MDP.Covered)
					t.Logf("correlation %.3f, regret %.3f, coverage %.2f, %s", m.Correlation, m.Regret/m.UniformRegret, inside, r.Estimators["episodes"].Model)
					correlation, regret, covered = correlation+float64(m.Correlation), regret+float64(m.Regret/m.UniformRegret), covered+inside
					if m.Learner != "reinforce" || strings.Contains(m.Note, "any that improves") {
						alarms++
					} else if strings.Contains(m.Note, "sparse") != w.Icy {
						t.Error("the note is:", m.Note)
					}
				}
				least := least
				if kind == "baseline" || kind == "no updates" {
					least = [2]float64{0.9, 0.05}
				}
				between(t, "the mean correlation", correlation/float64(n), least[0], 1)
				between(t, "the mean regret", regret/float64(n), 0, least[1])
				between(t, "the runs that are taken for another learner", alarms, 0, max(1, float64(n)/10))
				between(t, "the coverage", covered/float64(n), 0.88, 1)
			})
		}
	}
}

func TestQLearningIsNotTakenForReinforce(t *testing.T) {
	costly(t)
	t.Parallel()
	for _, name := range []string{"grid", "lake"} {
		n, told, covered := seeds(2, 10), 0, result.Number(0)
		for seed := range n {
			w := worldOf(name, seed)
			m := run(t, w.scenario(t)+w.ownLearner("qlearning"), fmt.Sprint("seed=", seed)).MDP
			t.Logf("%s: correlation %.2f, regret %.3f, the habit's %.3f", name, m.Correlation, m.Regret/m.UniformRegret, m.Habit.Regret/m.UniformRegret)
			if covered += m.Covered; m.Learner == "improving" {
				told++
			}
		}
		atLeast(t, name+": taken for an agent that improves", told, n, 0.9)
		between(t, name+": the coverage", covered/result.Number(n), 0.88, 1)
	}
}

// The log is the first 60,000 moves that cmd/qsim-bench/agents.py records of PPO on FrozenLake, with the seed 1.
func TestTheEpisodesOfPPO(t *testing.T) {
	t.Parallel()
	log := must(filepath.Abs("testdata/lake-ppo.csv.gz"))
	m := run(t, worldOf("lake", 0).scenario(t)+fmt.Sprintf("[learner]\nfile = %q\n", log)).MDP
	if m.Learner != "improving" || !m.Habit.PolicyEnds || !slices.ContainsFunc(slices.Concat(m.LossesAtLeast...), result.Number.Known) {
		t.Error(m.Learner, m.Habit, m.LossesAtLeast)
	}
	between(t, "the correlation", m.Correlation, 0.75, 1)
	between(t, "the regret beyond the habit's", (m.Regret-m.Habit.Regret)/m.UniformRegret, -1, 0.02)
	between(t, "the advantages' coverage", m.Covered, 0.88, 1)
	between(t, "the losses' coverage", m.LossesCovered, 0.88, 1)
}

func TestABanditNeedsOnlyItsActions(t *testing.T) {
	t.Parallel()
	log, rng := &strings.Builder{}, vec.Seed(1).Rand(0, 0)
	log.WriteString("subject,trial,action\n")
	for k := range 4000 {
		better := 0.2 + 0.7*float64(k%200)/200
		fmt.Fprintf(log, "%d,%d,%s\n", k/200, k%200, []string{"better", "worse"}[draw(vec.Row{better, 1 - better}, rng)])
	}
	out, err := fitEpisodes(t, log.String(), "estimator.episodes.discount=0")
	if err != nil || !slices.Equal(out.Result.MDP.Policy, []string{"better"}) {
		t.Fatal(out, err)
	}
}

func fitEpisodes(t *testing.T, log string, sets ...string) (*framework.Outcome, error) {
	return try(t, fmt.Sprintf("[learner]\nfile = %q\n[estimator.episodes]\ndiscount = 0.9\n", write(t, "log.csv", log)), options(t, sets...))
}

func TestSavedEpisodesNeedNoTable(t *testing.T) {
	t.Parallel()
	o := options(t, "learner.agents=3", "learner.episodes=20", "learner.steps=40")
	o.SaveStream = true
	direct := runWith(t, "episodes", o)
	log := string(must(os.ReadFile(filepath.Join(direct.Dir, "stream", "log.csv"))))
	want, got := direct.Result.MDP, must(fitEpisodes(t, log)).Result.MDP
	for s, state := range want.States {
		for a, action := range want.Actions {
			at, own := slices.Index(got.States, state), slices.Index(got.Actions, action)
			if miss := got.Advantages[at][own] - want.Advantages[s][a]; !(math.Abs(float64(miss)) <= 2*float64(got.AdvantagesSE[at][own])) {
				t.Errorf("%s in %s is off by %.2g without the table", action, state, miss)
			}
		}
	}
}

func TestTheOrderAndFormOfALogOfEpisodesDoNotMatter(t *testing.T) {
	t.Parallel()
	plainLog := world{worlds.Lake()}.learn(1, 10, false)
	var lines []string
	last, step := "", 0
	for _, line := range strings.Fields(plainLog)[1:] {
		f := strings.Split(line, ",")
		if step++; f[1] != last {
			last, step = f[1], 0
		}
		episode, _ := strconv.Atoi(f[1])
		lines = append(lines, fmt.Sprintf("%s.0;%s;%d;%d;%s;0,5\r\n", f[2], f[3], step, episode%10, f[0]))
	}
	vec.Seed(1).Rand(0, 0).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	const header = "State;Action;Step;Episode;Update;Reward\r\n"
	want, got := must(fitEpisodes(t, plainLog)).Result.MDP, must(fitEpisodes(t, header+strings.Join(lines, ""))).Result.MDP
	if fmt.Sprint(got.States, got.Advantages) != fmt.Sprint(want.States, want.Advantages) {
		t.Error(got.Advantages, want.Advantages)
	}
	_, err := fitEpisodes(t, strings.Replace(header, "Update", "Other", 1)+strings.Join(lines, ""))
	wantError(t, err, 2, "twice", "add a column run or update")
	_, err = fitEpisodes(t, plainLog, "estimator.episodes.discount=auto")
	wantError(t, err, 2, "discount", "is needed")
}

func TestALargeWorldNeedsFeatures(t *testing.T) {
	costly(t)
	t.Parallel()
	w, weights, table := world{worlds.Grid(20, 1)}, vec.Row{1, -0.5, 0.25, 0, 0.75}, &strings.Builder{}
	table.WriteString("state,action,f0,f1,f2,f3,f4\n")
	for pair := range w.Cost {
		f := make(vec.Row, 5)
		vec.Seed(2).Stream(pair, 0).Uniform(f)
		w.Cost[pair] = f.Dot(weights)
		fmt.Fprintf(table, "%d,%d,%v,%v,%v,%v,%v\n", pair/4, pair%4, f[0], f[1], f[2], f[3], f[4])
	}
	w.Rate = 5
	log := w.learn(1, 100, false)
	_, err := fitEpisodes(t, log)
	wantError(t, err, 2, "features", "limit of 640")
	params := must(fitEpisodes(t, log, "estimator.episodes.features="+write(t, "f.csv", table.String()))).Result.Estimators["episodes"].Params
	for k, weight := range weights {
		p := params[fmt.Sprint("f", k)]
		within(t, "a weight", p.Value[0], w.Rate*weight, 4*float64(p.SE[0]))
		between(t, "its standard error", p.SE[0], 0, 0.5)
	}
}

func TestAMismatchOfSchemasIsRefused(t *testing.T) {
	t.Parallel()
	for set, part := range map[string]string{
		"estimator.mdp={}": "use [estimator.episodes]", "learner.observe=gradients": "columns episode, state and action", "sampler.psgld={}": "reads θ and g",
	} {
		_, err := try(t, "episodes", options(t, set, "problem.mdp.weight_decay=0.1", "learner.episodes=1"))
		wantError(t, err, 2, part)
	}
}

// Here neither a baseline nor a pinned logit explains the episodes better by itself.
func TestABaselineAndAPinnedLogitAreFoundTogether(t *testing.T) {
	t.Parallel()
	r := run(t, "episodes", "learner.step_size=0.5")
	between(t, "the correlation", r.MDP.Correlation, 0.97, 1)
	if fit := r.Estimators["episodes"]; slices.Contains(codes(fit.Warnings), "wrong-learner") || !strings.Contains(fit.Model, "baseline") {
		t.Error(fit.Model, fit.Warnings)
	}
}

func TestAnEpisodeMayNotLackItsSecondStep(t *testing.T) {
	t.Parallel()
	log := write(t, "log.csv", "episode,step,state,action\n0,0,a,x\n0,2,a,x\n0,3,a,y\n")
	_, err := try(t, fmt.Sprintf("[learner]\nfile = %q\n[estimator.episodes]\ndiscount = 0.9", log), options(t))
	wantError(t, err, 2, "lacks the steps between 0 and 2")
}

func TestNearlyEqualActionsAreNamed(t *testing.T) {
	t.Parallel()
	log := write(t, "log.csv", "episode,state,action\n"+strings.Repeat("0,a,up\n0,a,down\n", 100)+"1,a,Up\n")
	var notices []string
	o := options(t)
	o.Notice = func(text string) { notices = append(notices, text) }
	try(t, fmt.Sprintf("[learner]\nfile = %q\n[estimator.episodes]\ndiscount = 0.9", log), o)
	if !strings.Contains(fmt.Sprint(notices), `"up" and "Up" are nearly the same`) {
		t.Error(notices)
	}
}
