package framework_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
)

// The bias of shuffled epochs is removed by following the learner's path without its noise, which must not assume plain descent.
func TestShuffledEpochsWithAnyOptimiser(t *testing.T) {
	costly(t)
	t.Parallel()
	c := newClassifier(512, 3, 1, 0.05, 0)
	best, g := make(vec.Row, 3), make(vec.Row, 3)
	for range 2000 {
		c.gradient(g, best, nil)
		best.AddScaled(best, -1, g)
	}
	hessian := mat.NewSymDense(3, nil)
	for i := range 3 {
		nudged := slices.Clone(best)
		nudged[i] += 1e-5
		c.gradient(g, nudged, nil)
		for k, v := range g {
			hessian.SetSym(i, k, v/1e-5)
		}
	}
	var spectrum mat.EigenSym
	spectrum.Factorize(hessian, false)
	curvatures := spectrum.Values(nil)
	// Each rule is given its running mean and mean square of the gradients, and returns a step.
	for name, rule := range map[string]func(g, mean, square, step float64) float64{
		"sgd":      func(g, _, _, _ float64) float64 { return 0.3 * g },
		"momentum": func(_, mean, _, _ float64) float64 { return 0.5 * mean },
		"adam": func(_, mean, square, step float64) float64 {
			return 0.05 * mean / (1 - math.Pow(0.9, step)) / math.Sqrt(square/(1-math.Pow(0.999, step)))
		},
	} {
		n, right := seeds(1, 10), 0
		for seed := range n {
			rng := rand.New(rand.NewPCG(uint64(seed), 19))
			var log strings.Builder
			log.WriteString("run,step,w0,w1,w2,grad_w0,grad_w1,grad_w2\n")
			for run := range 12 {
				w, gradient := vec.Row{rng.NormFloat64() / 2, rng.NormFloat64() / 2, rng.NormFloat64() / 2}, c.inEpochs()
				var means, squares [3]float64
				for step := range 160 {
					gradient(g, w, rng)
					fmt.Fprintf(&log, "%d,%d,%v,%v,%v,%v,%v,%v\n", run, step, w[0], w[1], w[2], g[0], g[1], g[2])
					for i, v := range g {
						means[i], squares[i] = 0.9*means[i]+0.1*v, 0.999*squares[i]+0.001*v*v
						w[i] -= rule(v, means[i], squares[i], float64(step+1))
					}
				}
			}
			e := run(t, fmt.Sprintf("[learner]\nfile = %q\n%s", write(t, "log.csv", log.String()), field)).Estimators["field"]
			// Adam's path cannot always be foreseen. A warning then says that the curvatures are too steep.
			warned := name == "adam" && slices.Equal(codes(e.Warnings), []string{"shuffled-epochs"})
			found := len(e.Minima) == 1 && len(e.Changes) == 0 && (warned || len(e.Warnings) == 0 && strings.Contains(e.Note, "shuffled"))
			for i := 0; found && i < 3; i++ {
				m := e.Minima[0]
				placed := math.Abs(float64(m.At[i])-best[i]) < 4*float64(m.AtSE[i]) && m.AtSE[i] < 0.05
				found = placed && (warned || math.Abs(math.Log(float64(m.Curvatures[i])/curvatures[i])) < math.Log(1.6))
			}
			if found {
				right++
			} else {
				t.Log(name, seed, best, e.Model, e.Changes, e.Minima, codes(e.Warnings))
			}
		}
		atLeast(t, name+": logs whose minimum is found", right, n, 0.9)
	}
}

// No quadratic can guide the rows of two wells.
func TestShuffledEpochsInTwoWells(t *testing.T) {
	t.Parallel()
	d := plain(2, wells).of(60, 160)
	var epoch []vec.Row
	d.noise, d.gradient = 0, func(g, x vec.Row, rng *rand.Rand) {
		if len(epoch) == 0 { // its 16 minibatches have noises that add up to 0
			for range 8 {
				noise := vec.Row{rng.NormFloat64(), rng.NormFloat64()}
				epoch = append(epoch, noise, vec.Row{-noise[0], -noise[1]})
			}
			rng.Shuffle(16, func(i, j int) { epoch[i], epoch[j] = epoch[j], epoch[i] })
		}
		wells(g, x)
		g.Add(g, epoch[0])
		epoch = epoch[1:]
	}
	e, _ := d.fit(t, 1, field)
	if len(e.Minima) != 2 || len(e.Changes) > 0 || len(e.Warnings) > 0 || !strings.Contains(e.Note, "shuffled") {
		t.Fatal(e.Minima, e.Changes, e.Warnings, e.Note)
	}
	for _, m := range e.Minima {
		slope := make(vec.Row, 2)
		wells(slope, vec.Row{float64(m.At[0]), float64(m.At[1])})
		between(t, "the true slope at a fitted minimum", math.Hypot(slope[0], slope[1]), 0, 4*float64(m.Curvatures[1]*max(m.AtSE[0], m.AtSE[1])))
	}
}
