package multikernel

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/chains"
)

// Above this many coordinates, a pool has too few observations near a chain for a local fit.
const mostCoordinates = 12

// choose fills the unset settings, from trial chains that watch the pilot.
//
// The bandwidth is a multiple h of the length over which βJ changes by about 1. It starts at
// Silverman's rate in the size of the pool, halved for the weighted mean, whose bias is larger.
// For a linear fit it grows until a typical chain weighs enough observations to determine one.
func choose(o *options, env plugin.Env, plan *plugin.Plan, kernel *problem.Kernel, pilot plugin.Batch) {
	dim := pilot.Dim
	if dim <= mostCoordinates {
		o.Fit = cmp.Or(o.Fit, "linear")
	} else {
		o.Fit = cmp.Or(o.Fit, "mean")
	}
	if o.Pool == 0 {
		want := 64
		if o.Bandwidth == nil {
			want = 1024
		}
		o.Pool = (want + pilot.Agents - 1) / pilot.Agents
	}
	if o.Bandwidth != nil && plan.StepSize != nil && plan.Steps > 0 {
		return
	}
	theta, g := pilot.Pooled()
	limit := make([]float64, dim)
	for i := range limit {
		limit[i] = max(3*stat.PopStdDev(theta.Row(i), nil), 1e-12)
	}
	size := min(theta.Len, o.Pool*pilot.Agents)
	least := math.Pow(float64(size), -1/float64(dim+4))
	if o.Fit == "mean" {
		least /= 2
	}
	h, work, at := least, newWorkspace(dim, size), 0
	bandwidth := func(c []float64) []float64 {
		if o.Bandwidth != nil {
			return o.Bandwidth
		}
		delta := make([]float64, dim)
		for i := range delta {
			delta[i] = chains.Round(h * c[i] / kernel.SD)
		}
		return delta
	}
	c, _ := chains.Tune(env, plan, limit, nil, func(dst, x vec.Block, c []float64, _ *vec.Stream) {
		s := smoother{kernel, bandwidth(c), o.Fit == "linear"}
		_, effective := s.over(theta.Slice(at, at+size), g.Slice(at, at+size)).gradients(dst, x, work)
		if s.linear {
			h = max(least, min(4*least, h*math.Pow(float64(3*(dim+1))/effective, 0.05)))
		}
		at = (at + size) % (theta.Len - size + 1)
	})
	o.Bandwidth = bandwidth(c)
}
