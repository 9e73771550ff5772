package framework_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// A rule is given a gradient, the running mean and mean square of the gradients, and their count. It returns a step.
type rule func(g, mean, square, step float64) float64

func plainRule(g, _, _, _ float64) float64       { return 0.3 * g }
func momentumRule(_, mean, _, _ float64) float64 { return 0.5 * mean }

func adamRule(rate float64) rule {
	return func(_, mean, square, step float64) float64 {
		return rate * mean / (1 - math.Pow(0.9, step)) / math.Sqrt(square/(1-math.Pow(0.999, step)))
	}
}

// A practice is some runs of an optimiser, logged with their gradients.
type practice struct {
	rule             rule
	dim, runs, steps int
	spread           float64
	batches          func() func(g, w vec.Row, rng *rand.Rand) // called for each run
}

func (p practice) fit(t *testing.T, seed int) *result.Estimator {
	_, e := fitText(t, p.log(seed), field)
	return e
}

func (p practice) log(seed int) string {
	rng := rand.New(rand.NewPCG(uint64(seed), 19))
	var log strings.Builder
	fmt.Fprintln(&log, "run,step,"+strings.Join(append(folder.Numbered("w", p.dim), folder.Numbered("grad_w", p.dim)...), ","))
	for run := range p.runs {
		w, g, gradient := make(vec.Row, p.dim), make(vec.Row, p.dim), p.batches()
		for i := range w {
			w[i] = p.spread * rng.NormFloat64()
		}
		means, squares := make(vec.Row, p.dim), make(vec.Row, p.dim)
		for step := range p.steps {
			gradient(g, w, rng)
			fmt.Fprintf(&log, "%d,%d,%s\n", run, step, commas(slices.Concat(w, g)))
			for i, v := range g {
				means[i], squares[i] = 0.9*means[i]+0.1*v, 0.999*squares[i]+0.001*v*v
				w[i] -= p.rule(v, means[i], squares[i], float64(step+1))
			}
		}
	}
	return log.String()
}

