// Package sgld is stochastic gradient Langevin dynamics, the active baseline: it asks for a
// gradient g wherever it is (Snow and Krishnamurthy, eq. 2.1),
//
//	α ← α − ε(β/2) g + √ε w.
//
// With a preconditioner σ it is the generalised chain (2.5),
//
//	α ← α − ε[σ²(β/2) g − σ∇σ] + √ε σ w.
//
// The paper prints +σ∇σ. That chain settles on exp(−βJ)/σ⁴, not on the Gibbs law.
//
// A move is taken back if it leaves the support of a fit, or the region where J is defined.
package sgld

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/laplace"
	"github.com/qsim-project/qsim/plugins/internal/chains"
	"github.com/qsim-project/qsim/plugins/internal/oracle"
)

type options struct {
	oracle.Options
	Preconditioner problem.Formula `qsim:"preconditioner" default:"1" help:"σ(x), which scales the noise, and the drift by its square."`
	ControlVariate bool            `qsim:"control_variate" default:"false" help:"Take each minibatch's gradient relative to that at the mode, so that its noise does not grow with the table. A minibatch of 0 then stands for 32."`
	Metric         string          `qsim:"metric" choices:"diagonal full" help:"With full, a warm-up finds the target and its correlations. The chains start where it ends, and step_size is in units of the target's covariance. By default a short trial decides."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewActive("sgld", newSampler)
	p.Help = "Stochastic gradient Langevin dynamics: each chain takes random steps, and goes downhill by a gradient that it asks for wherever it is."
	p.FollowsTime, p.Anneals = true, true
	return p
}

type sampler struct {
	*chains.Chains
	plan         *plugin.Plan
	oracle       *oracle.Oracle
	fence        chains.Fence
	metric       *chains.Metric // nil if steps are taken in the coordinates themselves
	sigma, slope *dsl.Func      // nil if σ = 1
	rows         int            // that one gradient reads
}

func newSampler(o *options, env plugin.Env, plan *plugin.Plan, p *problem.Problem) (plugin.Sampler, error) {
	if o.ControlVariate {
		if p.J == nil || p.J.Rows() == 0 || p.Moving != nil || p.Spec.Dim > laplace.MostDims {
			return nil, plugin.Invalid("control_variate", "needs a J that sums over a [data] table, has at most %d coordinates, and does not depend on t", laplace.MostDims)
		}
		o.Minibatch = cmp.Or(o.Minibatch, 32)
	}
	gradients, err := oracle.New(o.Options, p)
	if err != nil {
		return nil, err
	}
	s := &sampler{Chains: chains.New(env, plan), plan: plan, oracle: gradients}
	s.fence = chains.NewFence(p, o.Minibatch > 0)
	sigma, err := o.Preconditioner.Compile("x", p.Spec.Dim)
	if err != nil {
		return nil, plugin.Invalid("preconditioner", "%w", err)
	}
	if !slices.Equal(sigma.Fixed(), []float64{1}) {
		s.sigma, s.slope = sigma, sigma.Gradient()
	}
	if s.sigma != nil && o.Metric == "full" {
		return nil, plugin.Invalid("metric", "cannot be full together with a preconditioner; leave one of them out")
	}
	if p.J != nil && p.J.Rows() > 0 {
		s.rows = cmp.Or(o.Minibatch, p.J.Rows())
	}
	if !s.startAtMode(o, env, p) {
		s.choose(o, env, p)
	}
	return s, nil
}

// choose fills the unset settings. It tries steps along the coordinates first, since they cost least.
func (s *sampler) choose(o *options, env plugin.Env, p *problem.Problem) {
	if tuned := *s.plan; o.Metric != "full" && (tuned.Steps == 0 || tuned.StepSize == nil) {
		_, enough := chains.Tune(env, &tuned, slices.Repeat([]float64{1e9}, p.Spec.Dim), s.fence, func(g, x vec.Block, _ []float64, rng *vec.Stream) {
			s.oracle.Gradient(g, x, rng)
		})
		if enough || o.Metric != "" || s.plan.StepSize != nil || s.sigma != nil || s.plan.Annealing != nil {
			*s.plan = tuned
		} else {
			o.Metric = "full"
		}
	}
	if o.Metric == "full" {
		warmUp := chains.WarmUp{Env: env, Plan: s.plan, Fence: s.fence, Gradient: s.oracle.Gradient, Work: s.oracle.Work(p)}
		if o.Minibatch == 0 {
			warmUp.Value = p.Cost.Value
		}
		s.metric = warmUp.Run()
	}
}

func (s *sampler) State() plugin.State {
	state := plugin.State{X: s.X}
	if s.rows > 0 {
		state.Series = map[string][]float64{"rows_read": {float64(s.Step) * float64(s.X.Len) * float64(s.rows)}}
	}
	return state
}

func (s *sampler) Advance(ctx context.Context, steps int, _ plugin.Batch) error {
	dim, first := s.X.Dim, int(s.Step)
	return s.Run(ctx, steps, dim, func(_ int, g vec.Block) chains.Mover {
		move := s.mover(first, g)
		if s.fence == nil {
			return move
		}
		before := vec.NewBlock(dim, g.Len)
		return func(k int, x vec.Block, rng *vec.Stream) {
			before.Copy(x)
			move(k, x, rng)
			s.fence(x, before)
		}
	})
}

// mover returns the step of a block of chains, with g for scratch. Its own steps count as t.
func (s *sampler) mover(first int, g vec.Block) chains.Mover {
	dim := s.X.Dim
	if s.metric != nil {
		spare := vec.NewBlock(dim, g.Len)
		return func(k int, x vec.Block, rng *vec.Stream) {
			s.oracle.GradientAt(first+k, g, x, rng)
			beta, eps := s.plan.At(first + k)
			s.metric.Langevin(x, g, spare, beta, eps, rng)
		}
	}
	if s.sigma == nil {
		return func(k int, x vec.Block, rng *vec.Stream) {
			s.oracle.GradientAt(first+k, g, x, rng)
			beta, eps := s.plan.At(first + k)
			chains.Langevin(x, g, beta, eps, rng)
		}
	}
	sigma, slope := vec.NewBlock(1, g.Len), vec.NewBlock(dim, g.Len)
	return func(k int, x vec.Block, rng *vec.Stream) {
		s.oracle.GradientAt(first+k, g, x, rng)
		beta, eps := s.plan.At(first + k)
		s.sigma.Eval(sigma, x)
		s.slope.Eval(slope, x)
		for i := range x.Dim {
			move := g.Row(i) // becomes −εσ(β/2)g + ε∇σ + √ε w
			move.Mul(move, sigma.Row(0))
			move.AddScaled(slope.Row(i), -beta/2, move)
			move.Affine(eps[i], move, 0)
			rng.AddNormal(move, math.Sqrt(eps[i]))
			x.Row(i).MulAdd(sigma.Row(0), move, x.Row(i))
		}
	}
}
