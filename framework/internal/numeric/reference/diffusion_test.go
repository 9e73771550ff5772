package reference

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

func TestTheDiffusionHasItsExactMoments(t *testing.T) {
	const n = 8192
	for _, c := range []struct{ restartSD, time, mean, sd float64 }{
		// Where π is flat, it is an Ornstein-Uhlenbeck process at the rate βπ²/2. This is one unit of its time.
		{100, math.Pi * 1e4, 0.5 / math.E, 0.5 * math.Sqrt(1-math.Exp(-2))},
		// However π varies, it ends at the Gibbs law. Without the waits its sd would be 0.41.
		{1, 300, 0, 0.5},
	} {
		p, _ := problem.New(problem.Spec{Dim: 1, Beta: 4, J: "x^2 / 2", Restart: problem.LawSpec{SD: []float64{c.restartSD}}})
		d := &Diffusion{Cost: p.Cost, Beta: 4, Pi: p.Restart, StepSize: []float64{0.1}, Steps: c.time / 0.1}
		x := vec.NewBlock(1, n)
		x.Row(0).Fill(0.5)
		d.Tune(x)
		ended := d.Run(t.Context(), x, 1e6, 1)
		mean, sd := stat.MeanStdDev(x.Row(0), nil)
		if se := c.sd / math.Sqrt(n); !ended || math.Abs(mean-c.mean) > 4*se || math.Abs(sd-c.sd) > 4*se/math.Sqrt2 {
			t.Errorf("got %v and %v for %+v", mean, sd, c)
		}
	}
}
