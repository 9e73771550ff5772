// Package multikernel is the passive Langevin sampler that weighs a whole pool of observations at
// each step, after Krishnamurthy and Yin (JMLR 22(121), 2021):
//
//	α ← α − ε(β/2) ĝ(α) + √ε w,  ĝ(α) = Σᵢ K_Δ(θᵢ−α) gᵢ / Σᵢ K_Δ(θᵢ−α)
//
// The weights are normalised, so it needs no restart density, and does not care where the learner
// spends its time. With fit = "linear", ĝ is the value at α of the weighted linear fit to g.
package multikernel

import (
	"context"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/chains"
)

type options struct {
	chains.KernelOptions
	Pool int    `qsim:"pool" range:"[1, 1e6]" holds:"steps" help:"Stream steps that one step of the sampler weighs."`
	Fit  string `qsim:"fit" choices:"linear mean" help:"A local linear fit to the gradients, or their weighted mean. By default linear, up to 12 dimensions."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewPassive("multikernel", newSampler)
	p.Help = "Passive Langevin dynamics in which each chain takes random steps, and goes downhill by a weighted fit to many of the learner's gradients near it."
	p.Anneals = true
	return p
}

type sampler struct {
	*chains.Chains
	env      plugin.Env
	plan     *plugin.Plan
	kernel   chains.KernelOptions
	smoother smoother
	pool     plugin.Batch // fills up across calls
	missed   []float64    // by block: steps with nothing in reach
}

func newSampler(o *options, env plugin.Env, plan *plugin.Plan, pilot plugin.Batch) (plugin.Sampler, error) {
	kernel, err := o.Compile(pilot.Dim)
	if err != nil {
		return nil, err
	}
	if o.Pool*pilot.Agents*pilot.Dim > 1<<26 {
		return nil, plugin.Invalid("pool", "would hold more than the limit of 2²⁶ coordinates")
	}
	choose(o, env, plan, kernel, pilot)
	plan.Stride = o.Pool
	if pilot.Dim > mostCoordinates && o.Fit == "mean" {
		env.WarnOf("many-coordinates", "plugin", "In %d coordinates no observation lies near a chain, so a weighted mean of gradients is far off at any bandwidth. "+
			`Sample the fitted cost instead: add [sampler.sgld], and [estimator.field] with samplers = ["sgld"].`, pilot.Dim)
	}
	s := &sampler{
		Chains: chains.New(env, plan), env: env, plan: plan, kernel: o.KernelOptions, smoother: smoother{kernel, o.Bandwidth, o.Fit == "linear"},
		pool:   plugin.Batch{Steps: o.Pool, Agents: pilot.Agents, Dim: pilot.Dim, Data: make([]float64, 2*o.Pool*pilot.Agents*pilot.Dim)},
		missed: make([]float64, (plan.Start.Len+vec.Width-1)/vec.Width),
	}
	s.Keep(s.pool.Data, s.missed)
	return s, nil
}

func (s *sampler) Traits() plugin.Traits {
	traits := plugin.Traits{Kernel: &s.kernel.Kernel, Bandwidth: s.kernel.Bandwidth}
	if s.X.Dim > mostCoordinates && !s.smoother.linear { // these would only be symptoms, with advice that does not help
		traits.Tolerates = []string{"out-of-reach", "no-evidence"}
	}
	return traits
}

func (s *sampler) Advance(ctx context.Context, _ int, seen plugin.Batch) error {
	var thetas, gs []vec.Block // of each pool that is complete
	for k := range seen.Steps {
		slot := (seen.Step + k) % s.pool.Steps
		copy(s.pool.Slice(slot, slot+1).Data, seen.Slice(k, k+1).Data)
		if slot == s.pool.Steps-1 {
			theta, g := s.pool.Pooled()
			thetas, gs = append(thetas, theta), append(gs, g)
		}
	}
	fields := make([]*field, len(thetas))
	if err := s.env.Blocks(ctx, len(fields), 1, func(k, _, _ int) error {
		fields[k] = s.smoother.over(thetas[k], gs[k])
		return nil
	}); err != nil {
		return err
	}
	taken := int(s.Step)
	return s.Run(ctx, len(fields), seen.Dim, func(lo int, g vec.Block) chains.Mover {
		work := newWorkspace(seen.Dim, s.pool.Steps*s.pool.Agents)
		return func(k int, alpha vec.Block, rng *vec.Stream) {
			if alpha.NonFinite() >= 0 {
				return
			}
			missed, _ := fields[k].gradients(g, alpha, work)
			s.missed[lo/vec.Width] += float64(missed)
			beta, eps := s.plan.At(taken + k)
			chains.Langevin(alpha, g, beta, eps, rng)
		}
	})
}

func (s *sampler) State() plugin.State {
	share := vec.Row(s.missed).Sum() / float64(max(1, int(s.Step)*s.X.Len))
	return plugin.State{X: s.X, Series: map[string][]float64{"out_of_reach": {share}}}
}
