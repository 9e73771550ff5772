package framework_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A slip is a way in which a learner's logistic regression departs a little from the formula that qsim is given.
type slip struct{ l1, dropout, classWeight float64 }

// unequalScales is logistic regression on features whose scales run from a half to two.
func unequalScales() classifier {
	rng, c := rand.New(rand.NewPCG(4, 30)), classifier{classes: 1, l2: 0.02}
	for range 512 {
		x := vec.Row{0.5 * rng.NormFloat64(), rng.NormFloat64(), 1.4 * rng.NormFloat64(), 2 * rng.NormFloat64(), 0.7 * rng.NormFloat64(), 1}
		chance := 1 / (1 + math.Exp(-x.Dot(vec.Row{1, -0.7, 0.5, 0.3, 0.2, 0.3})))
		c.features, c.labels = append(c.features, x), append(c.labels, int(chance+rng.Float64()))
	}
	return c
}

// batches returns the slipped gradient over batches of 32, in shuffled epochs or with replacement.
func (s slip) batches(c classifier, shuffled bool) func(g, w vec.Row, rng *rand.Rand) {
	var left []int
	return func(g, w vec.Row, rng *rand.Rand) {
		if len(left) == 0 {
			left = rng.Perm(len(c.labels))
		}
		for i, v := range w {
			g[i] = c.l2*v + math.Copysign(s.l1, v)
		}
		for _, row := range left[:32] {
			if !shuffled {
				row = rng.IntN(len(c.labels))
			}
			x, y := append(vec.Row{}, c.features[row]...), float64(c.labels[row])
			for i := range len(x) - 1 {
				if x[i] /= 1 - s.dropout; rng.Float64() < s.dropout {
					x[i] = 0
				}
			}
			g.AddScaled(g, (1+y*s.classWeight)*(1/(1+math.Exp(-x.Dot(w)))-y)/32, x)
		}
		left = left[32:]
	}
}

func TestASlightlyWrongFormulaGivesNoWrongNumber(t *testing.T) {
	costly(t)
	t.Parallel()
	c := unequalScales()
	form := c.formAround(t, ridge, "l2 = 0.01")
	for name, s := range map[string]slip{"none": {}, "L1": {l1: 0.003}, "dropout": {dropout: 0.1}, "a class weight": {classWeight: 0.2}} {
		n, right, warned := seeds(2, 20), 0, 0
		var errors []float64 // the levels were chosen on seeds below 100
		for seed := range n {
			shuffled := seed%2 == 0
			_, e := fitText(t, practice{plainRule, 6, 8, 320, 1, func() func(g, w vec.Row, rng *rand.Rand) { return s.batches(c, shuffled) }}.log(100+seed), form)
			l2 := e.Params["l2"]
			if miss := math.Abs(float64(l2.Value[0]) - c.l2); !(miss > 4*float64(l2.SE[0]) && miss > 0.05*c.l2) {
				right++
			}
			if len(e.Warnings) > 0 {
				warned++
			}
			errors = append(errors, float64(l2.SE[0]))
			t.Logf("%s, shuffled %v: %.3g %.110v", name, shuffled, l2, e.Warnings)
		}
		t.Log(name, "has a median error of", linalg.Median(errors))
		atLeast(t, name+": logs with no wrong number", right, n, 0.95)
		if s == (slip{}) {
			atLeast(t, "right formulas with no warning", n-warned, n, 0.95)
		}
	}
}
