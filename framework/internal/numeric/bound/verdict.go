package bound

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// NotEvaluable returns the verdict for a run to which the theorem cannot be applied.
func NotEvaluable(cause error) *result.Theorem {
	unknown := result.Number(math.NaN())
	return &result.Theorem{
		Verdict: "not evaluable", Sentence: fmt.Sprintf("The theorem cannot be evaluated (%v).", cause),
		Log10Bound: unknown, Trivial: unknown, Resolution: unknown,
	}
}

// Judge gives the verdict on a run whose chains ended at x, at the distance w from the Gibbs law.
// It also returns the bound's natural logarithm as a function of the step.
func (s *Setting) Judge(run *Run, x vec.Block, w float64) (*result.Theorem, func(step int) float64) {
	b, err := s.Bound(run)
	if err != nil {
		return NotEvaluable(err), nil
	}
	lnU := b.lnBound
	curve := func(step int) float64 {
		if b.equation == "(3.7)" {
			return lnU
		}
		_, first, second := b.bound59(math.Log(float64(step)), math.Log(b.inputs["run_eps"]), math.Log(b.inputs["run_gamma"]))
		return lse(first, second)
	}
	t := &result.Theorem{Equation: b.equation, Bound: b.Bound, Resolution: result.Number(math.NaN())}
	lengths := norms(x)
	trivial := math.Sqrt(lengths.Dot(lengths)/float64(x.Len)) + float64(b.Trivial)/2
	t.Log10Bound, t.Trivial = log10(lnU), result.Number(trivial)
	for _, check := range b.Checks {
		if unmet(check) {
			t.Unmet = append(t.Unmet, check.Name)
		}
	}
	vacuous, u, r := lnU >= math.Log(trivial), Power(lnU), 0.0
	if t.Unmet == nil && (!vacuous || math.Log(w) > lnU) {
		r = resolution(x)
		if s.gibbs.Approximate {
			r += resolution(s.gibbs.Draw(x.Len, 0))
		}
		t.Resolution = result.Number(r)
	}
	switch {
	case t.Unmet != nil:
		anyway := ""
		if vacuous {
			anyway = ", which is vacuous anyway"
		}
		t.Verdict, t.Sentence = "hypotheses not met", fmt.Sprintf(
			"The theorem says nothing about this run, which does not meet %s. Its bound would be %s%s.",
			strings.Join(t.Unmet, ", "),
			u,
			anyway,
		)
	case w > r && math.Log(w-r) > lnU:
		t.Verdict, t.Sentence = "violated", fmt.Sprintf(
			"The run meets the hypotheses, "+result.Waived+", yet W2 = %.2g exceeds the bound of %s. That refutes the theorem as so read.",
			w,
			u,
		)
	case vacuous:
		t.Verdict, t.Sentence = "holds but vacuous", fmt.Sprintf(
			"W2 = %.2g is not shown to exceed the bound of %s, but the trivial bound is only %.2g.",
			w,
			u,
			trivial,
		)
	case math.Log(w+r) <= lnU:
		t.Verdict, t.Sentence = "holds", fmt.Sprintf("W2 = %.2g is within the bound of %s, which beats the trivial bound of %.2g.", w, u, trivial)
	default:
		t.Verdict, t.Sentence = "inconclusive", fmt.Sprintf("W2 = %.2g is within its own resolution, %.2g, of the bound of %s; add chains.", w, r, u)
	}
	return t, curve
}

// resolution returns the 99th percentile of W2 between a sample and 200 resamples of it. Above one
// dimension it takes 512 points, which errs on the large side.
func resolution(x vec.Block) float64 {
	most := 512
	if x.Dim == 1 {
		most = 1 << 15
	}
	x = x.Slice(0, min(x.Len, most))
	distances, picks := make([]float64, 200), make([]int, x.Len)
	for k := range distances {
		rng := vec.Seed(0).For("resolution").Rand(k, 0)
		for j := range picks {
			picks[j] = rng.IntN(x.Len)
		}
		distances[k] = wasserstein.Exact(x, x.Pick(picks))
	}
	slices.Sort(distances)
	return distances[197]
}
