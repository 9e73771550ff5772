package framework_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/qsim-project/qsim/framework/vec"
)

func spoilt(spoil func(iterate func(run, step int) vec.Row)) descent {
	d := plain(2, wells)
	d.spoil = spoil
	return d
}

func TestEachFlawOfALogDrawsItsWarning(t *testing.T) {
	costly(t)
	still := func(g, _ vec.Row) { g.Fill(0) }
	for name, c := range map[string]struct {
		descent
		estimator, code, part string
		minima                int
	}{
		"a spiral": {plain(2, func(g, x vec.Row) { g[0], g[1] = x[0]+x[1], x[1]-x[0] }).of(60, 20), field, "not-a-gradient", "circle", 0},
		"descent-ascent": {plain(12, func(g, x vec.Row) {
			g[:6].AddScaled(x[6:], 0.2, x)
			g[6:].Affine(-1, x, 0)
		}), field, "not-a-gradient", "game", 0},
		"a twisted well": {plain(2, func(g, x vec.Row) {
			wells(g, x)
			g[0], g[1] = g[0]+x[1], g[1]-x[0]
		}), field, "not-a-gradient", "rotation", 0},
		"ascent":                 {plain(2, func(g, x vec.Row) { g.Affine(-1, x, 0) }), field, "maximising", "maximum", 0},
		"a straight valley":      {plain(2, func(g, x vec.Row) { g.Fill(x.Sum()) }), field, "flat-direction", "0.7", 0},
		"a ring":                 {plain(2, func(g, x vec.Row) { g.Affine(x.Dot(x)-1, x, 0) }), field, "flat-direction", "no one minimum", 0},
		"random walks":           {plain(2, still), field, "flat-direction", "2 of its 2", 0},
		"a walk as a polynomial": {plain(2, still).of(1, 2000), field + "\nmodel = 'polynomial'", "flat-direction", "2 of its 2", 0},
		"one random walk":        {plain(3, still).of(1, 2000), field, "flat-direction", "3 of its 3", 0},
		"a frozen coordinate": {spoilt(func(iterate func(int, int) vec.Row) {
			for k := range 300 * 21 {
				iterate(0, k)[1] = 0.5
			}
		}), field, "flat-direction", "never moved along 1 of its 2 directions (x1)", 2},
		"too plain a family": {plain(2, func(g, x vec.Row) { g[0], g[1] = 3*math.Sin(5*x[0]), 3*math.Sin(5*x[1]) }).of(60, 10), field + "\nmodel = 'quadratic'", "misfit", "auto", 0},
		"a wrong form":       {plain(2, wells), "[estimator.parametric]\nJ = 'k * dot(x, x)'\nunknown = {k = 1}", "misfit", "every term", 0},
		"an idle unknown":    {plain(1, func(g, x vec.Row) { g[0] = x[0] }), "[estimator.parametric]\nJ = 'k * x^2 + c'\nunknown = {k = 1, c = 1}", "flat-direction", "determine c:", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, _ := c.fit(t, 1, c.estimator)
			wantWarning(t, e.Warnings, c.code, c.part)
			if len(e.Minima) != c.minima {
				t.Error("the minima are", e.Minima)
			}
		})
	}
}

func TestAMinimumOutsideTheDataIsNotReported(t *testing.T) {
	t.Parallel()
	if e, _ := plain(2, func(g, x vec.Row) { g.Affine(0.1, x, -3) }).fit(t, 1, field); len(e.Minima) > 0 {
		t.Error(e.Minima)
	}
}

func TestWildRowsAreNamedAndDoNotMoveTheFit(t *testing.T) {
	costly(t)
	t.Parallel()
	clean, _ := plain(2, wells).fit(t, 1, field)
	for part, spoil := range map[string]func(func(int, int) vec.Row){
		"run 5 at step 7, where x1 is 1234": func(iterate func(int, int) vec.Row) { iterate(5, 7)[1] = 1234 },
		"run 5 around step":                 func(iterate func(int, int) vec.Row) { iterate(5, 7)[1] += 3 },
		"all of run 9": func(iterate func(int, int) vec.Row) {
			for step := range 20 {
				iterate(9, step+1).Affine(-3, iterate(9, step), 0)
			}
		},
	} {
		e, out := spoilt(spoil).fit(t, 1, field)
		wantWarning(t, e.Warnings, "wild-rows", part)
		wantWells(t, e, 0.05)
		within(t, "the depth", e.Minima[1].Cost, float64(clean.Minima[1].Cost), float64(clean.Minima[1].CostSE)/3)
		if all := codes(out.Result.Learner.Warnings); all != nil {
			t.Error("the log is also blamed for", all)
		}
	}
}