// A supple model of a dozen runs can hide the epochs of a shuffled log, and mimic them in another.
func TestEpochsAreSeenOnlyWhereTheyAre(t *testing.T) {
	costly(t)
	t.Parallel()
	rng, c := rand.New(rand.NewPCG(3, 19)), classifier{classes: 1}
	for range 608 {
		x := vec.Row{rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), 1}
		chance := 1 / (1 + math.Exp(-x.Dot(vec.Row{1, -1, 0.5, 0, 0.3})))
		c.features, c.labels = append(c.features, x), append(c.labels, int(chance+rng.Float64()))
	}
	drawn := func() func(g, w vec.Row, rng *rand.Rand) { return c.gradient }
	swinging := func(_, mean, _, _ float64) float64 { return 10 * mean }
	for name, test := range map[string]struct {
		practice
		shuffled bool
	}{
		"shuffled, from close starts": {practice{plainRule, 5, 12, 190, 0.3, c.inEpochs}, true},
		"Adam from far starts":        {practice{adamRule(0.02), 5, 12, 190, 2, drawn}, false},
		"momentum that swings":        {practice{swinging, 5, 60, 40, 1, drawn}, false},
	} {
		n, right := seeds(2, 30), 0
		for seed := range n {
			e := test.fit(t, seed)
			seen := strings.Contains(e.Note, "shuffled") || slices.Contains(codes(e.Warnings), "shuffled-epochs")
			if seen == test.shuffled && len(e.Changes) == 0 {
				right++
			}
		}
		atLeast(t, name+": logs that are read rightly", right, n, 0.9)
	}
}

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
	for name, rule := range map[string]rule{"sgd": plainRule, "momentum": momentumRule, "adam": adamRule(0.05)} {
		n, right := seeds(1, 30), 0
		for seed := range n {
			e := practice{rule: rule, dim: 3, runs: 12, steps: 160, spread: 0.5, batches: c.inEpochs}.fit(t, seed)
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

func TestAJumpIsFoundInShuffledEpochs(t *testing.T) {
	costly(t)
	t.Parallel()
	before, after := newClassifier(512, 3, 1, 0.05, 0), newClassifier(512, 3, 1, 0.1, 0)
	jumping := func() func(g, w vec.Row, rng *rand.Rand) {
		step, early, late := 0, before.inEpochs(), after.inEpochs()
		return func(g, w vec.Row, rng *rand.Rand) {
			if step++; step <= 96 {
				early(g, w, rng)
			} else {
				late(g, w, rng)
			}
		}
	}
	for name, estimator := range map[string]string{"field": field, "parametric": before.formAround(t, ridge, "l2 = 0.01")} {
		n, found := seeds(1, 10), 0
		for seed := range n {
			_, e := fitText(t, practice{plainRule, 3, 12, 192, 1, jumping}.log(seed), estimator)
			if slices.ContainsFunc(e.Changes, func(c result.Change) bool { return c.Step > 90 && c.Step < 102 }) {
				found++
			} else {
				t.Log(name, seed, e.Changes, codes(e.Warnings))
			}
		}
		atLeast(t, name+": jumps found within 5 steps", found, n, 0.9)
	}
}

const ridge = "LOSS + l2 * dot(x, x) / 2"

// With few weights, the bias of shuffled epochs could pass for a wrong formula, or for a change of cost.
func TestAFormulaIsJudgedFairlyInShuffledEpochs(t *testing.T) {
	costly(t)
	t.Parallel()
	c := newClassifier(512, 3, 1, 0.05, 0)
	drawn := func() func(g, w vec.Row, rng *rand.Rand) { return c.gradient }
	lasso := newClassifier(512, 3, 1, 0.05, 0.05)
	right, stretchy, halved := c.formAround(t, ridge, "l2 = 0.01"), c.formAround(t, "k * "+ridge, "k = 2, l2 = 0.01"), c.formAround(t, "0.5 * "+ridge, "l2 = 0.01")
	for name, test := range map[string]struct {
		practice
		form  string
		wrong bool
	}{
		"the right formula":             {practice{plainRule, 3, 12, 320, 1, c.inEpochs}, right, false},
		"the right formula, one run":    {practice{plainRule, 3, 1, 960, 1, c.inEpochs}, right, false},
		"the right formula, momentum":   {practice{momentumRule, 3, 12, 320, 1, c.inEpochs}, right, false},
		"the right formula, Adam":       {practice{adamRule(0.05), 3, 12, 320, 1, c.inEpochs}, right, false},
		"the right formula, no epochs":  {practice{plainRule, 3, 1, 960, 1, drawn}, right, false},
		"an unknown factor":             {practice{plainRule, 3, 12, 320, 1, c.inEpochs}, stretchy, false},
		"an unknown factor, one run":    {practice{plainRule, 3, 1, 960, 1, c.inEpochs}, stretchy, false},
		"a missing term":                {practice{plainRule, 3, 4, 320, 0.3, lasso.inEpochs}, right, true},
		"half the loss":                 {practice{plainRule, 3, 12, 320, 1, c.inEpochs}, halved, true},
		"half the loss, in three runs":  {practice{plainRule, 3, 3, 320, 1, c.inEpochs}, halved, true},
		"half the loss, with no epochs": {practice{plainRule, 3, 1, 960, 1, drawn}, halved, true},
	} {
		n, judged := seeds(2, 30), 0
		for seed := range n {
			_, e := fitText(t, test.log(seed), test.form)
			l2 := e.Params["l2"]
			accepted := len(e.Warnings) == 0 && len(e.Changes) == 0 && math.Abs(float64(l2.Value[0])-0.05) < 4*float64(l2.SE[0])
			if test.wrong && slices.Contains(codes(e.Warnings), "misfit") || !test.wrong && accepted {
				judged++
			} else {
				t.Log(name, seed, l2, e.Changes, codes(e.Warnings))
			}
		}
		atLeast(t, name+": logs that are judged rightly", judged, n, 0.9)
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
