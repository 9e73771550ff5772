// Package replay is the learner that plays a recorded training log.
//
// It reads the log's files into runs (read.go, order.go), checks some stretches of them for the ways
// in which logs mislead (checks.go), and undoes the optimiser to find each row's gradient (undo.go).
// The rows wait in temporary files, so that memory does not grow with the log.
package replay

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

type options struct {
	trainlog.Options
	training
}

type training struct {
	UpdatesPerRow int `qsim:"updates_per_row" range:"[1, 1e9]" help:"How many updates lie between rows, if no column counts them, as when each row is an epoch."`

	Optimizer   string    `qsim:"optimizer" default:"sgd" choices:"sgd adam adamw" help:"The optimiser to undo. Its settings have PyTorch's names and meanings."`
	Momentum    float64   `qsim:"momentum" default:"0" range:"[0, 1)" help:"SGD's momentum."`
	Dampening   float64   `qsim:"dampening" default:"0" range:"[0, 1)" help:"The share of each gradient that is kept out of the momentum."`
	Nesterov    bool      `qsim:"nesterov" help:"The momentum is Nesterov's."`
	Velocity    string    `qsim:"velocity" choices:"pytorch keras" help:"Keras keeps the rate inside its momentum, and PyTorch and optax outside. That matters only if the rate changes. By default the log decides."`
	Betas       []float64 `qsim:"betas" default:"[0.9, 0.999]" range:"[0, 1)" help:"Adam's two rates of forgetting."`
	Epsilon     float64   `qsim:"epsilon" default:"1e-8" range:"[0, inf)" help:"What Adam adds to its divisor."`
	WeightDecay float64   `qsim:"weight_decay" default:"0" range:"[0, inf)" help:"The optimiser's own weight decay. It is taken off, and so is no part of J."`
	ClipNorm    float64   `qsim:"clip_norm" range:"(0, inf)" help:"The length to which longer gradients were cut. By default the log shows it, if it can."`
	Minibatch   int       `qsim:"minibatch" range:"[1, 1e7]" help:"The examples in one gradient. With it, parametric can allow for clipping."`
}

func (o *options) check() error {
	switch sgd := o.Optimizer == "sgd"; {
	case len(o.Betas) != 2:
		return plugin.Invalid("betas", "must be two numbers, such as [0.9, 0.999]")
	case !sgd && o.Momentum > 0:
		return plugin.Invalid("momentum", "is SGD's; Adam's is the first of betas")
	case o.Nesterov && (o.Momentum == 0 || o.Dampening > 0):
		return plugin.Invalid("nesterov", "needs SGD with a momentum and no dampening")
	case o.Dampening > 0 && o.Momentum == 0:
		return plugin.Invalid("dampening", "has no effect without a momentum; give that too")
	}
	return nil
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewLearner("replay", newLearner)
	p.Help, p.Needs = "Plays a recorded training log, and checks it for the ways in which logs mislead.", ""
	p.Default = true
	p.Gives = []plugin.Case{{Option: "columns"}, {Option: "file", Columns: []string{"state", "action"}, Schema: plugin.Episodes}}
	return p
}

func newLearner(o *options, env plugin.Env, _ *problem.Problem) (plugin.Learner, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if trainlog.HoldsEpisodes(&o.Options, env) {
		episodes, err := trainlog.ReadEpisodes(&o.Options, env)
		return &episodePlayer{Episodes: episodes}, err
	}
	files, err := trainlog.Read(&o.Options, env)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	l := &log{Log: files, training: &o.training, env: env}
	l.traits.StepSize, _ = o.StepSize.(float64)
	sample, err := l.sample()
	if err != nil {
		return nil, err
	}
	env.Await(func() { l.check(sample) })
	p := &player{log: l, growth: growth{followers: map[int]*follower{}}}
	if err := p.observe(); err != nil {
		return nil, err
	}
	if p.observations.Len() < fewest {
		return nil, l.TooShort("its %d rows in %d runs give %d gradients, and at least %d are needed",
			l.Rows(), len(l.Runs), p.observations.Len(), fewest)
	}
	if env.Follow {
		p.watch()
	}
	if idle := len(l.Runs) - len(p.runs); idle > 0 && l.clipping.norm == 0 && 20*idle > len(l.Runs) {
		env.WarnOf("short-runs", "run_column", "%d of the log's %d runs have too few rows to give a gradient, and are left out. Check learner.run_column.", idle, len(l.Runs))
	} else if idle > 0 {
		l.Note("%d of the log's %d runs give no gradient, and are left out", idle, len(l.Runs))
	}
	p.deal()
	return p, nil
}