// A study fits one kind of clean log on many seeds.
type study struct {
	descent
	estimator string
	params    map[string][]float64 // the true values
	slow      bool
}

func studies(t *testing.T) map[string]study {
	penalised := newClassifier(569, 31, 1, 0.05, 0.02)
	return map[string]study{
		"wells":                  {plain(2, wells), field, map[string][]float64{"x[0]^4": {0.5}, "x[0]^2": {-0.75}, "x[0] * x[1]": {-1}, "x[1]^2": {1}, "x[0]": {0.1}}, false},
		"a bump of unknown form": {plain(2, bumpField), field, nil, false},
		"a bump of known form":   {plain(2, bumpField), bump, map[string][]float64{"h": {1.5}, "k": {0.8}, "m": {0.5, -0.25}}, false},
		"penalties at N = 31":    {penalised.descent(1, 1000, 0.1), penalised.form(t), map[string][]float64{"l2": {0.05}, "l1": {0.02}}, true},
		"no model at N = 31":     {newClassifier(569, 31, 1, 0.1, 0).descent(200, 300, 0.5), field, nil, true},
	}
}

func (s study) run(t *testing.T, seeds int) (params, gradients tally, warned float64) {
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { // so that each log is deleted in its turn
			e, out := s.fit(t, 100+seed, s.estimator)
			if len(e.Warnings) > 0 {
				t.Log(e.Warnings)
				warned++
			}
			for name, truth := range s.params {
				if p, ok := e.Params[name]; ok {
					for k, want := range truth {
						params.add(float64(p.Value[k]), float64(p.SE[k]), want)
					}
				} else {
					params.count += float64(len(truth)) // a term that was missed is not covered
				}
			}
			if s.runs > 1 {
				gradients.addGradients(t, s.descent, seed, out.Dir)
			}
		})
	}
	return params, gradients, warned
}

func TestIntervalsCoverOverAHundredSeeds(t *testing.T) {
	long(t)
	for name, s := range studies(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			params, gradients, warned := s.run(t, 100)
			between(t, "clean logs that warn", warned, 0, 5)
			if s.params != nil {
				between(t, "the params' coverage", params.coverage(), 0.88, 1)
				between(t, "their mean error over the rms", params.caution(), 0, 1.5)
			}
			if s.runs > 1 {
				between(t, "∇J's coverage", gradients.coverage(), 0.8, 1)
				between(t, "its mean error over the rms", gradients.caution(), 0, 1.5)
			}
		})
	}
}

func TestIntervalsCoverOverAFewSeeds(t *testing.T) {
	costly(t)
	for name, s := range studies(t) {
		if s.slow {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, gradients, warned := s.run(t, 4)
			between(t, "clean logs that warn", warned, 0, 1)
			between(t, "∇J's coverage", gradients.coverage(), 0.8, 1)
			// Against a truth that is 20% too steep, the same intervals fail.
			_, out := s.fit(t, 100, s.estimator)
			var wrong tally
			truth := s.gradient
			s.gradient = func(g, x vec.Row, rng *rand.Rand) {
				truth(g, x, rng)
				g.Affine(1.2, g, 0)
			}
			wrong.addGradients(t, s.descent, 0, out.Dir)
			between(t, "the coverage of a wrong ∇J", wrong.coverage(), 0, 0.7)
		})
	}
}

func TestOneRunsIntervalsCover(t *testing.T) {
	costly(t)
	t.Parallel()
	// The minimum is near round numbers, and the first few steps say most of what is known of the curvature.
	d := plain(1, func(g, x vec.Row) { g[0] = x[0] - 7.013 }).of(1, 3000)
	d.rate, d.noise = 0.05, 0.3
	var place, curvature tally
	for seed := range 12 {
		e, _ := d.fit(t, seed, field)
		m := e.Minima[0]
		place.add(float64(m.At[0]), float64(m.AtSE[0]), 7.013)
		curvature.add(float64(m.Curvatures[0]), float64(m.CurvaturesSE[0]), 1)
	}
	between(t, "the place's mean error over the rms", place.caution(), 0.6, 2)
	between(t, "the curvature's", curvature.caution(), 0.6, 2)
}

func TestAWrongMomentumAndADivergedLogAreNamed(t *testing.T) {
	t.Parallel()
	_, out := plain(2, wells).of(30, 60).fit(t, 1, "momentum = 0.9\n"+field+"\nmodel = 'quadratic'")
	wantWarning(t, out.Result.Learner.Warnings, "optimiser-memory", "Lower learner.momentum")
	_, err := try(t, plain(70, func(g, x vec.Row) { g.Affine(125, x, 0) }).of(1, 800).scenario(t, 1, field), options(t))
	wantError(t, err, 1, "run 0, which diverges")
}
