package main

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/worlds"
)

//go:embed episodes.py
var logel []byte

const episodesScenario = `[problem.mdp]
table = "world.csv"
discount = %v
%s
[restart]
sd = 0
[learner]
observe = "episodes"
agents = 1
episodes = 100
run_length = 100
horizon = %d
step_size = %v
`

// episodes compares the correlation of the fitted advantages with LOGEL's, on the same 10,000 episodes.
func (b bench) episodes() {
	if !strings.Contains("episodes", *only) {
		return
	}
	const seeds = 10
	b.write("episodes.py", logel)
	fmt.Println("\n| mean correlation with the true advantages | qsim | LOGEL | seeds that qsim wins |\n|---|--:|--:|--:|")
	for _, name := range []string{"5×5 grid", "frozen lake"} {
		var ours, theirs, wins float64
		for seed := range seeds {
			w, start := worlds.Grid(5, vec.Seed(seed)), ""
			if name == "frozen lake" {
				w, start = worlds.Lake(), "start = 0"
			}
			b.write("world.csv", []byte(w.Table()))
			b.write("world.toml", fmt.Appendf(nil, episodesScenario, w.Discount, start, w.Horizon, w.Rate))
			fitted := b.run(fmt.Sprint(b.path("world.toml"), " --json --save-stream --seed ", seed)).MDP.Correlation
			rival := b.command(*python, b.path("episodes.py"), b.runFolder()+"/stream/log.csv", b.path("world.csv"), fmt.Sprint(w.Discount)).Correlation
			if ours, theirs = ours+fitted/seeds, theirs+rival/seeds; fitted > rival {
				wins++
			}
		}
		fmt.Printf("| %s | %.3f | %.3f | %v of %d |\n", name, ours, theirs, wins, seeds)
	}
}

// agents trains stable-baselines3's agents, and compares the fitted policies with counting their late actions.
func (b bench) agents() {
	if *only != "agents" { // it takes ten minutes, so it must be asked for
		return
	}
	python := []string{"env", "PYTHONPATH=plugins/python", "QSIM_EXECUTABLE=" + b.path("qsim"), *python, "-B"}
	b.command(append(python, "cmd/qsim-bench/agents.py", b.path("logs"), "41", "42", "43")...)
	fmt.Printf("\n%s", b.command(append(python, "cmd/qsim-bench/agents_score.py", b.path("logs"))...).output)
}

// states measures how the cost of an observation grows with an MDP's size. Two lengths of stream take the start and the report out.
func (b bench) states() {
	if !strings.Contains("states", *only) {
		return
	}
	fmt.Println("\n| CPU microseconds for an observation | more states | fewer states | ratio |\n|---|--:|--:|--:|")
	each := func(states int) float64 {
		b.write("world.csv", []byte(worlds.Scattered(states, 1)))
		b.write("world.toml", []byte("[problem.mdp]\ntable = 'world.csv'\n"))
		cpu := func(steps int) float64 {
			return b.run(fmt.Sprint(b.path("world.toml"), " --samples-only --set learner.steps=", steps)).cpu
		}
		steps := 10_000 / states
		return (cpu(3*steps) - cpu(steps)) / float64(2*steps*256) * 1e6
	}
	for _, states := range []int{25, 100} {
		fmt.Printf("| %d against %d states | %s |\n", 10*states, states, compare(func() (float64, float64) { return each(10 * states), each(states) }))
	}
}
