// Package killed samples the quasistationary law of a killed diffusion with weighted particles.
// Each step of length h:
//
//  1. moves each particle from x to y, and finds its chance g of surviving that move;
//  2. multiplies its weight by g, and divides all weights by their sum s, so that −ln(s)/h
//     estimates λ₀;
//  3. resamples when fewer than half the particles count.
//
// The Fleming-Viot method instead kills each particle with probability 1 − g, and restarts it at a
// survivor. Weights live in log space.
package killed

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

type options struct {
	Method    string    `qsim:"method" default:"weights" choices:"weights fleming-viot thinning" help:"How killing is simulated."`
	Bridge    bool      `qsim:"bridge" default:"true" help:"Allow for excursions through a wall between steps."`
	QProcess  bool      `qsim:"q_process" help:"Sample the process conditioned to live forever."`
	Lookahead int       `qsim:"lookahead" range:"[1, 1e12]" help:"For a Q-process that has no closed form: the further steps that a draw must survive. By default a tenth of the run."`
	Cap       float64   `qsim:"cap" default:"0" range:"[0, inf)" help:"For thinning: a bound on the killing rate within the box."`
	Box       []float64 `qsim:"box" default:"[-1e300, 1e300]" help:"For thinning: the interval [low, high] that every coordinate dies on leaving."`
	WarmUp    string    `qsim:"warm_up" choices:"on off" help:"Run a trial that finds the problem's scales, and start where it ends. By default on, unless steps and step_size are both given. With off, no particle is moved to a far well either."`
	Minibatch int       `qsim:"minibatch" default:"0" range:"[0, 1e7]" help:"Estimate the rate that is derived from J by two minibatches of so many rows, with no bias and no error from the time step; 0 uses all rows."`
	EventRate float64   `qsim:"event_rate" range:"(0, inf)" help:"With a minibatch: how often the rate is estimated, for a particle at the mode. By default a trial finds a bound on the estimates."`
	Draws     string    `qsim:"draws" choices:"last pooled" help:"Take the draws from the last step, or from all through the run's second half. By default pooled after a warm-up."`

	signed bool // the rate may be negative
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewActive("killed", newSampler)
	p.Help, p.Needs = "Particles move at random and may be killed, and the survivors are copied, so that they settle into the quasistationary law.", "diffusion"
	p.FitLimit = 10 // the rate takes the fit's Laplacian, whose size grows with the square of the coordinates
	return p
}

type sampler struct {
	saved.Parts
	options
	env    plugin.Env
	plan   *plugin.Plan
	motion *motion
	events *events // which move the particles instead, if the rate is subsampled

	controls []control

	x           vec.Block
	logW, w     vec.Row // normalised
	step        int64
	logSurvival float64
	effective   float64 // 1/Σw², before any resampling
	moments     *moments
	pooled      vec.Block // draws from the second half, if they are wanted
	// past holds where each particle's ancestor was at the last two multiples of Lookahead, the
	// older first. Given survival since then, the older follows the Q-process's law.
	past []vec.Block
}

func newSampler(o *options, env plugin.Env, plan *plugin.Plan, p *problem.Problem) (plugin.Sampler, error) {
	if plan.StepSize != nil && slices.Min(plan.StepSize) != slices.Max(plan.StepSize) {
		return nil, plugin.Invalid("step_size", "is a length of time here, so it must be one number")
	}
	if o.Minibatch > 0 {
		return newSubsampled(o, env, plan, p)
	}
	d, err := p.Diffusion()
	if err != nil {
		return nil, err
	}
	if o.QProcess && d.LogPhi != nil && d.Walls == nil {
		d = &problem.Diffusion{A: d.LogPhi} // dZ = (∇U − ∇A) dt + dW, which never dies
	}
	if p.Support != nil { // it is a union of balls, and a bridge would take their seams for walls
		o.Bridge = false
	}
	var wells []well
	if p.Support == nil && (d.Rate == nil || d.Rate.Rows() == 0) { // a fit or a table would make the search too slow
		wells = findWells(env, *o, d, plan.Start)
	}
	if o.WarmUp != "off" {
		populate(plan.Start, wells)
	}
	if plan.Steps == 0 || plan.StepSize == nil {
		o.WarmUp = cmp.Or(o.WarmUp, "on")
	}
	if o.WarmUp == "on" {
		o.Draws = cmp.Or(o.Draws, "pooled")
		if err := warmUp(*o, env, plan, d); err != nil {
			return nil, err
		}
	}
	if plan.Steps = cmp.Or(plan.Steps, 2000); plan.StepSize == nil {
		plan.StepSize = []float64{firstStep(d, plan.Start.Point(0))}
	}
	s, err := newParticles(o, env, plan, d)
	if err == nil && (d.Rate != nil || d.Walls != nil) && p.Support == nil {
		err = s.addControls(wells)
	}
	return s, err
}

func newParticles(o *options, env plugin.Env, plan *plugin.Plan, d *problem.Diffusion) (_ *sampler, err error) {
	n := plan.Start.Len
	s := &sampler{
		env:       env,
		plan:      plan,
		x:         plan.Start,
		logW:      make(vec.Row, n),
		w:         make(vec.Row, n),
		effective: float64(n),
		moments:   newMoments(plan.Start.Dim),
	}
	s.level()
	s.Keep(s.x, s.logW, &s.step, &s.logSurvival, &s.effective, s.moments.sums, &s.moments.count)
	if o.QProcess && (d.Rate != nil || d.Walls != nil) {
		if o.Lookahead == 0 {
			o.Lookahead = max(1, plan.Steps/10)
		}
		s.past = []vec.Block{vec.BlockOf(s.x.Dim, n, s.x.Flat()), vec.BlockOf(s.x.Dim, n, s.x.Flat())}
		s.Keep(s.past[0], s.past[1])
	}
	if o.Draws == "pooled" {
		s.pooled = vec.NewBlock(s.x.Dim, n)
		s.Keep(s.pooled)
	}
	s.options = *o
	s.motion, err = newMotion(d, *o, plan.StepSize[0], s.x)
	return s, err
}

