package psgld

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/chains"
)

// choose fills the unset settings from the pilot.
//
// The slope of g against θ gives the target's scale c. The bandwidth is a small part of c. The step
// size keeps both one kernel kick and one diffusion step small against c. The number of steps gives
// a chain at a typical density time to cross the restart law.
func choose(o *options, plan *plugin.Plan, kernel *problem.Kernel, pilot plugin.Batch) {
	theta, g := pilot.Pooled()
	dim := pilot.Dim
	c := make([]float64, dim)
	for i := range c {
		c[i] = plan.Restart.SD[i]
		if slope := stat.Covariance(theta.Row(i), g.Row(i), nil) / stat.Variance(theta.Row(i), nil); slope > 0 {
			c[i] = min(c[i], 1/math.Sqrt(plan.Beta*slope))
		}
	}
	if o.Bandwidth == nil {
		for _, v := range c {
			o.Bandwidth = append(o.Bandwidth, chains.Round(v*min(0.8, 0.2*float64(dim))/kernel.SD))
		}
	}
	peak := kernel.LogPeak
	for _, d := range o.Bandwidth {
		peak -= math.Log(d)
	}
	pi := make(vec.Row, theta.Len)
	plan.Restart.LogDensity(pi, vec.NewBlock(dim, theta.Len), theta)
	pi.Exp(pi)
	n := float64(theta.Len)
	square := max(pi.Dot(pi)/n, 1e-100) // the mean of π²
	if plan.StepSize == nil {
		kick := make(vec.Row, theta.Len)
		for i := range c {
			kick.Mul(pi, g.Row(i))
			size := plan.Beta / 2 * math.Exp(peak) * math.Sqrt(kick.Dot(kick)/n)
			plan.StepSize = append(plan.StepSize, chains.Round(min(0.1*c[i]/size, 0.02*c[i]*c[i]/square)))
		}
	}
	if plan.Steps == 0 {
		need := 2000.0
		for i, sd := range plan.Restart.SD {
			need = max(need, 150*sd*sd/(plan.StepSize[i]*square))
		}
		plan.Steps = int(chains.Round(min(need, 50_000)))
	}
}
