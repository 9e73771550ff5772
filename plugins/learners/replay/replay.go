// Package replay is the learner that plays a recorded training log.
//
// It accounts for some stretches of the log's steps (account.go), which settles how a gradient is read off each
// row (undo.go). It then plays the rows (play.go). They wait in temporary files, so that memory does not grow with the log.
package replay

import (
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/plugins/internal/optimiser"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

type options struct {
	trainlog.Options
	training
}

type training struct {
	UpdatesPerRow int `qsim:"updates_per_row" range:"[1, 1e9]" help:"How many updates lie between rows, if no column counts them, as when each row is an epoch."`

	optimiser.Settings

	ClipNorm  float64 `qsim:"clip_norm" range:"(0, inf)" help:"The length to which longer gradients were cut. By default the log shows it, if it can."`
	Minibatch int     `qsim:"minibatch" range:"[1, 1e7]" help:"The examples in one gradient. With it, parametric can allow for clipping."`

	EpochLength float64 `qsim:"epoch_length" range:"[0, 1e9]" help:"The examples over the batch size, such as 12.5, if batches come in shuffled epochs; 0 if they are drawn with replacement. By default the noise shows it."`
	DropLast    bool    `qsim:"drop_last" help:"Each epoch leaves out a last, short batch."`
	EpochStart  int     `qsim:"epoch_start" default:"0" help:"A step at which an epoch begins."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewLearner("replay", newLearner)
	p.Help, p.Needs = "Plays a recorded training log, and checks it for the ways in which logs mislead.", ""
	p.Default = true
	p.Gives = []plugin.Case{{Option: "columns"}, {Option: "file", Columns: []string{"action"}, Schema: plugin.Episodes}}
	choices := &p.Options[slices.IndexFunc(p.Options, func(o plugin.Option) bool { return o.Name == "optimizer" })].Choices
	for _, kind := range optimiser.Kinds() {
		*choices = append(*choices, kind.Name)
	}
	return p
}

func newLearner(o *options, env plugin.Env, _ *problem.Problem) (plugin.Learner, error) {
	if err := o.Kind().Check(&o.Settings); err != nil {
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
	if o.AMSGrad && !files.Logged {
		return nil, plugin.Invalid("amsgrad", "cannot be undone from the steps; log the gradients")
	}
	l := &log{Log: files, training: o.training, env: env, logged: files.Logged, spacing: 1, factor: 1}
	l.traits = &plugin.Traits{Inferred: map[string]float64{}}
	l.traits.StepSize, _ = o.StepSize.(float64)
	sample, err := l.sample()
	if err != nil {
		return nil, err
	}
	if env.Await(func() { err = l.account(sample) }); err != nil {
		return nil, err
	}
	p := &player{log: l, growth: growth{followers: map[int]*follower{}}}
	if err := p.observe(); err != nil {
		return nil, err
	}
	if p.observations.Len() < trainlog.Fewest {
		return nil, l.TooShort("its %d rows in %d runs give %d gradients, and at least %d are needed",
			l.Rows(), len(l.Runs), p.observations.Len(), trainlog.Fewest)
	}
	if env.Follow {
		p.watch()
	}
	if idle := len(l.Runs) - len(p.runs); idle > 0 && l.clipping.norm == 0 && 20*idle > len(l.Runs) {
		env.WarnOf("short-runs", "run_column", "%d of the log's %d runs have too few rows to give a gradient, and are left out. Check learner.run_column.", idle, len(l.Runs))
	} else if idle > 0 {
		l.Note("%d of the log's %d runs give no gradient, and are left out", idle, len(l.Runs))
	}
	if err := p.nameGroups(); err != nil {
		return nil, err
	}
	p.deal()
	return p, nil
}
