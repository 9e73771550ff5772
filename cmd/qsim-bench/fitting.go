package main

import (
	_ "embed"
	"fmt"
	"math"
	"os"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/table"
)

//go:embed sindy.py
var sindy []byte

var fittedCosts = []struct{ name, j string }{
	{"double well", "(x[0]^2 - 1)^2 / 2 + x[0] / 10 + (x[1] - x[0] / 2)^2"},
	{"six-hump camel", "4 * x[0]^2 - 2.1 * x[0]^4 + x[0]^6 / 3 + x[0] * x[1] - 4 * x[1]^2 + 4 * x[1]^4"},
	{"curved valley", "(1 - x[0])^2 / 2 + (x[1] - x[0]^2)^2"},
	{"tilted bowl", "x[0]^2 + 0.8 * x[0] * x[1] + x[1]^2 / 2 - x[1] / 3"},
	{"two Gaussians", "-log(exp(-(x[0] - 1)^2 - (x[1] - 0.5)^2) + 0.6 * exp(-2 * (x[0] + 1)^2 - (x[1] + 0.5)^2))"},
	{"ripples", "dot(x, x) / 2 + 0.4 * cos(3 * x[0]) * cos(2 * x[1])"},
	{"logistic", "2 * softplus(2 * x[0] - x[1]) + 2 * softplus(-x[0] - 2 * x[1] + 1) + 0.1 * dot(x, x)"},
	{"ring", "2 * (sqrt(dot(x, x) + 0.1) - 1.2)^2 + x[0] / 4"},
}

// Each log is 300 runs of 20 steps of SGD.
const fittedScenario = `[problem]
dim = 2
J = %q
[restart]
sd = 0.8
[learner]
plugin = "sgd"
agents = 300
steps = 20
run_length = 20
step_size = 0.005
noise = 2
[estimator.field]
`

// fitting compares the error of the fitted ∇J with PySINDy's, at the points of other runs.
func (b bench) fitting() {
	if !strings.Contains("fitting", *only) {
		return
	}
	b.write("sindy.py", sindy)
	fmt.Println("\n| relative error of ∇J | qsim | PySINDy | ratio |\n|---|--:|--:|--:|")
	logs := 0.0
	for _, c := range fittedCosts {
		b.write("fit.toml", fmt.Appendf(nil, fittedScenario, c.j))
		scenario, seed := b.path("fit.toml"), 0
		pairs := make([][2]float64, *trials)
		for i := range pairs {
			stream := func(name string) string {
				seed++
				os.RemoveAll(b.path(name))
				b.qsim("run", scenario, "--seed", fmt.Sprint(seed), "--samples-only", "--save-stream", "--out", b.path(name))
				return b.path(name + "/stream/log.csv")
			}
			log, points := stream("fitted"), stream("fresh")
			b.write("truth.csv", b.qsim("eval", scenario, "--points", points).output)
			b.write("ours.csv", b.qsim("eval", b.path("fitted"), "--points", points).output)
			pairs[i] = [2]float64{
				gradientError(b.path("ours.csv"), b.path("truth.csv")),
				b.command(*python, b.path("sindy.py"), log, points, b.path("truth.csv")).Error,
			}
		}
		sides, ratio := summarise(pairs)
		median := pairs[(len(pairs)-1)/2]
		logs += math.Log(median[0] / median[1])
		fmt.Printf("| %s | %s | %s |\n", c.name, sides, ratio)
	}
	fmt.Printf("| geometric mean | | | %.2f |\n", math.Exp(logs/float64(len(fittedCosts))))
}

// gradientError compares two of qsim eval's tables, whose second and third columns are ∇J.
func gradientError(fitted, truth string) float64 {
	var gradients [2][]float64
	for i, path := range []string{fitted, truth} {
		all, err := table.Points(path)
		if err != nil {
			panic(err)
		}
		gradients[i] = all.Rows(1, 3).Flat()
	}
	return floats.Distance(gradients[0], gradients[1], 2) / floats.Norm(gradients[1], 2)
}
