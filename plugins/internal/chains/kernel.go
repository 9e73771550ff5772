package chains

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
)

// KernelOptions is for embedding in a passive sampler's own.
type KernelOptions struct {
	Kernel    problem.Formula `qsim:"kernel" type:"kernel" default:"gaussian" help:"K(u): gaussian, epanechnikov, or a formula in u."`
	Bandwidth []float64       `qsim:"bandwidth" range:"(0, inf)" help:"Δ, the kernel's width: one number, or one for each coordinate."`
}

// Compile returns the kernel, and spreads any bandwidth over the coordinates.
func (o *KernelOptions) Compile(dim int) (*problem.Kernel, error) {
	kernel, err := problem.NewKernel(o.Kernel, dim)
	if err != nil {
		return nil, plugin.Invalid("kernel", "%w", err)
	}
	if o.Bandwidth != nil {
		if o.Bandwidth, err = problem.PerCoordinate(o.Bandwidth, dim); err != nil {
			return nil, plugin.Invalid("bandwidth", "%w", err)
		}
	}
	return kernel, nil
}
