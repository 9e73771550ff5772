package langevin

import (
	"math"

	"github.com/qsim-project/qsim/framework/internal/numeric/bound"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// distortions estimates, to first order, how a passive sampler's settings distort its law near the points x.
//
// Noise is the share by which the observations add to a chain's own noise, in the worst coordinate. That is
// εβ²/4 times the mean square of the pull: of K_Δ g for passive Langevin dynamics, and at most of g for any other.
// Blur is the relative error of the kernel's mean of ∇J. Both take the kernel for a Gaussian of its own sd.
func distortions(in *study.Input, cost problem.Cost, x vec.Block) (noise, blur float64) {
	p, n := *in.Scenario.Problem, float64(x.Len)
	p.Cost = cost
	eps, _ := problem.PerCoordinate(in.Role.StepSize, x.Dim) // the sampler ran with them
	widths, g := kernelWidths(in), vec.NewBlock(x.Dim, x.Len)
	cost.Gradient(g, x)
	logPi, weight := make(vec.Row, x.Len), make(vec.Row, x.Len)
	in.Pi.LogDensity(logPi, vec.NewBlock(x.Dim, x.Len), x)
	if weight.Fill(1); in.PassiveLangevin() {
		roughness := 1.0 // ∫K_Δ²
		for _, width := range widths {
			roughness /= 2 * math.Sqrt(math.Pi) * width
		}
		for j, log := range logPi {
			weight[j] = math.Exp(log) * (roughness + math.Exp(log))
		}
	}
	square := make(vec.Row, x.Len)
	for i, zeta := range bound.Noise(&p, in.Seen.Theta, in.Seen.Grad) {
		square.MulAdd(g.Row(i), g.Row(i), square)
		own := make(vec.Row, x.Len)
		own.Mul(g.Row(i), g.Row(i))
		noise = max(noise, eps[i]*p.Spec.Beta*p.Spec.Beta/4*(own.Dot(weight)+zeta*weight.Sum())/n)
	}

	// The kernel's mean of π∇J exceeds π∇J by half the sum of its second differences.
	bias, there, ratio := vec.NewBlock(x.Dim, x.Len), vec.NewBlock(x.Dim, x.Len), make(vec.Row, x.Len)
	for axis, width := range widths {
		for _, side := range []float64{-1, 1} {
			shift := make([]float64, x.Dim)
			shift[axis] = side * width
			moved := linalg.Shifted(x, shift)
			in.Pi.LogDensity(ratio, there, moved)
			ratio.Sub(ratio, logPi)
			ratio.Exp(ratio)
			cost.Gradient(there, moved)
			for i := range x.Dim {
				bias.Row(i).AddProduct(bias.Row(i), 0.5, ratio, there.Row(i))
				bias.Row(i).AddScaled(bias.Row(i), -0.5, g.Row(i))
			}
		}
	}
	all := vec.Row(bias.Flat())
	return noise, math.Sqrt(all.Dot(all) / square.Sum())
}

// kernelWidths returns the kernel's sd along each coordinate, or nil if the sampler declares no kernel.
func kernelWidths(in *study.Input) vec.Row {
	if in.Traits.Kernel == nil {
		return nil
	}
	kernel, errKernel := problem.NewKernel(*in.Traits.Kernel, in.X.Dim)
	widths, err := problem.PerCoordinate(in.Traits.Bandwidth, in.X.Dim)
	if errKernel != nil || err != nil {
		return nil
	}
	vec.Row(widths).Affine(kernel.SD, widths, 0)
	return widths
}
