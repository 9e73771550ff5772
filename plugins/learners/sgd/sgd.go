// Package sgd is the learner that runs stochastic gradient descent with restarts.
package sgd

import (
	"context"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/descent"
	"github.com/qsim-project/qsim/plugins/internal/oracle"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

type (
	descentOptions = descent.Options
	oracleOptions  = oracle.Options
	options        struct {
		descentOptions
		oracleOptions
	}
)

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewLearner("sgd", func(o *options, env plugin.Env, p *problem.Problem) (plugin.Learner, error) {
		gradients, err := oracle.New(o.oracleOptions, p)
		l := &learner{env: env, agents: descent.New(o.descentOptions, env, p.Restart), oracle: gradients}
		l.Keep(l.agents.Theta)
		return l, err
	})
	p.Help, p.Unbiased = "Stochastic gradient descent, restarted from the restart law after each run.", true
	p.FollowsTime = true
	return p
}

type learner struct {
	saved.Parts
	env    plugin.Env
	agents *descent.Agents
	oracle *oracle.Oracle
}

func (l *learner) Fill(ctx context.Context, b plugin.Batch) error {
	return l.env.Fill(ctx, b, vec.Width, func(step, lo int, point, g vec.Block, rng *vec.Stream) error {
		theta := l.agents.Theta.Slice(lo, lo+g.Len)
		point.Copy(theta)
		l.oracle.GradientAt(step, g, theta, rng)
		if err := l.agents.Update(step, lo, g); err != nil {
			return err
		}
		l.agents.Restart(step, lo, lo+g.Len, rng)
		return nil
	})
}

func (l *learner) Land(ctx context.Context, t plugin.Trial) (vec.Block, error) {
	g := vec.NewBlock(l.agents.Theta.Dim, 1)
	return l.env.Walk(ctx, t, l.agents.Theta, nil, func(step int, rng *vec.Stream) error {
		l.oracle.GradientAt(step, g, l.agents.Theta, rng)
		return l.agents.Update(step, 0, g)
	})
}

func (l *learner) Traits() plugin.Traits {
	traits := l.oracle.Traits()
	traits.StepSize, traits.RunLength = l.agents.StepSize, l.agents.RunLength
	return traits
}
