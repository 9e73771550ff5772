// Package iid is the learner that does not learn: at each step, θ ~ π afresh and g = ∇J(θ) + noise.
package iid

import (
	"context"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/oracle"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewLearner("iid", func(o *oracle.Options, env plugin.Env, p *problem.Problem) (plugin.Learner, error) {
		gradients, err := oracle.New(*o, p)
		return &learner{env: env, law: p.Restart, oracle: gradients}, err
	})
	p.Help, p.Unbiased = "Noisy gradients at independent draws from the restart law.", true
	p.FollowsTime = true
	p.Default = true
	return p
}

type learner struct {
	saved.Parts // empty: the stream is a pure function of the step
	env         plugin.Env
	law         *problem.Law
	oracle      *oracle.Oracle
}

func (l *learner) Fill(ctx context.Context, b plugin.Batch) error {
	return l.env.Fill(ctx, b, vec.Width, func(step, _ int, theta, g vec.Block, rng *vec.Stream) error {
		l.law.Draw(theta, rng)
		l.oracle.GradientAt(step, g, theta, rng)
		return nil
	})
}

func (l *learner) Traits() plugin.Traits {
	traits := l.oracle.Traits()
	traits.Fresh = true
	return traits
}
