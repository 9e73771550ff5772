package killed

import (
	"context"
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// A control is a second set of particles that runs beside the sampler's own, with one thing changed.
// How far its λ₀ differs measures one of the sampler's biases.
type control struct {
	*sampler
	series string
	every  int64 // it takes one step to so many of the sampler's
}

// addControls adds one with twice the time step, and one with a quarter of the particles.
// Given wells, it adds one without drift in the best of them. That does not depend on rare survivors who resist the drift.
func (s *sampler) addControls(wells []well) error {
	add := func(series string, like *sampler, o options, n int, h float64, every int64) error {
		env := s.env
		env.Seed, o.Draws, o.QProcess = env.Seed.For(series), "", false
		start := like.x.Pick(systematic(like.w, 0.5)).Pick(cycle(like.x.Len, max(1, n)))
		plan := &plugin.Plan{Start: start, Steps: math.MaxInt, StepSize: []float64{h}}
		c, err := newParticles(&o, env, plan, like.motion.Diffusion)
		if err == nil {
			s.controls = append(s.controls, control{c, series, every})
			s.Keep(c.x, c.logW, &c.step, &c.logSurvival)
		}
		return err
	}
	n, h := s.x.Len, s.motion.h
	if s.Method != "thinning" || s.motion.Walls != nil { // or else the time step makes no error
		coarse := s.options
		coarse.Method = "weights"
		if err := add("log_survival_coarse", s, coarse, n, 2*h, 2); err != nil {
			return err
		}
	}
	if wells != nil {
		best := wells[0].sampler
		if err := add("log_survival_driftless", best, best.options, max(2*vec.Width, n/2), best.motion.h, 1); err != nil {
			return err
		}
	}
	return add("log_survival_few", s, s.options, n/4, h, 1)
}

// advance keeps up with the sampler, which has taken some steps. A control that fails is lost, and the run goes on.
func (c control) advance(ctx context.Context, steps int64) error {
	if steps%c.every == 0 && !math.IsNaN(c.logSurvival) && c.Advance(ctx, 1, plugin.Batch{}) != nil && ctx.Err() == nil {
		c.logSurvival = math.NaN()
	}
	return ctx.Err()
}

// survivalBy returns the logarithm of the share that would be alive at a time, at the control's own mean rate.
func (c control) survivalBy(time float64) float64 {
	return c.logSurvival * time / (float64(max(1, c.step)) * c.motion.h)
}
