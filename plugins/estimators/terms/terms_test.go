package terms

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/plugin"
)

// A loop makes up the gradients of two terms, a and b, on three tensors.
type loop struct {
	// gradient returns one number of a tensor's gradient, from those of the terms and of θ.
	gradient  func(step int, tensor string, a, b, theta float64) float64
	precision float64
	alike     bool // b is twice a
}

func products(vectors ...[]float64) (g gram) {
	for i, a := range vectors {
		g = append(g, nil)
		for _, b := range vectors[:i+1] {
			g[i] = append(g[i], floats.Dot(a, b))
		}
	}
	return g
}

func (l loop) line(rng *rand.Rand, step int) string {
	r := record{Step: step, Terms: []string{"a", "b"}, Expected: map[string]float64{"a": 1, "b": 0.3}, Batches: 1}
	r.Precision, r.Factors = max(l.precision, 6e-8), map[string]float64{"the batch size": 64}
	for _, name := range []string{"first", "second", "third"} {
		var g, a, b, theta, signs [50]float64
		for j := range g {
			a[j], b[j], theta[j] = rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()
			if b[j] += a[j] / 2; l.alike {
				b[j] = 2 * a[j]
			}
			signs[j] = math.Copysign(1, theta[j])
			g[j] = l.gradient(step, name, a[j], b[j], theta[j]) * (1 + r.Precision*(2*rng.Float64()-1))
		}
		r.Tensors = append(r.Tensors, tensor{Name: name, Products: products(g[:], a[:], b[:], theta[:], signs[:]), Noise: []float64{0, 0}})
	}
	line, _ := json.Marshal(r)
	return string(line)
}

func (l loop) fit(t *testing.T, seed uint64) (fit plugin.Fit, said string) {
	t.Helper()
	a, rng := &audit{}, rand.New(rand.NewPCG(seed, 0))
	for step := range 10 {
		if err := a.Observe(t.Context(), plugin.Rows{Step: []int{step}, Records: []string{l.line(rng, step)}}); err != nil {
			t.Fatal(err)
		}
	}
	fit, err := a.Fit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	sentences := slices.Clone(fit.Params.Missed)
	for _, w := range fit.Warnings {
		sentences = append(sentences, w.Code+": "+w.Text)
	}
	return fit, strings.Join(sentences, "\n")
}

func weighing(w float64) func(int, string, float64, float64, float64) float64 {
	return func(_ int, _ string, a, b, _ float64) float64 { return a + w*b }
}

func TestSoundLoopsGiveTheirWeightsInEachPrecision(t *testing.T) {
	for seed := range uint64(60) {
		precision := []float64{0x1p-24, 0x1p-11, 0x1p-8}[seed%3]
		fit, said := loop{gradient: weighing(0.3), precision: precision}.fit(t, seed)
		b := fit.Params.Params["b"]
		if said != "" || fit.Params.Changes != nil || !(math.Abs(float64(b.Value[0]-0.3)) < 3*float64(b.SE[0])) || b.SE[0] > 0.003 {
			t.Errorf("seed %d: b = %v: %s", seed, b, said)
		}
	}
}

func TestEachFaultHasItsSentence(t *testing.T) {
	for want, l := range map[string]loop{
		"b weighs 19.2, where 0.3 was expected: that is 64 times, the batch size.": {gradient: weighing(19.2)},
		"that is 1/64 of it, and 64 is the batch size":                             {gradient: weighing(0.3 / 64)},
		"its weight is applied twice":                                              {gradient: weighing(0.09)},
		"b weighs 0.315, where 0.3 was expected: that is 1.05 times":               {gradient: weighing(0.315), precision: 0x1p-8},
		"terms-alike: a and b cannot be told apart":                                {gradient: weighing(0.3), alike: true},
		"L2 penalty of 0.01 Σθ² on first, second and third": {
			gradient: func(_ int, _ string, a, b, theta float64) float64 { return a + 0.3*b + 0.02*theta },
		},
		"b weighs 0.6 at step 7, where 0.3 was expected": {
			gradient: func(step int, _ string, a, b, _ float64) float64 { return a + 0.3*b*float64(1+step/7) },
		},
		"uneven-term: b weighs 0 in third, but 0.3 in": {
			gradient: func(_ int, name string, a, b, _ float64) float64 {
				return a + map[string]float64{"first": 0.3, "second": 0.3}[name]*b
			},
		},
	} {
		if _, said := l.fit(t, 1); !strings.Contains(said, want) {
			t.Errorf("want %q, in: %s", want, said)
		}
	}
}

func TestWhatIsUnexplainedIsPlacedAndTheWeightsAreWithheld(t *testing.T) {
	fit, said := loop{gradient: func(step int, name string, a, b, theta float64) float64 {
		if name == "second" && step >= 2 {
			a += 0.01 * theta * theta
		}
		return a + 0.3*b
	}}.fit(t, 1)
	left := fit.Params.Unexplained
	if !strings.Contains(said, "8 of 10 audited steps, first at step 2") || fit.Params.Params["a"].Value[0].Known() {
		t.Error(said, fit.Params.Params)
	}
	if left.Parts[0] != "second" || left.Percent[0][1] != 0 || left.Percent[0][2] < 5*left.Percent[1][2] {
		t.Error(left)
	}
}

func FuzzLine(f *testing.F) {
	f.Add(loop{gradient: weighing(1)}.line(rand.New(rand.NewPCG(1, 0)), 0))
	f.Add(`{"terms": ["a"], "tensors": [{"held": false, "noise": [0], "products": [[0], [0, 0], [0, 0, 0], [0, 0, 0, 0]]}]}`)
	f.Add(`{"terms": ["a"], "tensors": [{"noise": [1e300], "products": [[1e308], [1, -1], [0, 0, 0], [0, 0, 0, 0]]}]}`)
	f.Add(`{"terms": ["a"], "unstepped": true, "rates": {"used": [1]}}`)
	f.Fuzz(func(t *testing.T, line string) {
		a := &audit{}
		if a.Observe(t.Context(), plugin.Rows{Step: []int{0}, Records: []string{line}}) != nil {
			return
		}
		fit, err := a.Fit(t.Context())
		if _, errJSON := json.Marshal(fit); err != nil || errJSON != nil {
			t.Error(err, errJSON)
		}
	})
}
