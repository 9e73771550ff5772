package fokkerplanck

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// The expected distances come from an independent solver that integrates by Gauss-Hermite nodes.
func TestForecastOfTheLaw(t *testing.T) {
	const well = "(x^2 - 1)^2 + 0.3 * x"
	for _, c := range []struct {
		j             string
		s, delta, eps float64
		want          [4]float64
	}{
		{"(x - 0.5)^2 / 2", 1.5, 0.1, 0.05, [4]float64{0.718, 0.487, 0.332, 0.229}},
		{well, 1, 0.1, 0.02, [4]float64{0.565, 0.377, 0.127, 0.081}},
		{well, 1, 0.4, 0.02, [4]float64{0.516, 0.318, 0.212, 0.200}},
	} {
		p, _ := problem.New(problem.Spec{Dim: 1, Beta: 2, J: c.j, Restart: problem.LawSpec{SD: []float64{c.s}}})
		kernel, _ := problem.NewKernel(problem.Formula{Source: "gaussian"}, 1)
		gibbs, _ := reference.Gibbs(reference.TargetOf(p))
		start := make(vec.Row, 1<<16)
		for k := range start {
			start[k] = p.Restart.Quantile(0, (float64(k)+0.5)/float64(len(start)))
		}
		m := New(Run{Cost: p.Cost, Beta: 2, Pi: p.Restart, Kernel: kernel, Delta: []float64{c.delta}, Eps: []float64{c.eps}, Noise: []float64{0.25}, Start: []vec.Row{start}})
		for k, steps := range []int{250, 750, 3000, 12000} {
			m.Advance(steps, 200)
			got := wasserstein.Exact(vec.BlockOf(1, 1<<16, m.Quantiles(0, 1<<16)), gibbs.Dense)
			t.Logf("%.4f", got-c.want[k])
			if !(math.Abs(got-c.want[k]) < 0.01) {
				t.Errorf("%s with Δ = %v, at checkpoint %d: %.4f, want %v", c.j, c.delta, k, got, c.want[k])
			}
		}
	}
}
