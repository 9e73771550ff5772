// Package psgld is passive stochastic gradient Langevin dynamics (Snow and Krishnamurthy, eq. 2.9).
// Chain c watches agent c mod agents, and moves by each observation (θ, g):
//
//	α ← α − ε [K_Δ(θ−α) (β/2) g − ∇π(α)] π(α) + √ε π(α) w
//
// The paper prints +∇π. That chain settles on exp(−βJ)/π⁴, not on the Gibbs law.
package psgld

import (
	"context"
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/chains"
)

type options struct {
	chains.KernelOptions
	AsPrinted bool `qsim:"as_printed" help:"Keep the paper's sign of ∇π, which samples the wrong law."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewPassive("psgld", newSampler)
	p.Help = "Passive stochastic gradient Langevin dynamics: each chain takes random steps, and is pulled downhill whenever the learner takes a gradient near it."
	p.Dynamics, p.Anneals = plugin.PassiveLangevin, true
	return p
}

type sampler struct {
	*chains.Chains
	plan      *plugin.Plan
	formula   problem.Formula // of the kernel
	kernel    *problem.Kernel
	delta     []float64
	logFactor float64 // ln(β/2) − Σ ln Δ
	sign      float64 // of ∇π in the drift
	// By block: how many steps were looked at, and how many of them had nothing in reach.
	looked, missed []float64
}

func newSampler(o *options, env plugin.Env, plan *plugin.Plan, pilot plugin.Batch) (plugin.Sampler, error) {
	if plan.Restart == nil || !plan.Restart.HasDensity() {
		return nil, plugin.Invalid("restart.sd", "psgld needs a restart law with a density, so no sd may be 0; multikernel needs none")
	}
	blocks := (plan.Start.Len + vec.Width - 1) / vec.Width
	s := &sampler{Chains: chains.New(env, plan), plan: plan, formula: o.Kernel, sign: 1, looked: make([]float64, blocks), missed: make([]float64, blocks)}
	s.Keep(s.looked, s.missed)
	if o.AsPrinted {
		s.sign = -1
		env.WarnOf("as-printed", "as_printed",
			"as_printed keeps a misprint of the paper, whose update has the wrong sign before ∇π. "+
				"The chains are then pushed away from where the learner restarts, and aim at exp(−βJ)/π⁴ and not at the Gibbs law. Remove as_printed.")
	}
	if o.Bandwidth == nil && plan.Bandwidth > 0 {
		o.Bandwidth = []float64{plan.Bandwidth}
	}
	var err error
	if s.kernel, err = o.Compile(pilot.Dim); err != nil {
		return nil, err
	}
	if o.Bandwidth == nil || plan.StepSize == nil || plan.Steps == 0 {
		choose(o, plan, s.kernel, pilot)
	}
	s.delta, s.logFactor = o.Bandwidth, math.Log(plan.Beta/2)
	for _, d := range s.delta {
		s.logFactor -= math.Log(d)
	}
	return s, nil
}

func (s *sampler) Traits() plugin.Traits {
	const even = "Or use multikernel, which moves at one speed everywhere."
	advice := map[string]string{
		"frozen":          even,
		"barely-moved":    even,
		"occupation-bias": "Use multikernel, which needs no density of the learner's points.",
	}
	return plugin.Traits{OneAgent: true, Kernel: &s.formula, Bandwidth: s.delta, Advice: advice}
}

func (s *sampler) Advance(ctx context.Context, steps int, seen plugin.Batch) error {
	dim, taken := seen.Dim, int(s.Step)
	return s.Run(ctx, steps, dim+3, func(lo int, scratch vec.Block) chains.Mover {
		n, score := scratch.Len, scratch.Rows(0, dim)
		pull, pi, move := scratch.Row(dim), scratch.Row(dim+1), scratch.Row(dim+2)
		var theta, g watcher
		first := lo % seen.Agents // the agent that chain lo watches
		return func(k int, alpha vec.Block, rng *vec.Stream) {
			theta, g := theta.view(seen.Theta(k), first, n), g.view(seen.Grad(k), first, n)
			// The stream comes from another process, so it is not in this core's cache.
			rng.Prefetch(seen.Theta(min(k+1, steps-1)).Slice(first, min(first+n, seen.Agents)))
			s.logPull(pull, theta, alpha, score, g)
			if (seen.Step+k)%16 == 0 {
				s.countMisses(lo/vec.Width, pull)
			}
			pull.AtLeast(pull, min(0, s.logFactor)-300) // as good as 0, but not subnormal, which is slow
			pull.Exp(pull)
			s.plan.Restart.LogDensity(pi, score, alpha)
			pi.Exp(pi)
			beta, stepSize := s.plan.At(taken + k)
			for i, eps := range stepSize {
				move.Products(-eps*(beta/s.plan.Beta), pull, g.Row(i), s.sign*eps, score.Row(i), pi) // ∇π = π ∇ln π
				rng.AddNormal(move, math.Sqrt(eps))
				alpha.Row(i).MulAdd(move, pi, alpha.Row(i))
			}
		}
	})
}

// logPull writes ln(K_Δ(θ−α) β/2). It overwrites u, and meanwhile prefetches g.
func (s *sampler) logPull(dst vec.Row, theta, alpha, u, g vec.Block) {
	if s.kernel.Gaussian {
		dst.Fill(s.kernel.LogPeak + s.logFactor)
		for i, delta := range s.delta {
			sd := delta * s.kernel.SD
			g.Row(i).Prefetch()
			dst.AddSquaredDiff(dst, max(-0.5/(sd*sd), -math.MaxFloat64), theta.Row(i), alpha.Row(i))
		}
		return
	}
	for i, delta := range s.delta {
		g.Row(i).Prefetch()
		u.Row(i).Sub(theta.Row(i), alpha.Row(i))
		u.Row(i).Affine(1/delta, u.Row(i), 0)
	}
	s.kernel.Log(dst, u)
	dst.Affine(1, dst, s.logFactor)
}

// A watcher gives a block of chains their agents' rows, copying only where the agents wrap around.
type watcher struct{ copied vec.Block }

func (w *watcher) view(agents vec.Block, lo, n int) vec.Block {
	if lo+n <= agents.Len {
		return agents.Slice(lo, lo+n)
	}
	if w.copied.Len == 0 {
		w.copied = vec.NewBlock(agents.Dim, n)
	}
	for i := range agents.Dim {
		row := w.copied.Row(i)
		for done := copy(row, agents.Row(i)[lo:]); done < n; {
			done += copy(row[done:], agents.Row(i))
		}
	}
	return w.copied
}

func (s *sampler) countMisses(block int, logPull vec.Row) {
	limit, missed := s.kernel.LogPeak+s.logFactor-chains.Reach(s.X.Dim)/2, 0
	for _, v := range logPull {
		if v < limit {
			missed++
		}
	}
	s.looked[block] += float64(len(logPull))
	s.missed[block] += float64(missed)
}

func (s *sampler) State() plugin.State {
	share := vec.Row(s.missed).Sum() / max(1, vec.Row(s.looked).Sum())
	return plugin.State{X: s.X, Series: map[string][]float64{"out_of_reach": {share}}}
}

// Frozen reports whether π has underflowed at every chain, since each move is a multiple of π.
func (s *sampler) Frozen() bool {
	const few = 16 // since the first chain nearly always settles it
	pi, score := make(vec.Row, few), vec.NewBlock(s.X.Dim, few)
	for lo := 0; lo < s.X.Len; lo += few {
		n := min(few, s.X.Len-lo)
		s.plan.Restart.LogDensity(pi[:n], score.Slice(0, n), s.X.Slice(lo, lo+n))
		pi[:n].Exp(pi)
		if pi[:n].Sum() != 0 {
			return false
		}
	}
	return true
}
