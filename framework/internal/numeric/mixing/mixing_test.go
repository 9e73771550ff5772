package mixing

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/vec"
)

// autoregression returns chains whose effective size is (1 − ρ)/(1 + ρ) of their draws.
func autoregression(rho float64) (draws []vec.Block) {
	for t := range 1000 {
		x := vec.NewBlock(1, 100)
		vec.Seed(1).Stream(t, 0).Normal(x.Row(0))
		if t > 0 {
			x.Row(0).Affine(math.Sqrt(1-rho*rho), x.Row(0), 0)
			x.Row(0).AddScaled(x.Row(0), rho, draws[t-1].Row(0))
		}
		draws = append(draws, x)
	}
	return draws
}

func TestEffectiveSize(t *testing.T) {
	for _, rho := range []float64{0, 0.5, 0.8} {
		time := (1 + rho) / (1 - rho)
		se := math.Sqrt(2 * (6*time + 1) / 1e5) // Madras and Sokal's, for a window of three times
		if rhat, ess := Worst(autoregression(rho)); math.Abs(ess*time/1e5-1) > 4*se || rhat > 1.02 {
			t.Errorf("at ρ = %v: R̂ = %v and the size is %v, want %v", rho, rhat, ess, 1e5/time)
		}
	}
}

func TestRHatSeesChainsThatDifferInPlaceOrWidth(t *testing.T) {
	for _, change := range [][2]float64{{1, 2}, {4, 0}} {
		draws := autoregression(0)
		for _, x := range draws {
			x.Row(0)[:50].Affine(change[0], x.Row(0), change[1])
		}
		if rhat, _ := Worst(draws); rhat < 1.1 {
			t.Errorf("with half the chains times %v plus %v, R̂ = %v", change[0], change[1], rhat)
		}
	}
}
