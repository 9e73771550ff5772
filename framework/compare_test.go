package framework_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/vec"
)

func verdict(t *testing.T, a, b *framework.Outcome) string {
	t.Helper()
	c := must(framework.Compare(a.Dir, b.Dir, "", options(t)))
	t.Logf("p = %.2g at %d points: %s", c.P, c.Points, c.Reason)
	return c.Verdict
}

func TestCompareTellsCostsApart(t *testing.T) {
	t.Parallel()
	// Each case fits one seed, with one of the cost's weights times a factor.
	cases := map[string]func(seed int, factor float64) *framework.Outcome{
		"a known form": func(seed int, factor float64) *framework.Outcome {
			s, form := decaying(t, always(0.05*factor))
			return s.run(t, seed, form)
		},
	}
	for name, cost := range planeCosts {
		cases[name] = func(seed int, factor float64) *framework.Outcome {
			return moved(cost, always(0), always(factor)).run(t, seed, field)
		}
	}
	for name, fit := range cases {
		t.Run(name, func(t *testing.T) {
			if name != "wells" {
				costly(t)
			}
			n, calm, told := seeds(1, 100), 0, 0
			for seed := range n {
				first := fit(3*seed, 1)
				if verdict(t, first, fit(3*seed+1, 1)) == "same" {
					calm++
				}
				if verdict(t, first, fit(3*seed+2, 1.2)) == "different" {
					told++
				}
			}
			atLeast(t, "pairs with one cost that are called the same", calm, n, 0.95)
			atLeast(t, "pairs a fifth apart that are called different", told, n, 0.9)
		})
	}
}

func TestLogsThatShareNoGroundCannotBeCompared(t *testing.T) {
	t.Parallel()
	near := plain(2, func(g, x vec.Row) { copy(g, x) })
	far := near
	far.spoil = func(iterate func(run, step int) vec.Row) {
		for k := range far.runs * (far.steps + 1) {
			iterate(k/(far.steps+1), k%(far.steps+1))[0] += 30
		}
	}
	for _, estimator := range []string{field, "[estimator.parametric]\nJ = 'dot(x - m, x - m) / 2'\nunknown = {m = [0, 0]}"} {
		_, a := near.fit(t, 1, estimator)
		if _, b := far.fit(t, 2, estimator); verdict(t, a, b) != "cannot tell" {
			t.Error("they were compared")
		}
	}
}

func TestFitsToEpisodesAreComparedUpToTheirScale(t *testing.T) {
	costly(t)
	t.Parallel()
	fit := func(costs, seed int, rate float64) *framework.Outcome {
		w := worldOf("grid", costs)
		w.Rate = rate
		return must(fitEpisodes(t, w.learn(vec.Seed(seed), 100, true)))
	}
	first := fit(1, 1, 1)
	if got := []string{verdict(t, first, fit(1, 2, 0.5)), verdict(t, first, fit(2, 3, 1))}; !slices.Equal(got, []string{"same", "different"}) {
		t.Error(got)
	}
}

func TestASamplerCatchesUpWithAJump(t *testing.T) {
	costly(t)
	t.Parallel()
	r := run(t, "moving", "sampler.psgld={steps=8000, chains=64}")
	track := r.Samplers["multikernel"].Tracking
	after, _ := slices.BinarySearch(track.Steps, 4001)
	between(t, "W2 over the floor before the jump", track.W2[after-1]/track.Floor[after-1], 0, 2)
	between(t, "the same for the old draws, just after it", track.W2[after]/track.Floor[after], 10, 1000)
	between(t, "the same at the end", r.Samplers["multikernel"].W2.Value/r.Samplers["multikernel"].W2.Floor, 0, 2)
	// The mean closes its gap at the rate εβ/2 in each step of four, and is halfway after ln 2 of that.
	within(t, "the lag", track.Lag, math.Ln2*4/(0.005*4/2), 80)
	if th := r.Samplers["psgld"].Theorem; th.Verdict != "not evaluable" || !strings.Contains(th.Sentence, "depends on t") {
		t.Error(th)
	}
	_, err := try(t, "moving", options(t, "sampler.killed={}"))
	wantError(t, err, 2, "cannot follow a J that depends on t")
}
