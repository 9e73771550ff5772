package problem

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
)

func TestAJointLawHasItsExactIntegralAndMoments(t *testing.T) {
	const n = 1 << 15
	for _, c := range []struct {
		density                    string
		peak                       float64 // at the origin
		mean, variance, covariance float64 // of x[1], and between x[0] and x[1]
	}{
		{"exp(-(x[0]^2 - x[0] * x[1] + x[1]^2) / 1.5)", 1 / (2 * math.Pi * math.Sqrt(0.75)), 0, 1, 0.5},
		{"exp(-x[0]^2 / 2 - 2 * (x[1] - x[0]^2 / 4)^2)", 1 / math.Pi, 0.25, 0.375, 0},
		{"exp(-sqrt(dot(x, x)))", 1 / (2 * math.Pi), 0, 3, 0},
		{"exp(-x[0]^2 / 2e4 - x[1]^2 / 2e-4)", 1 / (2 * math.Pi), 0, 1e-4, 0},
	} {
		law, err := NewLaw(LawSpec{Density: &Formula{Source: c.density}, Joint: true, Scale: 2}, 2)
		if err != nil {
			t.Fatal(c.density, err)
		}
		x, log := vec.NewBlock(2, n), vec.Row{0}
		law.Draw(x, vec.Seed(5).Stream(0, 0))
		law.LogDensity(log, vec.NewBlock(2, 1), vec.NewBlock(2, 1))
		mean, variance := stat.MeanVariance(x.Row(1), nil)
		covariance, both := stat.Covariance(x.Row(0), x.Row(1), nil), law.SD[0]*law.SD[1]
		for k, miss := range []float64{ // each in about its standard errors
			(4*math.Exp(log[0])/c.peak - 1) / 0.003,
			(mean - 2*c.mean) / math.Sqrt(variance/n),
			(variance/4/c.variance - 1) / math.Sqrt(4.0/n),
			(covariance - 4*c.covariance) / both / math.Sqrt(2.0/n),
		} {
			if !(math.Abs(miss) < 4) {
				t.Errorf("%s: figure %d is off by %.1f errors", c.density, k, miss)
			}
		}
	}
	for _, density := range []string{"exp(-(x[0] - x[1])^2)", "1 + 0 * x[1]", "0 * x[1]", "x[0] * exp(-x[0]^2 - x[1]^2)", "1 / (1 + x[0]^2 + x[1]^2)"} {
		if _, err := NewLaw(LawSpec{Density: &Formula{Source: density}}, 2); err == nil {
			t.Error(density, "was taken for a law")
		}
	}
}
