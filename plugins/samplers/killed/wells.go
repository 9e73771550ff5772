package killed

import (
	"cmp"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Particles cannot cross high ground in the rate V of the diffusion without drift, and so find the λ₀ of
// the well that they start in. The true one is the least of those. This file tries each well of V.

const (
	mostWells    = 32
	mostSearched = 100 // coordinates
)

// A well is a trial without drift that has settled in one well of V.
type well struct {
	*trial
	bottom []float64 // where it began; nil for the sampler's own start
}

// findWells returns the wells that may hold the least λ₀, the best first.
// It returns nil if there is nothing to find, or if the trial at the start fails, as the run itself will then explain.
func findWells(env plugin.Env, o options, d *problem.Diffusion, start vec.Block) []well {
	derived := d.LogPhi != nil && d.Walls == nil // then theory gives λ₀
	if derived || d.Rate == nil && d.Walls == nil && d.A.Fixed() != nil || start.Dim > mostSearched {
		return nil
	}
	still, err := d.WithoutDrift(start.Dim)
	if err != nil {
		return nil
	}
	o.signed, o.QProcess = true, false
	try := func(from vec.Block) *trial {
		t, err := newTrial(o, env, from, still)
		if err != nil || t.settle(min(16_000, budget(still, from))) != nil {
			return nil
		}
		return t
	}
	home := try(start)
	if home == nil {
		return nil
	}
	rates := vec.NewBlock(1, home.x.Len)
	still.Rate.Eval(rates, home.x)
	rise := math.Abs(home.lambda0 - rates.Row(0).Min()) // the scale of V

	wells, known := []well{{trial: home}}, [][]float64{start.Point(0)}
	for centre := known[0]; centre != nil; { // the search goes on round each well that is the best so far
		found := still.Wells(centre, known, rise, mostWells-len(known))
		centre = nil
		for _, x := range found {
			if still.Rate.At(x)[0] > wells[0].lambda0 { // which its own λ₀ could only exceed
				continue
			}
			known = append(known, x)
			if t := try(linalg.Points(start.Dim, x)); t != nil {
				if t.lambda0 < wells[0].lambda0 {
					centre = x
				}
				wells = append(wells, well{t, x})
				slices.SortStableFunc(wells, func(a, b well) int { return cmp.Compare(a.lambda0, b.lambda0) })
			}
		}
	}
	if len(wells) == 1 && d.A.Fixed() != nil {
		return nil
	}
	near := wells[0].lambda0 + rise/25 // several times a trial's noise
	return slices.DeleteFunc(wells, func(w well) bool { return w.lambda0 > near })
}

// populate shares the particles among the wells. The home well's share stay where they are.
func populate(start vec.Block, wells []well) {
	for k, w := range wells {
		for j := k; j < start.Len && w.bottom != nil; j += len(wells) {
			start.SetPoint(j, w.bottom)
		}
	}
}
