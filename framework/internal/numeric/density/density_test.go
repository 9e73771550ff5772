package density

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/numeric/cores"
	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

func TestPeaksMissByAboutTheirErrors(t *testing.T) {
	for cost, minima := range map[string][]float64{
		"2 * (x^2 - 1)^2 + 0.6 * x": {-1.0356, 0.9601},
		"x^2 / 2":                   {0},
		"exp(x) - x":                {0},
	} {
		p, _ := problem.New(problem.Spec{Dim: 1, Beta: 1, J: cost})
		law, _ := reference.Gibbs(reference.TargetOf(p))
		var misses vec.Row
		for seed := range vec.Seed(40) {
			x := law.Draw(2048, seed)
			for k, peak := range NewMixture(x, FindWells(x), cores.New(1)).Peaks {
				misses = append(misses, (peak.At[0]-minima[k])/peak.SE[0])
			}
		}
		rms := math.Sqrt(misses.Dot(misses) / float64(len(misses)))
		t.Logf("%s: %.2f errors as a root mean square, and at most %.1f", cost, rms, max(misses.Max(), -misses.Min()))
		if rms < 0.6 || rms > 1.3 {
			t.Fail()
		}
	}
}