func (s *sampler) Traits() plugin.Traits {
	traits := plugin.Traits{Conditioned: s.QProcess, Subsampled: s.events != nil}
	if !s.Bridge && s.motion.Walls != nil {
		traits.Advice = map[string]string{"lambda0": "Also turn bridge on."}
	}
	return traits
}

func (s *sampler) level() {
	s.logW.Fill(-math.Log(float64(s.x.Len)))
	s.w.Fill(1 / float64(s.x.Len))
}

func (s *sampler) Advance(ctx context.Context, steps int, _ plugin.Batch) error {
	for range steps {
		step := int(s.step)
		if s.past != nil && step%s.Lookahead == 0 {
			s.past[0].Copy(s.past[1])
			s.past[1].Copy(s.x)
		}
		err := s.env.Blocks(ctx, s.x.Len, vec.Width, func(block, lo, hi int) error {
			if s.events != nil {
				return s.events.step(s.x.Slice(lo, hi), s.logW[lo:hi], s.env.Seed.Stream(step, block))
			}
			return s.motion.step(s.x.Slice(lo, hi), s.logW[lo:hi], s.env.Seed.Stream(step, block))
		})
		if err == nil {
			err = s.reweigh(step)
		}
		if err != nil {
			return fmt.Errorf("at step %d: %w", step+1, err)
		}
		s.step++
		for _, c := range s.controls {
			if err := c.advance(ctx, s.step); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sampler) reweigh(step int) error {
	n, rng := float64(s.x.Len), s.env.Seed.For("resample").Rand(step, 0)
	if s.Method == "fleming-viot" {
		s.w.Exp(s.logW)
		for j, w := range s.w {
			s.logW[j] = -math.Log(n)
			if rng.Float64() >= w*n {
				s.logW[j] = math.Inf(-1)
			}
		}
	}
	s.w.Affine(-1, s.logW, 0)
	top := -s.w.Min()
	if math.IsInf(top, -1) {
		advice := ""
		if s.Method == "fleming-viot" {
			advice = `, or use method = "weights", which bears any rate`
		}
		return fmt.Errorf("every particle died; lower step_size (now %g) or add chains%s", s.plan.StepSize[0],
			advice)
	}
	s.logW.Affine(1, s.logW, -top)
	s.w.Exp(s.logW)
	total := s.w.Sum()
	s.w.Affine(1/total, s.w, 0)
	s.logW.Affine(1, s.logW, -math.Log(total))
	s.logSurvival += top + math.Log(total)
	s.effective = 1 / s.w.Dot(s.w)
	if step >= s.plan.Steps/2 {
		s.moments.add(s.draws(), s.w)
		s.pool(step)
	}
	switch {
	case s.Method == "fleming-viot":
		s.descend(survivors(s.w, rng))
	case s.effective < n/2:
		s.descend(systematic(s.w, rng.Float64()))
	}
	return nil
}

// pool draws a step's share of the pooled draws. Particles of one moment share ancestors, and those of different moments less so.
func (s *sampler) pool(step int) {
	n, first := s.pooled.Len, s.plan.Steps/2
	lo, hi := (step-first)*n/(s.plan.Steps-first), min(n, (step+1-first)*n/(s.plan.Steps-first))
	if lo >= hi {
		return
	}
	rng := s.env.Seed.For("pool").Rand(step, 0)
	parents := systematic(s.w, rng.Float64())
	for j := lo; j < hi; j++ {
		s.pooled.SetPoint(j, s.draws().Point(parents[rng.IntN(len(parents))]))
	}
}

func (s *sampler) descend(parents []int) {
	for _, b := range append([]vec.Block{s.x}, s.past...) {
		b.Copy(b.Pick(parents))
	}
	s.level()
}

func (s *sampler) draws() vec.Block {
	if s.past != nil {
		return s.past[0]
	}
	return s.x
}

func (s *sampler) State() plugin.State {
	state := plugin.State{X: s.draws(), Series: map[string][]float64{}}
	if s.moments.count > 0 {
		state.Series["mean"], state.Series["variance"] = s.moments.result()
	}
	if e := s.events; e != nil {
		state.Series["rows_read"] = []float64{float64(e.count) * float64(2*s.Minibatch)}
		state.Series["events"], state.Series["failed_bounds"] = []float64{float64(e.count)}, []float64{float64(e.failed)}
		state.Series["excess"] = []float64{float64(e.excess) / 1000}
	} else if rate := s.motion.Rate; rate != nil && rate.Rows() > 0 {
		moves := s.step * int64(s.x.Len)
		for _, c := range s.controls {
			moves += c.step * int64(c.x.Len)
		}
		state.Series["rows_read"] = []float64{2 * float64(moves) * float64(rate.Rows())}
	}
	if s.motion.Rate != nil || s.motion.Walls != nil || s.events != nil {
		state.LogWeights = s.logW
		state.Series["log_survival"], state.Series["effective"] = []float64{s.logSurvival}, []float64{s.effective}
	}
	for _, c := range s.controls {
		state.Series[c.series] = []float64{c.survivalBy(float64(s.step) * s.motion.h)}
	}
	if s.pooled.Len > 0 && int(s.step) == s.plan.Steps {
		state.X, state.LogWeights = s.pooled.Pick(s.env.Seed.For("pooled").Rand(0, 0).Perm(s.pooled.Len)), nil
	}
	return state
}
