package framework_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

// groundState returns the least eigenvalue of −ψ″/2 + Vψ between two walls, by bisection on a Sturm sequence.
func groundState(v func(float64) float64, from, to float64) float64 {
	const cells = 6000
	h := (to - from) / cells
	low, high := -100.0, 100.0
	for range 45 {
		middle, pivot := (low+high)/2, math.Inf(1)
		for k := 1; k < cells && pivot > 0; k++ {
			pivot = 1/(h*h) + v(from+float64(k)*h) - middle - 1/(4*h*h*h*h*pivot)
		}
		if pivot > 0 {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// separable returns a killed diffusion whose coordinates are independent, and its λ₀, which is the sum of theirs.
func separable(seed uint64) (scenario string, lambda0 float64) {
	rng := rand.New(rand.NewPCG(seed, 0))
	uniform := func(low, high float64) float64 { return math.Round(100*(low+(high-low)*rng.Float64())) / 100 }
	dim := 3 + rng.IntN(4)
	kappa, a, walls, start := []string{"0"}, []string{"0"}, []string{}, []string{}
	for i := range dim {
		x, steep, pull, from := fmt.Sprintf("x[%d]", i), uniform(0.3, 2), uniform(0.3, 1.5), 0.0
		switch rng.IntN(6) {
		case 0: // a far well, which may be the deeper
			far, other, lift := uniform(4, 10)*float64(1-2*rng.IntN(2)), uniform(0.3, 2), uniform(0, 1)
			kappa = append(kappa, fmt.Sprintf("min(%v * %s^2 + %v, %v * (%[2]s - (%[5]v))^2)", steep, x, lift, other, far))
			lambda0 += groundState(func(x float64) float64 { return min(steep*x*x+lift, other*(x-far)*(x-far)) }, -18, 18)
		case 1: // a far well, and a drift away from it
			far, lift, weak := uniform(4, 7), uniform(0.5, 1.5), pull/8
			kappa = append(kappa, fmt.Sprintf("min(%v * %s^2 + %v, (%[2]s - %[4]v)^2)", steep, x, lift, far))
			a = append(a, fmt.Sprintf("-%v * %s^2 / 2", weak, x))
			lambda0 += groundState(func(x float64) float64 {
				return min(steep*x*x+lift, (x-far)*(x-far)) + weak*(weak*x*x-1)/2
			}, -10, 15)
		case 2: // two walls, and a steady drift
			width := uniform(1.5, 4)
			walls, a, from = append(walls, fmt.Sprintf("0 < %s < %v", x, width)), append(a, fmt.Sprintf("%v * %s", pull, x)), width/2
			lambda0 += pi2/(2*width*width) + pull*pull/2
		case 3: // a drift into one wall, which has no spectral gap
			walls, a, from = append(walls, x+" > 0"), append(a, fmt.Sprintf("-%v * %s", pull, x)), 1
			lambda0 += pull * pull / 2
		case 4: // a well that a wall cuts in half
			walls, kappa, from = append(walls, x+" > 0"), append(kappa, fmt.Sprintf("%v * %s^2", steep, x)), 1
			lambda0 += 3 * math.Sqrt(steep/2)
		default: // a well, and a drift to one side of it
			side := uniform(-1.5, 1.5)
			kappa, a = append(kappa, fmt.Sprintf("%v * %s^2", steep, x)), append(a, fmt.Sprintf("-%v * (%s - (%v))^2 / 2", pull, x, side))
			lambda0 += groundState(func(x float64) float64 { return steep*x*x + pull*(pull*(x-side)*(x-side)-1)/2 }, -10, 10)
		}
		start = append(start, fmt.Sprint(from))
	}
	scenario = fmt.Sprintf("seed = %d\n[problem]\ndim = %d\nkappa = '%s'\nA = '%s'\n", seed, dim, strings.Join(kappa, " + "), strings.Join(a, " + "))
	if len(walls) > 0 {
		scenario += fmt.Sprintf("domain = '%s'\n", strings.Join(walls, " && "))
	}
	return scenario + fmt.Sprintf("[sampler.killed]\nstart = { mean = [%s], sd = 0 }\n", strings.Join(start, ", ")), lambda0
}

// countSeparable returns on how many seeds the error fails to hold the truth, and on how many λ₀ is withheld.
func countSeparable(t *testing.T, first, count uint64) (wrong, withheld int) {
	for seed := first; seed < first+count; seed++ {
		scenario, want := separable(seed)
		o := options(t)
		o.SamplesOnly, o.Jobs = true, 1
		s := runWith(t, scenario, o).Result.Samplers["killed"]
		k := s.Killing
		off := (float64(k.Lambda0) - want) / float64(k.Lambda0SE)
		t.Logf("%d: %.4f ± %.4f for %.4f, off by %.1f errors after %v steps; %.2v", seed, k.Lambda0, k.Lambda0SE, want, off, s.Options["steps"], k.Errors)
		if !k.Lambda0.Known() {
			withheld++
		} else if math.Abs(off) > 3 {
			wrong++
			t.Log(scenario)
		}
	}
	return wrong, withheld
}

func TestAFewSeparableDecayRates(t *testing.T) {
	costly(t)
	t.Parallel()
	if wrong, withheld := countSeparable(t, 2012, 3); wrong+withheld > 0 {
		t.Errorf("%d are wrong, and %d withheld", wrong, withheld)
	}
}

func TestManySeparableDecayRates(t *testing.T) {
	long(t)
	if wrong, withheld := countSeparable(t, 3001, 60); wrong > 3 || withheld > 12 {
		t.Errorf("%d are wrong, and %d withheld", wrong, withheld)
	}
}
